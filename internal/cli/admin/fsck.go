package admin

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"github.com/kedge-acdp/kedge/client"
	"github.com/kedge-acdp/kedge/internal/cli/connection"
	"github.com/kedge-acdp/kedge/internal/cli/console"
	"github.com/kedge-acdp/kedge/internal/cli/exit"
	"github.com/kedge-acdp/kedge/internal/registry"
	"github.com/kedge-acdp/kedge/internal/registry/store"
	"github.com/kedge-acdp/kedge/internal/terminal"
)

// FsckCommand returns kedge fsck.
func FsckCommand(stdio *console.Console, conn *connection.Options) *cobra.Command {
	var flags storeFlags
	var offline bool
	cmd := &cobra.Command{
		Use:   "fsck",
		Short: "Check a registry's whole store for damage",
		Long: `Check a registry's whole store for damage: hashes, signatures, receipts, events,
lineages, the log's tree and the search index. The registry may be running.

The exit code is 0 for a sound store and 1 for a damaged one. It is 3 if nothing is
damaged, but a did:web producer's key is gone or out of reach.` + storeHelp,
		Example: `  kedge fsck
  kedge fsck --db postgres://kedge@db.example.com/kedge --offline`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return fsck(cmd.Context(), stdio, conn, &flags, offline) },
	}
	flags.register(cmd.Flags())
	cmd.Flags().BoolVar(&offline, "offline", false, "fetch no did:web document, and waive the signatures that need one")
	return cmd
}

func fsck(ctx context.Context, stdio *console.Console, conn *connection.Options, flags *storeFlags, offline bool) error {
	var options registry.CheckOptions
	if !offline {
		network, err := conn.ServerNetwork()
		if err != nil {
			return err
		}
		if options.Resolver, err = client.NewResolver(network); err != nil {
			return err
		}
	}
	db, err := flags.openExisting(ctx)
	if store.IsCorrupt(err) {
		return exit.No.Because(err)
	}
	if err != nil {
		return err
	}
	defer db.Close()
	var clearProgress func()
	options.Progress, clearProgress = recordProgress(stdio, "Checking")
	findings, err := registry.Check(ctx, db, options)
	clearProgress()
	if err != nil {
		listProblems(stdio.Stderr, findings)
		return exit.Undecided.Because(fmt.Errorf("the check did not finish: %w", err))
	}
	if err := printFindings(stdio, findings); err != nil {
		return err
	}
	switch {
	case findings.ProblemCount > 0:
		return exit.No
	case findings.UncheckedCount > 0 && !offline:
		return exit.Undecided
	}
	return nil
}

func listProblems(to *terminal.Writer, findings *registry.Findings) {
	for _, problem := range findings.Problems {
		to.Line("%s    %s: %s", to.Paint(terminal.Bad, "damaged"), terminal.Safe(problem.Where), terminal.Safe(problem.What))
	}
	if more := findings.ProblemCount - len(findings.Problems); more > 0 {
		to.Line("           and %d more", more)
	}
}

func printFindings(stdio *console.Console, findings *registry.Findings) error {
	if stdio.JSON {
		return stdio.PrintJSON(findings)
	}
	stdio.Stdout.Line("log        %s", terminal.Safe(findings.LogID))
	stdio.Stdout.Line("root       %s", findings.Root)
	stdio.Stdout.Line("checked    %s and %s", console.Counted(int(findings.Records), "record"), console.Counted(int(findings.Events), "event"))
	if findings.Sealed {
		stdio.Stdout.Line("sealed     it takes no more writes")
	}
	for _, producer := range slices.Sorted(maps.Keys(findings.Unchecked)) {
		stdio.Stdout.Line("%s  %s by %s", stdio.Stdout.Paint(terminal.Unsure, "unchecked"), console.Counted(findings.Unchecked[producer], "signature"), terminal.Safe(producer))
	}
	listProblems(stdio.Stdout, findings)
	switch {
	case findings.ProblemCount > 0:
		stdio.Stdout.Line("\nThe store is damaged: %s.", console.Counted(findings.ProblemCount, "problem"))
		stdio.Stdout.Line("kedge backup --salvage saves every record that is sound.")
	case findings.UncheckedCount > 0:
		stdio.Stdout.Line("\nNo damage found. Left unchecked for want of a did:web key: %s.", console.Counted(findings.UncheckedCount, "signature"))
		stdio.Stdout.Line("The registry's receipts show that their content is what it accepted.")
	default:
		stdio.Stdout.Line("\nThe store is sound.")
	}
	return nil
}
