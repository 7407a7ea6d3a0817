package records

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/kedge-acdp/kedge/anchor"
	"github.com/kedge-acdp/kedge/client"
	"github.com/kedge-acdp/kedge/internal/cli/cmdline"
	"github.com/kedge-acdp/kedge/internal/cli/connection"
	"github.com/kedge-acdp/kedge/internal/cli/console"
	"github.com/kedge-acdp/kedge/internal/cli/exit"
	"github.com/kedge-acdp/kedge/trust"
)

type impactFlags struct {
	fingerprint         string
	signers, registries []string
	dot                 bool
	limit               int
}

// ImpactCommand returns kedge impact.
func ImpactCommand(stdio *console.Console, conn *connection.Options) *cobra.Command {
	var flags impactFlags
	cmd := &cobra.Command{
		Use:   "impact CTX_ID|ARTIFACT|--key-fingerprint FINGERPRINT",
		Short: "List all that rests on a record, an artifact or a key",
		Long: `List all that rests on a record and its copies, on the records that anchor an artifact,
or on those that a key signed: their descendants at any depth and in any status, each
verified, with the signers to tell and the artifacts affected.

Records that you may not find are not covered, nor is what derives only from them.

  0  the list is complete, whatever is in it
  2  bad usage
  3  records may be missing: something was out of reach, or --max-records cut it short

` + artifactHelp,
		Example: `  kedge impact CTX_ID
  kedge impact data.csv --also https://registry.example.com --json
  kedge impact kedge.mcp-tool=tool.json --dot | dot -Tsvg > impact.svg
  kedge impact --key-fingerprint sha256:HEX --signer did:web:example.com`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return runImpact(cmd.Context(), stdio, conn, flags, args)
		},
	}
	set := cmd.Flags()
	set.SortFlags = false
	set.StringVar(&flags.fingerprint, "key-fingerprint", "", "start from the records of the key with this `FINGERPRINT` or did:key")
	set.StringSliceVar(&flags.signers, "signer", nil, "look for the key only among the records of this `DID`, which is quicker (repeatable)")
	set.StringArrayVar(&flags.registries, "also", nil, "ask the registry at this `URL` as well as --registry (repeatable)")
	set.BoolVar(&flags.dot, "dot", false, "print a Graphviz graph")
	set.IntVar(&flags.limit, "max-records", trust.DefaultImpactLimit, "list at most `N` records")
	return cmd
}

func (f impactFlags) check(json bool, args []string) error {
	switch {
	case f.dot && json:
		return errTwoOutputs
	case f.limit < 1:
		return errors.New("--max-records must be at least 1")
	case (f.fingerprint != "") == (len(args) == 1):
		return errors.New("give one of CTX_ID, ARTIFACT and --key-fingerprint")
	case f.fingerprint == "" && len(f.signers) > 0:
		return errors.New("--signer needs --key-fingerprint")
	}
	return cmdline.CheckDIDs("signer", f.signers...)
}

func (f impactFlags) origin(ctx context.Context, stdio *console.Console, args []string) (origin trust.Origin, err error) {
	switch {
	case len(args) == 0:
		origin.KeyFingerprint, _, err = cmdline.ParseKey(f.fingerprint)
		origin.Signers = f.signers
	case cmdline.IsReference(args[0]):
		origin.ID, err = cmdline.ParseID(args[0])
	default:
		if origin.Artifact, err = readArtifact(ctx, stdio, args[0]); errors.Is(err, anchor.ErrCannotVerify) {
			err = exit.Undecided.Because(err)
		}
	}
	return origin, err
}

func runImpact(ctx context.Context, stdio *console.Console, conn *connection.Options, flags impactFlags, args []string) error {
	if err := flags.check(stdio.JSON, args); err != nil {
		return err
	}
	origin, err := flags.origin(ctx, stdio, args)
	if err != nil {
		return err
	}
	decider, err := conn.DeciderAcross(flags.registries)
	if err != nil {
		return err
	}
	view, err := newImpactView(stdio, flags.dot)
	if err != nil {
		return err
	}
	defer view.close()
	var incomplete error
	for dependent, err := range decider.Impact(ctx, origin, flags.limit) {
		if incomplete = err; err != nil || stdio.Stdout.Err() != nil {
			break
		}
		view.add(dependent)
	}
	if err := view.finish(incomplete); err != nil {
		return err
	}
	switch {
	case errors.Is(incomplete, trust.ErrImpactLimit):
		incomplete = exit.WithFix(incomplete, "raise --max-records")
	case errors.Is(incomplete, client.ErrNoLookup):
		incomplete = exit.WithFix(incomplete, "start from a record that anchors the artifact: kedge who ARTIFACT --signer DID finds those")
	}
	return connection.ReadError(incomplete)
}
