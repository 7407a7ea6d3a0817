package mcp

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/internal/cli/cmdline"
	"github.com/kedge-acdp/kedge/internal/cli/connection"
	"github.com/kedge-acdp/kedge/internal/cli/console"
	"github.com/kedge-acdp/kedge/internal/cli/exit"
	"github.com/kedge-acdp/kedge/internal/cli/identity"
	"github.com/kedge-acdp/kedge/internal/mcp/attest"
	"github.com/kedge-acdp/kedge/internal/terminal"
)

func attestCommand(stdio *console.Console, user *identity.User, conn *connection.Options) *cobra.Command {
	var (
		release          attest.Release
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
			if release.Visibility == "" && len(release.Audience) > 0 {
				release.Visibility = acdp.Restricted
			}
			if release.Visibility == "" {
				return exit.WithFix(errors.New("say who may read the definitions"),
					"pass --visibility public, or --audience DID for each reader, or --visibility private")
			}
			if supersedes != "" {
				if release.Supersedes, err = cmdline.ParseID(supersedes); err != nil {
					return err
				}
			}
			release.Name = args[0]
			if release.Entry, err = readPinnedEntry(stdio, lock, release.Name); err != nil {
				return err
			}
			return attestRelease(stdio, user, conn, cmd, release)
		},
	}
	lockFlag(cmd, &lock)
	cmd.Flags().StringVar((*string)(&release.Visibility), "visibility", "", "public, restricted (the default with --audience) or private")
	cmd.Flags().StringArrayVar(&release.Audience, "audience", nil, "a `DID` that may read it (repeatable)")
	cmd.Flags().StringVar(&supersedes, "supersedes", "", "supersede this `CTX_ID` instead of the last attestation of NAME")
	return cmd
}

func attestRelease(stdio *console.Console, user *identity.User, conn *connection.Options, cmd *cobra.Command, release attest.Release) error {
	signer, err := user.Signer()
	if err != nil {
		return err
	}
	if _, err := (acdp.Draft{Title: "Trial", Visibility: release.Visibility, Audience: release.Audience}).Sign(signer); err != nil {
		return err
	}
	c, err := conn.Client()
	if err != nil {
		return err
	}
	bar := stdio.Stderr.Progress("Publishing", -1)
	publisher := attest.Publisher{Client: c, Signer: signer, Progress: func(done, total int) {
		bar.ChangeMax(total)
		_ = bar.Set(done)
	}}
	attested, err := publisher.Publish(cmd.Context(), release)
	_ = bar.Close()
	if attested != nil {
		if err := printAttested(stdio, attested, release.Name, signer.DID()); err != nil {
			return err
		}
	}
	return connection.WriteError(err)
}

func printAttested(stdio *console.Console, attested *attest.Attested, name, signer string) error {
	if stdio.JSON {
		return stdio.PrintJSON(map[string]any{
			"ctx_id": attested.ID, "lineage_id": attested.Lineage, "version": attested.Version,
			"signer": signer, "parts": attested.Parts, "unchanged": attested.Unchanged,
		})
	}
	stdio.Stdout.Line("%s", attested.ID)
	news := fmt.Sprintf("Attested %s as version %d", terminal.Safe(name), attested.Version)
	switch {
	case attested.Unchanged:
		news = fmt.Sprintf("Nothing to publish: version %d already attests this pin", attested.Version)
	case attested.Supersedes != "":
		news += fmt.Sprintf(", superseding %s", attested.Supersedes)
	}
	stdio.Stderr.Line("%s. To follow it, pass check or guard:\n  --attestation %s --signer %s", news, attested.ID, signer)
	return nil
}
