package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/kedge-acdp/kedge/contracthash"
	"github.com/kedge-acdp/kedge/internal/terminal"
)

func (a *app) mcpSelftestCommand() *cobra.Command {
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
				return a.printOwnVectors()
			}
			file, err := a.readText(args[0])
			if err != nil {
				return err
			}
			compared, differing, err := contracthash.CheckVectors(file)
			if err != nil {
				return withFix(inFile(args[0], err), "kedge mcp selftest prints a file of the right shape")
			}
			return a.reportVectors(compared, differing)
		},
	}
}

func (a *app) printOwnVectors() error {
	compared, differing, err := contracthash.CheckVectors(contracthash.Vectors())
	if err != nil {
		return err
	}
	if len(differing) > 0 {
		return a.reportVectors(compared, differing)
	}
	a.talk.Line("This build reproduces all %d results.", compared)
	_, err = a.out.Write(contracthash.Vectors())
	return err
}

func (a *app) reportVectors(compared int, differing []contracthash.Disagreement) (err error) {
	switch {
	case a.json:
		err = a.printJSON(map[string]any{"compared": compared, "differing": append([]contracthash.Disagreement{}, differing...)})
	case len(differing) == 0:
		a.out.Line("%s all %d results", a.out.Paint(terminal.Good, "agree:"), compared)
	default:
		for _, d := range differing {
			a.out.Line("%s (%s, %s)", terminal.Safe(d.Label), d.Algorithm, d.Field)
			a.out.Line("  stated:     %s\n  this build: %s", vectorResult(d.Stated), vectorResult(d.Computed))
		}
		a.out.Line("%s %d of %d results", a.out.Paint(terminal.Bad, "differ:"), len(differing), compared)
	}
	if err == nil && len(differing) > 0 {
		return exitNo
	}
	return err
}

func vectorResult(result *string) string {
	if result == nil {
		return "(refused)"
	}
	return terminal.Safe(fmt.Sprintf("%.500s", *result))
}
