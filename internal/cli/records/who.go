package records

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/anchor"
	"github.com/kedge-acdp/kedge/client"
	"github.com/kedge-acdp/kedge/internal/cli/cmdline"
	"github.com/kedge-acdp/kedge/internal/cli/connection"
	"github.com/kedge-acdp/kedge/internal/cli/console"
	"github.com/kedge-acdp/kedge/internal/cli/exit"
	"github.com/kedge-acdp/kedge/internal/terminal"
)

type whoFlags struct {
	question   client.Question
	threshold  int
	registries []string
}

// WhoCommand returns kedge who.
func WhoCommand(stdio *console.Console, conn *connection.Options) *cobra.Command {
	var flags whoFlags
	cmd := &cobra.Command{
		Use:   "who ARTIFACT",
		Short: "Find who vouched for an artifact",
		Long: `Find the records that anchor an artifact, and verify each. A record counts while it is
current and stands: not superseded, expired, retracted, or signed with a revoked key.

The exit code is 0 if enough distinct signers have a record that counts, 1 if not, and 3
if a registry was out of reach and might have changed that. Anyone can anchor anything,
and an anchor says "about", not "approved": a gate needs --signer and --type.

` + artifactHelp,
		Example: `  kedge who release.tar.gz
  kedge who kedge.mcp-tool=tool.json --also https://registry.example.com
  kedge who release.tar.gz --type acme:approval --signer A --signer B --signer C --threshold 2`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := flags.check(cmd.Flags().Changed("threshold")); err != nil {
				return err
			}
			answer, err := askWho(cmd.Context(), stdio, conn, args[0], &flags)
			if err != nil {
				return err
			}
			return reportWho(stdio, answer, &flags)
		},
	}
	cmd.Flags().StringVar(&flags.question.Type, "type", "", "only records of this type")
	cmd.Flags().StringSliceVar(&flags.question.Signers, "signer", nil, "only records signed by this `DID` (repeatable)")
	cmd.Flags().IntVar(&flags.threshold, "threshold", 1, "demand `N` distinct signers of those listed")
	cmd.Flags().StringArrayVar(&flags.registries, "also", nil, "ask the registry at this `URL` as well as --registry (repeatable)")
	return cmd
}

func (f *whoFlags) check(isGate bool) error {
	signers := slices.Compact(slices.Sorted(slices.Values(f.question.Signers)))
	f.question.Signers = signers
	switch {
	case f.question.Type != "" && !acdp.IsType(f.question.Type):
		return exit.WithFix(fmt.Errorf("--type: %q is not a record type", f.question.Type), "a type of your own is NAMESPACE:NAME, in lower case")
	case isGate && (len(signers) == 0 || f.question.Type == ""):
		return exit.WithFix(errors.New("--threshold needs --signer and --type"), "anyone can anchor anything, and a record about an artifact need not approve it")
	case isGate && (f.threshold < 1 || f.threshold > len(signers)):
		return fmt.Errorf("--threshold must be from 1 to %d, the number of distinct signers listed", len(signers))
	}
	return cmdline.CheckDIDs("signer", signers...)
}

func askWho(ctx context.Context, stdio *console.Console, conn *connection.Options, artifact string, flags *whoFlags) (answer *client.Answer, err error) {
	question := &flags.question
	if question.Artifact, err = readArtifact(ctx, stdio, artifact); errors.Is(err, anchor.ErrCannotVerify) {
		return nil, exit.Undecided.Because(err)
	} else if err != nil {
		return nil, err
	}
	config, err := conn.QuietConfig()
	if err != nil {
		return nil, err
	}
	for _, address := range append([]string{conn.Registry()}, flags.registries...) {
		var authority string
		if config.Network, authority, err = config.Network.WithRegistry(address); err != nil {
			return nil, err
		}
		question.Registries = append(question.Registries, authority)
	}
	c, err := client.New(config)
	if err != nil {
		return nil, err
	}
	for _, authority := range question.Registries {
		conn.LogInToList(ctx, c, authority)
	}
	return c.Who(ctx, *question), nil
}

func reportWho(stdio *console.Console, answer *client.Answer, flags *whoFlags) error {
	signers := answer.Signers()
	met := len(signers) >= flags.threshold
	if stdio.JSON {
		if err := stdio.PrintJSON(whoJSON(answer, flags, met)); err != nil {
			return err
		}
	} else {
		printVouchers(stdio, answer)
		printWhoSummary(stdio, len(signers), flags, met)
	}
	switch {
	case met && answer.Incomplete != nil:
		stdio.Note("there may be more: " + answer.Incomplete.Error())
	case errors.Is(answer.Incomplete, client.ErrNoLookup):
		return exit.Undecided.Because(exit.WithFix(answer.Incomplete, "name the signers with --signer, and their records are scanned"))
	case answer.Incomplete != nil:
		return exit.Undecided.Because(connection.WithFix(answer.Incomplete))
	case !met:
		return exit.No
	}
	return nil
}

func printVouchers(stdio *console.Console, answer *client.Answer) {
	for _, lineage := range answer.Lineages {
		stdio.Stdout.Line("%s", stdio.Stdout.Paint(terminal.Strong, lineage[0].Record.Agent()))
		for _, voucher := range lineage {
			record := voucher.Record
			stdio.Stdout.Line("  %s  v%d  %s  %s  %s", shortTime(record), record.Version(), record.ID(), record.Type(), terminal.Safe(record.Title()))
			if voucher.Err != nil {
				stdio.Stdout.Line("    %s %s", stdio.Stdout.Paint(terminal.Unsure, "does not count:"), terminal.Safe(voucher.Err.Error()))
			}
		}
		stdio.Stdout.Line("")
	}
}

func printWhoSummary(stdio *console.Console, count int, flags *whoFlags, met bool) {
	artifact := flags.question.Artifact
	summary := fmt.Sprintf("%s found with a current record that anchors %s=%s", console.Counted(count, "signer"), artifact.Scheme, artifact.Hash)
	if listed := len(flags.question.Signers); listed > 0 {
		summary += fmt.Sprintf(", of %d listed and %d needed", listed, flags.threshold)
	}
	style := terminal.Bad
	if met {
		style = terminal.Good
	}
	stdio.Stdout.Line("%s", stdio.Stdout.Paint(style, summary+"."))
}

func whoJSON(answer *client.Answer, flags *whoFlags, met bool) any {
	type voucherJSON struct {
		recordSummary
		Counts bool   `json:"counts"`
		Why    string `json:"why,omitempty"`
	}
	lineages := make([][]voucherJSON, len(answer.Lineages))
	for i, lineage := range answer.Lineages {
		for _, voucher := range lineage {
			lineages[i] = append(lineages[i], voucherJSON{summarize(voucher.Record), voucher.Err == nil, errorText(voucher.Err)})
		}
	}
	return map[string]any{
		"scheme": flags.question.Artifact.Scheme, "content_hash": flags.question.Artifact.Hash,
		"lineages": lineages, "signers": append([]string{}, answer.Signers()...),
		"threshold": flags.threshold, "met": met, "complete": answer.Incomplete == nil,
	}
}

func errorText(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}
