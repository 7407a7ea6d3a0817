package cli

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"github.com/kedge-acdp/kedge/client"
	"github.com/kedge-acdp/kedge/internal/registry"
	"github.com/kedge-acdp/kedge/internal/registry/store"
	"github.com/kedge-acdp/kedge/internal/terminal"
)

func (a *app) fsckCommand() *cobra.Command {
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
		RunE: func(cmd *cobra.Command, _ []string) error { return a.fsck(cmd.Context(), &flags, offline) },
	}
	flags.register(cmd.Flags())
	cmd.Flags().BoolVar(&offline, "offline", false, "fetch no did:web document, and waive the signatures that need one")
	return cmd
}

func (a *app) fsck(ctx context.Context, flags *storeFlags, offline bool) error {
	var options registry.CheckOptions
	if !offline {
		network, err := a.network.withoutRegistry()
		if err != nil {
			return err
		}
		if options.Resolver, err = client.NewResolver(network); err != nil {
			return err
		}
	}
	db, err := flags.openExisting(ctx)
	if store.IsCorrupt(err) {
		return exitNo.because(err)
	}
	if err != nil {
		return err
	}
	defer db.Close()
	var clearProgress func()
	options.Progress, clearProgress = a.recordProgress("Checking")
	findings, err := registry.Check(ctx, db, options)
	clearProgress()
	if err != nil {
		a.listProblems(a.talk, findings)
		return exitUndecided.because(fmt.Errorf("the check did not finish: %w", err))
	}
	if err := a.printFindings(findings); err != nil {
		return err
	}
	switch {
	case findings.ProblemCount > 0:
		return exitNo
	case findings.UncheckedCount > 0 && !offline:
		return exitUndecided
	}
	return nil
}

func (a *app) listProblems(to *terminal.Writer, findings *registry.Findings) {
	for _, problem := range findings.Problems {
		to.Line("%s    %s: %s", to.Paint(terminal.Bad, "damaged"), terminal.Safe(problem.Where), terminal.Safe(problem.What))
	}
	if more := findings.ProblemCount - len(findings.Problems); more > 0 {
		to.Line("           and %d more", more)
	}
}

func (a *app) printFindings(findings *registry.Findings) error {
	if a.json {
		return a.printJSON(findings)
	}
	a.out.Line("log        %s", terminal.Safe(findings.LogID))
	a.out.Line("root       %s", findings.Root)
	a.out.Line("checked    %s and %s", counted(int(findings.Records), "record"), counted(int(findings.Events), "event"))
	if findings.Sealed {
		a.out.Line("sealed     it takes no more writes")
	}
	for _, producer := range slices.Sorted(maps.Keys(findings.Unchecked)) {
		a.out.Line("%s  %s by %s", a.out.Paint(terminal.Unsure, "unchecked"), counted(findings.Unchecked[producer], "signature"), terminal.Safe(producer))
	}
	a.listProblems(a.out, findings)
	switch {
	case findings.ProblemCount > 0:
		a.out.Line("\nThe store is damaged: %s.", counted(findings.ProblemCount, "problem"))
	case findings.UncheckedCount > 0:
		a.out.Line("\nNo damage found. Left unchecked for want of a did:web key: %s.", counted(findings.UncheckedCount, "signature"))
		a.out.Line("The registry's receipts show that their content is what it accepted.")
	default:
		a.out.Line("\nThe store is sound.")
	}
	return nil
}
