package records

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/client"
	"github.com/kedge-acdp/kedge/did"
	"github.com/kedge-acdp/kedge/internal/cli/cmdline"
	"github.com/kedge-acdp/kedge/internal/cli/connection"
	"github.com/kedge-acdp/kedge/internal/cli/console"
	"github.com/kedge-acdp/kedge/internal/cli/exit"
	"github.com/kedge-acdp/kedge/internal/cli/userfile"
	"github.com/kedge-acdp/kedge/trust"
)

// chainFlags are the options that trace shares with verify, for a bundle.
type chainFlags struct {
	asOf      time.Time
	limits    acdp.ChainLimits
	pinPath   string
	trustPath string
}

func (f *chainFlags) register(set *pflag.FlagSet) {
	most := acdp.DefaultChainLimits()
	set.Var(cmdline.Time(&f.asOf), "as-of", "judge the chain by the evidence that provably existed at this `TIME`")
	set.StringVar(&f.pinPath, "pin", "", "vouch for the registries, vantages, witnesses and DID snapshots in this JSON `FILE`")
	set.StringVar(&f.trustPath, "trust", "", trustUsage)
	set.IntVar(&f.limits.Depth, "max-depth", most.Depth, "follow sources at most `N` steps from a root")
	set.IntVar(&f.limits.Nodes, "max-nodes", most.Nodes, "visit at most `N` records of a chain")
	set.IntVar(&f.limits.Fanout, "max-fanout", most.Fanout, "follow at most `N` sources of one record")
}

func chainOptions(stdio *console.Console, flags chainFlags) (options acdp.ChainOptions, err error) {
	options = acdp.ChainOptions{AsOf: flags.asOf, Limits: &flags.limits}
	if flags.pinPath != "" {
		options.Pinned, err = stdio.ReadJSON(flags.pinPath)
	}
	return options, err
}

const strictUsage = "refuse a record that rests, at any depth, on a retracted, revoked or withheld source"

type traceFlags struct {
	chainFlags
	bundlePath  string
	dot, strict bool
	timeout     time.Duration
}

// TraceCommand returns kedge trace.
func TraceCommand(stdio *console.Console, conn *connection.Options) *cobra.Command {
	var flags traceFlags
	cmd := &cobra.Command{
		Use:   "trace CTX_ID...",
		Short: "Verify a record and all that it derives from",
		Long: `Verify a record and all that it derives from, each at its own registry.

--bundle saves the evidence. With every server gone, kedge verify --offline FILE gives
the same verdict. --json prints it as acdp-chain-verdict/1.

  0  every record verifies, perhaps with caveats such as a retracted source
  1  a record is refused, a root is retracted, or a registry has rewritten its log;
     with --strict also if a source is retracted, a copy of retracted content, or withheld
  2  bad usage
  3  unknown: evidence was out of reach, or a limit cut the walk short`,
		Example: `  kedge trace CTX_ID
  kedge trace CTX_ID --bundle evidence.json
  kedge trace CTX_ID --dot | dot -Tsvg > chain.svg`,
		Args: cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error { return runTrace(stdio, conn, cmd, flags, args) },
	}
	set := cmd.Flags()
	set.SortFlags = false
	set.StringVar(&flags.bundlePath, "bundle", "", "save the evidence in `FILE`")
	set.BoolVar(&flags.dot, "dot", false, "print the chain as a Graphviz graph")
	set.BoolVar(&flags.strict, "strict", false, strictUsage)
	flags.register(set)
	set.DurationVar(&flags.timeout, "timeout", client.DefaultTraceTimeout, "stop gathering evidence after this `DURATION`")
	return cmd
}

func (f traceFlags) check(json bool) error {
	switch {
	case f.dot && json:
		return errTwoOutputs
	case f.timeout <= 0:
		return errors.New("--timeout must be longer than zero")
	case f.bundlePath == "-":
		return errors.New("--bundle needs a file: standard output has the verdict")
	}
	return nil
}

func parseIDArguments(arguments []string) (ids []acdp.ID, err error) {
	ids = make([]acdp.ID, len(arguments))
	for i, argument := range arguments {
		if ids[i], err = cmdline.ParseID(argument); err != nil {
			return nil, err
		}
	}
	return ids, nil
}

func runTrace(stdio *console.Console, conn *connection.Options, cmd *cobra.Command, flags traceFlags, args []string) error {
	if err := flags.check(stdio.JSON); err != nil {
		return err
	}
	roots, err := parseIDArguments(args)
	if err != nil {
		return err
	}
	options, err := chainOptions(stdio, flags.chainFlags)
	if err != nil {
		return err
	}
	c, err := conn.Client()
	if err != nil {
		return err
	}
	lists, err := readTrustLists(c.Decider(), flags.trustPath)
	if err != nil {
		return err
	}
	ctx := did.WithOperation(cmd.Context(), time.Now())
	trace, err := c.Trace(ctx, roots, client.TraceOptions{ChainOptions: options, Timeout: flags.timeout, TrustLists: lists})
	if err == nil && flags.strict {
		trace.CheckSources(ctx)
	}
	if ctx.Err() != nil {
		return exit.Undecided.Because(errors.New("interrupted before the evidence was gathered"))
	} else if err != nil {
		return err
	}

	view := chainView{stdio: stdio, Chain: trace.Chain, asOf: flags.asOf}
	code, conclusion := exit.ForVerdict(trace.Decision().Err()), view.conclusion()
	switch {
	case stdio.JSON:
		stdio.Stdout.Line("%s", chainLines(trace.Chain, trace.TrustReports))
	case flags.dot:
		stdio.Stdout.Line("%s", view.dot(conclusion))
	default:
		stdio.Stdout.Line("%s", view.tree())
		stdio.Conclude(code, conclusion)
	}
	explainTrace(stdio, trace, stdio.JSON || flags.dot)
	if !flags.asOf.IsZero() && trace.AsOf == acdp.ChainUnknown && flags.asOf.Before(trace.Horizon) {
		stdio.Hint("what is gathered now cannot show the keys and revocations of an earlier time: verify a bundle saved by then")
	}
	if err := saveBundle(stdio, flags.bundlePath, trace); err != nil {
		return err
	}
	return code.Err()
}

// explainTrace gives the first likely fix, and the problems if the output lacks them.
func explainTrace(stdio *console.Console, trace *client.Trace, listProblems bool) {
	var fix string
	for _, id := range slices.Sorted(maps.Keys(trace.Problems)) {
		for _, problem := range trace.Problems[id] {
			if listProblems {
				stdio.Note(fmt.Sprintf("%s: %v", id, problem))
			}
			if fix == "" {
				fix = exit.FixOf(connection.WithFix(problem))
			}
		}
	}
	if fix != "" {
		stdio.Hint(fix)
	}
}

// mayLackEvidence reports a problem other than a withdrawal, which is evidence itself.
func mayLackEvidence(trace *client.Trace) bool {
	return slices.ContainsFunc(slices.Concat(slices.Collect(maps.Values(trace.Problems))...), func(problem error) bool {
		return !errors.Is(problem, acdp.ErrRetracted) || errors.Is(problem, trust.ErrSaidRetracted)
	})
}

func saveBundle(stdio *console.Console, path string, trace *client.Trace) error {
	if path == "" {
		return nil
	}
	earlier, err := stdio.ReadJSON(path)
	exists := !errors.Is(err, fs.ErrNotExist)
	if exists && !earlier.Get("evidence_version").Exists() {
		return exit.WithFix(fmt.Errorf("%s is not replaced, because it is not a bundle", path), "give --bundle another name")
	}
	// What is there may be the only evidence left of a registry that is gone.
	if exists && (mayLackEvidence(trace) || trace.Control == "timeout") {
		return exit.WithFix(fmt.Errorf("%s is not replaced, because this trace had problems and may hold less evidence", path), "give --bundle another name")
	}
	mode := os.FileMode(0o644)
	if !trace.Evidence.IsPublic() {
		if mode = 0o600; exists {
			if err := os.Chmod(path, mode); err != nil { // or it would keep its mode
				return err
			}
		}
		stdio.Note("the bundle holds records that are not public, so only you can read " + path)
	}
	return userfile.Replace(path, append(trace.Evidence.JSON(), '\n'), mode)
}
