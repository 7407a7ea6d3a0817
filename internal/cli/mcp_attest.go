package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/client"
	"github.com/kedge-acdp/kedge/did"
	"github.com/kedge-acdp/kedge/internal/mcp/attestation"
	"github.com/kedge-acdp/kedge/internal/terminal"
)

func (a *app) mcpAttestCommand() *cobra.Command {
	var (
		release          attestation.Release
		lock, supersedes string
	)
	cmd := &cobra.Command{
		Use:   "attest NAME --visibility V",
		Short: "Publish a server's pin as a signed record",
		Long: `Sign and publish a server's entry in the lock, anchored to it and to each tool, and print
the ctx_id. It supersedes your last attestation of that NAME, so everyone who passes
--attestation to check or guard follows.

The record carries every definition, and publishing is permanent.`,
		Example: `  kedge mcp attest files --visibility public
  kedge who kedge.mcp-tool=tool.json --type kedge:mcp-attestation`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if release.Visibility == "" {
				return withFix(errors.New("say who may read the definitions"),
					"pass --visibility public, or --visibility restricted with --audience DID for each reader, or --visibility private")
			}
			if supersedes != "" {
				if release.Supersedes, err = parseIDArgument(supersedes); err != nil {
					return err
				}
			}
			release.Name = args[0]
			if release.Entry, err = a.readPinnedMCPEntry(lock, release.Name); err != nil {
				return err
			}
			return a.attestMCPRelease(cmd, release)
		},
	}
	mcpLockFlag(cmd, &lock)
	cmd.Flags().StringVar((*string)(&release.Visibility), "visibility", "", "public, restricted or private")
	cmd.Flags().StringArrayVar(&release.Audience, "audience", nil, "a `DID` that may read it (repeatable)")
	cmd.Flags().StringVar(&supersedes, "supersedes", "", "supersede this `CTX_ID` instead of the last attestation of NAME")
	return cmd
}

func (a *app) attestMCPRelease(cmd *cobra.Command, release attestation.Release) error {
	signer, err := a.signer()
	if err != nil {
		return err
	}
	if _, err := (acdp.Draft{Title: "Trial", Visibility: release.Visibility, Audience: release.Audience}).Sign(signer); err != nil {
		return err
	}
	c, err := a.newClient(a.signer)
	if err != nil {
		return err
	}
	// An earlier attestation may be private, and a search would not say that it hides one.
	if err := c.LogIn(cmd.Context(), c.Authority()); err != nil && release.Visibility != acdp.Public {
		return a.writeError(err)
	}
	bar := a.talk.Progress("Publishing", -1)
	publisher := attestation.Publisher{Client: c, Signer: signer, Progress: func(done, total int) {
		bar.ChangeMax(total)
		_ = bar.Set(done)
	}}
	attested, err := publisher.Publish(cmd.Context(), release)
	_ = bar.Close()
	if attested != nil {
		if err := a.printAttested(attested, release.Name, signer.DID()); err != nil {
			return err
		}
	}
	return a.writeError(err)
}

func (a *app) printAttested(attested *attestation.Attested, name, signer string) error {
	if a.json {
		return a.printJSON(map[string]any{
			"ctx_id": attested.ID, "lineage_id": attested.Lineage, "version": attested.Version,
			"signer": signer, "parts": attested.Parts, "unchanged": attested.Unchanged,
		})
	}
	a.out.Line("%s", attested.ID)
	news := fmt.Sprintf("Attested %s as version %d", terminal.Safe(name), attested.Version)
	switch {
	case attested.Unchanged:
		news = fmt.Sprintf("Nothing to publish: version %d already attests this pin", attested.Version)
	case attested.Supersedes != "":
		news += fmt.Sprintf(", superseding %s", attested.Supersedes)
	}
	a.talk.Line("%s. To follow it, pass check or guard:\n  --attestation %s --signer %s", news, attested.ID, signer)
	return nil
}

// sendEventToMCPParts makes the parts of a split attestation follow their root,
// which has just been retracted or republished. Other records have no parts.
func sendEventToMCPParts(ctx context.Context, send eventSender, c *client.Client, signer *did.Signer, root *acdp.Record, reason string) error {
	if root.Status() == acdp.Superseded {
		return nil // its parts were retired with it
	}
	return attestation.SendToParts(root, func(part acdp.ID) (*acdp.Record, error) { return send(c, ctx, signer, part, reason) })
}
