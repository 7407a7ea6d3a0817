package records

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/spf13/cobra"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/anchor"
	"github.com/kedge-acdp/kedge/client"
	"github.com/kedge-acdp/kedge/did"
	"github.com/kedge-acdp/kedge/internal/cli/cmdline"
	"github.com/kedge-acdp/kedge/internal/cli/connection"
	"github.com/kedge-acdp/kedge/internal/cli/console"
	"github.com/kedge-acdp/kedge/internal/cli/exit"
	"github.com/kedge-acdp/kedge/internal/cli/identity"
	"github.com/kedge-acdp/kedge/internal/parallel"
	"github.com/kedge-acdp/kedge/trust"
)

// An eventRun is one run of retract or republish.
type eventRun struct {
	stdio *console.Console
	user  *identity.User
	conn  *connection.Options

	reason     string
	asRegistry *bool

	client *client.Client
	signer *did.Signer
}

func (e *eventRun) register(cmd *cobra.Command) {
	cmd.Flags().StringVar(&e.reason, "reason", "", "why, for whoever reads the record")
	e.asRegistry = asRegistryFlag(cmd)
}

func asRegistryFlag(cmd *cobra.Command) *bool {
	return cmd.Flags().Bool("as-registry", false, "sign as the registry, with its key: for its operator")
}

// RetractCommand returns kedge retract.
func RetractCommand(stdio *console.Console, user *identity.User, conn *connection.Options) *cobra.Command {
	e := &eventRun{stdio: stdio, user: user, conn: conn}
	var artifact, kind string
	cmd := &cobra.Command{
		Use:   "retract CTX_ID | --artifact ARTIFACT [--type TYPE]",
		Short: "Withdraw a record from reliance",
		Long: `Withdraw a record from reliance, with a signed event. Neither it nor any copy of it
verifies or counts any more, but it stays readable: a retraction erases nothing.

With --artifact, withdraw all your records at --registry that anchor it. If the command
is interrupted, run it again.

` + artifactHelp,
		Example: `  kedge retract CTX_ID --reason "The input was wrong"
  kedge retract --artifact release.tar.gz --type acme:approval --reason "It has a known flaw"
  kedge retract CTX_ID --as-registry --key registry.key --reason "Against policy"`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			switch {
			case (artifact == "") == (len(args) == 0):
				return errors.New("give either a CTX_ID or --artifact")
			case artifact != "":
				return e.retractAbout(cmd.Context(), artifact, kind)
			case kind != "":
				return errors.New("--type narrows --artifact, and does not go with a CTX_ID")
			}
			record, err := e.send(cmd.Context(), (*client.Client).Retract, args[0])
			if err == nil {
				e.noteOthers(cmd.Context(), record)
			}
			return err
		},
	}
	e.register(cmd)
	cmd.Flags().StringVar(&artifact, "artifact", "", "withdraw all your records that anchor this `ARTIFACT`")
	cmd.Flags().StringVar(&kind, "type", "", "with --artifact, only those of this type")
	cmd.MarkFlagsMutuallyExclusive("artifact", "as-registry")
	return cmd
}

// RepublishCommand returns kedge republish.
func RepublishCommand(stdio *console.Console, user *identity.User, conn *connection.Options) *cobra.Command {
	e := &eventRun{stdio: stdio, user: user, conn: conn}
	cmd := &cobra.Command{
		Use:     "republish CTX_ID",
		Short:   "Undo a retraction",
		Long:    "Undo the retraction of a record and of its copies, with signed events. All events stay on record.",
		Example: `  kedge republish CTX_ID --reason "Retracted by mistake"`,
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			_, err := e.send(cmd.Context(), (*client.Client).Republish, args[0])
			return err
		},
	}
	e.register(cmd)
	return cmd
}

func (e *eventRun) connect() (err error) {
	if e.signer, err = e.user.Signer(); err != nil {
		return err
	}
	e.client, err = e.conn.Client()
	return err
}

type eventSender func(*client.Client, context.Context, *did.Signer, acdp.ID, string) (*acdp.Record, error)

func (e *eventRun) send(ctx context.Context, send eventSender, argument string) (*acdp.Record, error) {
	id, err := cmdline.ParseID(argument)
	if err != nil {
		return nil, err
	}
	if *e.asRegistry {
		e.user.ActAsRegistry(id.Authority())
	}
	if err := e.connect(); err != nil {
		return nil, err
	}
	record, err := send(e.client, ctx, e.signer, id, e.reason)
	return record, e.print(record, err)
}

// print shows a record after its event, or else returns why the event failed.
func (e *eventRun) print(record *acdp.Record, failure error) error {
	switch {
	case failure != nil:
		return connection.WriteError(failure)
	case e.stdio.JSON:
		return e.stdio.PrintJSON(summarize(record))
	}
	e.stdio.Stdout.Line("%s is %s", record.ID(), record.Status())
	return nil
}

// retractAbout withdraws whatever of the user's may still count for an artifact.
func (e *eventRun) retractAbout(ctx context.Context, argument, kind string) error {
	artifact, err := readArtifact(ctx, e.stdio, argument)
	if err := cmp.Or(err, e.connect()); err != nil {
		return err
	}
	policy := trust.Policy{Signers: []string{e.signer.DID()}, Type: kind, Artifacts: []anchor.Digest{artifact}}
	if err := policy.Validate(); err != nil {
		return err
	}
	found := e.client.Gate(ctx, policy)
	if len(found.Results()) == 0 && found.Incomplete() == nil {
		return exit.No.Because(exit.WithFix(fmt.Errorf("no record by %s anchors %s", e.signer.DID(), argument), "kedge who lists everyone's records about it"))
	}
	if err := e.retractAll(ctx, found.Results()); err != nil {
		return err
	}
	left := e.client.Gate(ctx, policy)
	if left.Verdict() != trust.No {
		cause := cmp.Or(left.Err(), errors.New("another has just been published"))
		return exit.Undecided.Because(exit.WithFix(fmt.Errorf("a record may still count: %w", cause), "run the command again"))
	}
	e.stdio.Note("no record of yours counts for " + argument + " any more")
	return nil
}

// retractionsAtOnce keeps many records from costing a round trip each.
const retractionsAtOnce = 64

// retractAll starts no more after a failure, and still prints each one that it has started.
func (e *eventRun) retractAll(ctx context.Context, results []trust.Result) (failure error) {
	type outcome struct {
		record *acdp.Record
		err    error
	}
	var hasFailed atomic.Bool
	standing := func(yield func(acdp.ID) bool) {
		for _, result := range results {
			if hasFailed.Load() || trust.VerdictOf(result.Err()) != trust.No && !yield(result.ID) {
				return
			}
		}
	}
	for done := range parallel.Window(standing, retractionsAtOnce, func(acdp.ID) int { return 1 }, func(id acdp.ID) (o outcome) {
		o.record, o.err = e.client.Retract(ctx, e.signer, id, e.reason)
		return o
	}) {
		failure = cmp.Or(failure, e.print(done.record, done.err))
		hasFailed.Store(failure != nil)
	}
	return failure
}

// noteOthers names the records that keep a gate open although this one is retracted.
func (e *eventRun) noteOthers(ctx context.Context, retracted *acdp.Record) {
	var named []acdp.ID
	ctx = did.WithNewOperation(ctx)
	for _, a := range retracted.Anchors() {
		artifact := anchor.Digest{Scheme: a.Scheme, Hash: a.Hash}
		found := e.client.Decider().Also(retracted.ID().Authority()).Gate(ctx, trust.Policy{
			Signers: []string{retracted.Agent()}, Type: retracted.Type(), Artifacts: []anchor.Digest{artifact},
		})
		before := len(named)
		for _, result := range found.Results() {
			if result.Err() == nil && !slices.Contains(named, result.ID) {
				named = append(named, result.ID)
				e.stdio.Note(fmt.Sprintf("%s still stands, with the same signer, type and anchor", result.ID))
			}
		}
		if len(named) > before && !*e.asRegistry {
			e.stdio.Hint(fmt.Sprintf("to withdraw them all: kedge retract --artifact %s=%s --type %s", a.Scheme, a.Hash, retracted.Type()))
		}
		if err := found.Incomplete(); err != nil {
			e.stdio.Note("other records with the same anchor may still stand: " + err.Error())
			return
		}
	}
}
