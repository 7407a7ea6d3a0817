package mcp

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/kedge-acdp/kedge/internal/cli/console"
	"github.com/kedge-acdp/kedge/internal/cli/exit"
	"github.com/kedge-acdp/kedge/internal/hashvectors"
	"github.com/kedge-acdp/kedge/internal/terminal"
)

func selftestCommand(stdio *console.Console) *cobra.Command {
	return &cobra.Command{
		Use:   "selftest [FILE]",
		Short: "Print this build's hash vectors, or check another implementation's",
		Long: `Without FILE, recompute the known answers of both hash algorithms and print them, for
another implementation to check. With FILE, check the answers in it against this build,
and exit 1 if any differs.`,
		Example: `  kedge mcp selftest > vectors.json
  kedge mcp selftest their-vectors.json`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 {
				return printOwnVectors(stdio)
			}
			file, err := stdio.ReadText(args[0])
			if err != nil {
				return err
			}
			compared, differing, err := hashvectors.Check(file)
			if err != nil {
				return exit.WithFix(exit.InFile(args[0], err), "kedge mcp selftest prints a file of the right shape")
			}
			return reportVectors(stdio, compared, differing)
		},
	}
}

func printOwnVectors(stdio *console.Console) error {
	compared, differing, err := hashvectors.Check(hashvectors.Frozen())
	if err != nil {
		return err
	}
	if len(differing) > 0 {
		return reportVectors(stdio, compared, differing)
	}
	stdio.Stderr.Line("This build reproduces all %d results.", compared)
	_, err = stdio.Stdout.Write(hashvectors.Frozen())
	return err
}

func reportVectors(stdio *console.Console, compared int, differing []hashvectors.Disagreement) (err error) {
	switch {
	case stdio.JSON:
		err = stdio.PrintJSON(map[string]any{"compared": compared, "differing": append([]hashvectors.Disagreement{}, differing...)})
	case len(differing) == 0:
		stdio.Stdout.Line("%s all %d results", stdio.Stdout.Paint(terminal.Good, "agree:"), compared)
	default:
		for _, d := range differing {
			stdio.Stdout.Line("%s (%s, %s)", terminal.Safe(d.Label), d.Algorithm, d.Field)
			stdio.Stdout.Line("  stated:     %s\n  this build: %s", vectorResult(d.Stated), vectorResult(d.Computed))
		}
		stdio.Stdout.Line("%s %d of %d results", stdio.Stdout.Paint(terminal.Bad, "differ:"), len(differing), compared)
	}
	if err == nil && len(differing) > 0 {
		return exit.No
	}
	return err
}

func vectorResult(result *string) string {
	if result == nil {
		return "(refused)"
	}
	return terminal.Safe(fmt.Sprintf("%.500s", *result))
}
