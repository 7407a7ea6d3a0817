package records

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/client"
	"github.com/kedge-acdp/kedge/did"
	"github.com/kedge-acdp/kedge/internal/cli/cmdline"
	"github.com/kedge-acdp/kedge/internal/cli/connection"
	"github.com/kedge-acdp/kedge/internal/cli/console"
	"github.com/kedge-acdp/kedge/internal/cli/exit"
	"github.com/kedge-acdp/kedge/internal/parallel"
	"github.com/kedge-acdp/kedge/trust"
)

type verifyFlags struct {
	artifacts, signers, documents   []string
	kind                            string
	current, offline, data, verbose bool
	strict                          bool
	witnesses, roots                []string
	quorum                          int
	chain                           chainFlags
	bundleOnly                      string // a flag that was given, and needs a bundle
}

// VerifyCommand returns kedge verify.
func VerifyCommand(stdio *console.Console, conn *connection.Options) *cobra.Command {
	var flags verifyFlags
	cmd := &cobra.Command{
		Use:   "verify CTX_ID|FILE...",
		Short: "Check who signed a record, and that it still stands",
		Long: `Check who signed each record, that it still stands, and that it anchors your artifacts.

A FILE holds a publish request, a body, an envelope, an array of them, or JSON Lines;
- is standard input. A lineage_id stands for the current version at --registry.
With --offline a FILE may be a bundle from kedge trace: its whole chain is verified,
and --artifact, --signer, --type and --current apply to its roots. It may also be
a file from kedge export, which gives full verdicts as of the time when it was made.

The worst record decides the exit code:

  0  every record is authentic, stands and anchors one of the artifacts, and each artifact is anchored
  1  no: invalid, retracted, revoked, by another signer, of another type, or about another artifact
  2  bad usage, or unreadable input
  3  undecided: something needed was out of reach

` + artifactHelp,
		Example: `  kedge verify CTX_ID --artifact LICENSE
  kedge verify CTX_ID --signer did:web:example.com --type acme:approval --current
  kedge verify CTX_ID --witness did:web:witness.example.org
  kedge verify --offline records.jsonl --json
  kedge verify --offline evidence.json --as-of 2026-03-01`,
		Args: cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if i := slices.IndexFunc(verifyBundleFlags, cmd.Flags().Changed); i >= 0 {
				flags.bundleOnly = verifyBundleFlags[i]
			}
			if cmd.Flags().Changed("quorum") && len(flags.witnesses) == 0 {
				return errors.New("--quorum needs --witness")
			}
			v, err := newVerifyRun(cmd.Context(), stdio, conn, flags, args)
			if err != nil {
				return err
			}
			return v.run(cmd.Context(), args)
		},
	}
	set := cmd.Flags()
	set.SortFlags = false
	set.StringArrayVar(&flags.artifacts, "artifact", nil, "demand that a record anchors this `ARTIFACT` (repeatable)")
	set.StringSliceVar(&flags.signers, "signer", nil, "accept only records signed by this `DID` (repeatable)")
	set.StringVar(&flags.kind, "type", "", "accept only records of this `TYPE`")
	set.BoolVar(&flags.current, "current", false, "refuse superseded and expired records too")
	set.BoolVar(&flags.strict, "strict", false, strictUsage)
	set.BoolVar(&flags.offline, "offline", false, "make no request, and list what only a registry can tell as unchecked")
	set.StringArrayVar(&flags.documents, "did-document", nil, "trust this did.json `FILE` for the keys of its DID (repeatable)")
	set.BoolVar(&flags.data, "data", false, "fetch each of the data_refs, and check its hash")
	set.BoolVarP(&flags.verbose, "verbose", "v", false, "show each verdict for every record of a file, not only for those with a problem")
	set.StringArrayVar(&flags.witnesses, "witness", nil, "demand that this witness saw the record in the log: `DID[=URL]` (repeatable)")
	set.IntVar(&flags.quorum, "quorum", 1, "demand `N` of the witnesses")
	set.StringArrayVar(&flags.roots, "root", nil, "verify a bundle from this `CTX_ID`, not from the roots that it names (repeatable)")
	flags.chain.register(set)
	cmd.MarkFlagsMutuallyExclusive("offline", "data")
	cmd.MarkFlagsMutuallyExclusive("offline", "witness")
	return cmd
}

// A verifyRun is one run of the verify command.
type verifyRun struct {
	stdio *console.Console
	verifyFlags
	artifacts     []*wantedArtifact
	client        *client.Client // nil with --offline
	decider       *trust.Decider
	offlineConfig trust.Config
	exports       []*openExport
	demands       trust.Policy
	tally         *trust.Tally
	lists         *trust.Lists // nil without --trust

	chainRoots   []acdp.ID
	chainOptions acdp.ChainOptions
}

func newVerifyRun(ctx context.Context, stdio *console.Console, conn *connection.Options, flags verifyFlags, args []string) (v *verifyRun, err error) {
	if err := checkVerifyArguments(flags, args); err != nil {
		return nil, err
	}
	v = &verifyRun{stdio: stdio, verifyFlags: flags}
	if v.artifacts, err = readWantedArtifacts(ctx, stdio, flags.artifacts); err != nil {
		return nil, err
	}
	if v.chainRoots, err = parseIDArguments(flags.roots); err != nil {
		return nil, err
	}
	if v.chainOptions, err = chainOptions(stdio, flags.chain); err != nil {
		return nil, err
	}
	if err := v.connect(conn); err != nil {
		return nil, err
	}
	if v.lists, err = readTrustLists(v.decider, flags.chain.trustPath); err != nil {
		return nil, err
	}
	v.demands, err = v.policy()
	v.tally = trust.NewTally(v.demands)
	return v, err
}

func (v *verifyRun) connect(conn *connection.Options) error {
	documents, err := readDIDDocuments(v.stdio, v.documents)
	if err != nil {
		return err
	}
	if v.offline {
		v.offlineConfig, err = offlineConfig(v.stdio, conn, documents)
		v.decider = trust.New(v.offlineConfig)
		return err
	}
	config, err := conn.Config()
	if err != nil {
		return err
	}
	config.Documents = documents
	if v.client, err = client.New(config); err == nil {
		v.decider = v.client.Decider()
	}
	return err
}

func (v *verifyRun) policy() (policy trust.Policy, err error) {
	policy = trust.SignedBy(v.signers...)
	policy.Type, policy.Current, policy.Strict = v.kind, v.current, v.strict
	policy.TrustLists = v.lists
	for _, artifact := range v.artifacts {
		policy.Artifacts = append(policy.Artifacts, artifact.digest)
	}
	if len(v.witnesses) > 0 {
		witnesses := make([]client.Witness, len(v.witnesses))
		for i, argument := range v.witnesses {
			witnesses[i].DID, witnesses[i].URL, _ = strings.Cut(argument, "=")
		}
		if policy.Witnesses, err = v.client.NewQuorum(witnesses, v.quorum); err != nil {
			return policy, exit.WithFix(err, "--witness takes a did:web, or the DID=URL that kedge witness prints")
		}
	}
	return policy, policy.Validate()
}

func checkVerifyArguments(flags verifyFlags, args []string) error {
	if flags.offline && slices.ContainsFunc(args, cmdline.IsReference) {
		return exit.WithFix(errors.New("--offline cannot fetch a record"), "save it first, with kedge get CTX_ID > FILE")
	}
	return cmdline.CheckDIDs("signer", flags.signers...)
}

func readDIDDocuments(stdio *console.Console, paths []string) (did.Documents, error) {
	documents := did.Documents{}
	for _, path := range paths {
		text, err := stdio.ReadText(path)
		if err != nil {
			return nil, err
		}
		document, err := did.ParseDocument(text)
		if err != nil {
			return nil, exit.InFile(path, err)
		}
		documents[document.ID()] = document
	}
	return documents, nil
}

func (v *verifyRun) run(ctx context.Context, args []string) error {
	// One fetch of a DID document is fresh enough for the whole run.
	ctx = did.WithOperation(ctx, time.Now())
	v.decider = v.decider.Trusting(ctx, v.lists)
	defer v.closeExports()
	output := v.newOutput()
	if v.offline {
		for verdicts := range parallel.Map(v.batches(ctx, args), runtime.GOMAXPROCS(0), func(batch []verifySubject) []*recordVerdict {
			verdicts := make([]*recordVerdict, len(batch))
			for i, subject := range batch {
				subject = subject.parsed()
				verdicts[i] = v.judge(ctx, subject, subject.listing())
			}
			return verdicts
		}) {
			for _, verdict := range verdicts {
				output.add(verdict)
			}
		}
		return output.finish(ctx)
	}
	judge := func(subject verifySubject, listed trust.Listing) *recordVerdict { return v.judge(ctx, subject, listed) }
	for verdict := range trust.Each(ctx, v.decider, v.parsedSubjects(ctx, args), verifySubject.listing, judge) {
		output.add(verdict)
	}
	return output.finish(ctx)
}

// judge verifies a record or a bundle.
func (v *verifyRun) judge(ctx context.Context, subject verifySubject, listed trust.Listing) *recordVerdict {
	verdict, err := v.verify(ctx, subject, listed)
	if err != nil {
		return &recordVerdict{Source: subject.name, unreadable: err}
	}
	return verdict
}

// verify returns an error only for input that cannot be read, or cannot be used.
func (v *verifyRun) verify(ctx context.Context, subject verifySubject, listed trust.Listing) (*recordVerdict, error) {
	switch {
	case subject.err != nil:
		return nil, subject.err
	case subject.document != nil && subject.document.IsEvidence():
		return v.judgeBundle(ctx, subject)
	case v.bundleOnly != "":
		return nil, exit.WithFix(fmt.Errorf("--%s needs an evidence bundle, and %s is a record", v.bundleOnly, subject.name),
			"save one with kedge trace CTX_ID --bundle FILE")
	case subject.reference.Lineage != "":
		return v.judgeRecord(ctx, subject, v.decider.Current(ctx, v.client.Authority(), subject.reference.Lineage)), nil
	}
	return v.judgeRecord(ctx, subject, v.deciderFor(subject).VerifyListed(ctx, listed)), nil
}

// judgeRecord adds what the flags demand of a record.
func (v *verifyRun) judgeRecord(ctx context.Context, subject verifySubject, report *acdp.Report) *recordVerdict {
	if v.data {
		v.client.CheckData(ctx, report)
	}
	v.deciderFor(subject).CheckSources(ctx, v.demands, report)
	verdict := &recordVerdict{Source: subject.name, checked: []trust.Checked{v.tally.Check(ctx, report)}}
	verdict.fill(report)
	if record := report.Authentic(); record != nil {
		verdict.Anchors = describeAnchors(record, v.artifacts)
	}
	verdict.text = v.render(verdict, subject.oneOfMany)
	return verdict
}
