package records

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/kedge-acdp/kedge/anchor"
	"github.com/kedge-acdp/kedge/client"
	"github.com/kedge-acdp/kedge/internal/cli/cmdline"
	"github.com/kedge-acdp/kedge/internal/cli/connection"
	"github.com/kedge-acdp/kedge/internal/cli/console"
	"github.com/kedge-acdp/kedge/internal/cli/exit"
	"github.com/kedge-acdp/kedge/trust"
)

type whoFlags struct {
	kind       string
	signers    []string
	threshold  int
	strict     bool
	registries []string
	all        bool
	policyPath string
	from       string
	documents  []string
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
For several requirements, or for vetoes, write them in a --policy file.

` + artifactHelp,
		Example: `  kedge who release.tar.gz
  kedge who kedge.mcp-tool=tool.json --also https://registry.example.com
  kedge who release.tar.gz --type acme:approval --signer A --signer B --signer C --threshold 2
  kedge who dist --policy release-policy.json`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if flags.policyPath != "" {
				return runPolicy(cmd, stdio, conn, flags, args[0])
			}
			policy, err := flags.policy(cmd.Flags().Changed("threshold"))
			if err != nil {
				return err
			}
			if policy.Artifacts, err = readGateArtifact(cmd.Context(), stdio, args[0]); err != nil {
				return err
			}
			if flags.from != "" {
				export, err := readExportAt(stdio, conn, flags.from, flags.documents)
				if err != nil {
					return err
				}
				defer export.Close()
				return reportGate(stdio, policy, export.decider.Gate(cmd.Context(), policy), flags.all)
			}
			decider, err := conn.DeciderAcross(flags.registries)
			if err != nil {
				return err
			}
			return reportGate(stdio, policy, decider.Gate(cmd.Context(), policy), flags.all)
		},
	}
	cmd.Flags().StringVar(&flags.kind, "type", "", "only records of this type")
	cmd.Flags().StringSliceVar(&flags.signers, "signer", nil, "only records signed by this `DID`")
	cmd.Flags().IntVar(&flags.threshold, "threshold", 1, "demand `N` distinct signers of those listed")
	cmd.Flags().BoolVar(&flags.strict, "strict", false, strictUsage)
	cmd.Flags().StringArrayVar(&flags.registries, "also", nil, "ask the registry at this `URL` as well as --registry (repeatable)")
	cmd.Flags().BoolVar(&flags.all, "all", false, "list every record, where more than 50 are otherwise summarised")
	cmd.Flags().StringVar(&flags.policyPath, "policy", "", "demand what this policy `FILE` says")
	cmd.Flags().StringVar(&flags.from, "from", "", "ask this `FILE` from kedge export, and no registry")
	cmd.Flags().StringArrayVar(&flags.documents, "did-document", nil, "with --from, trust this did.json `FILE` for the keys of its DID (repeatable)")
	cmd.MarkFlagsMutuallyExclusive("from", "also")
	return cmd
}

func readGateArtifact(ctx context.Context, stdio *console.Console, argument string) ([]anchor.Digest, error) {
	artifact, err := readArtifact(ctx, stdio, argument)
	if errors.Is(err, anchor.ErrCannotVerify) {
		return nil, exit.Undecided.Because(err)
	}
	return []anchor.Digest{artifact}, err
}

func (f *whoFlags) policy(hasThreshold bool) (trust.Policy, error) {
	policy := trust.SignedBy(slices.Compact(slices.Sorted(slices.Values(f.signers)))...)
	policy.Type, policy.Strict = f.kind, f.strict
	if len(f.documents) > 0 && f.from == "" {
		return policy, errors.New("--did-document needs --from")
	}
	if hasThreshold {
		if policy.Threshold = f.threshold; f.threshold < 1 {
			return policy, errors.New("--threshold must be at least 1")
		}
	}
	if err := cmdline.CheckDIDs("signer", f.signers...); err != nil {
		return policy, err
	}
	if err := policy.Validate(); err != nil {
		return policy, exit.WithFix(err, "a gate is --type TYPE --signer DID... --threshold N")
	}
	return policy, nil
}

func reportGate(stdio *console.Console, policy trust.Policy, decision *trust.Decision, listsAll bool) error {
	if stdio.JSON {
		if err := stdio.PrintJSON(gateJSON(policy, decision)); err != nil {
			return err
		}
	} else {
		if results := decision.Results(); len(results) > maxListed && !listsAll {
			printSummary(stdio, results)
		} else {
			printLineages(stdio, decision)
		}
		stdio.Conclude(exit.ForVerdict(decision.Err()), describeGate(policy, decision))
	}
	switch err := decision.Err(); {
	case err == nil && decision.Incomplete() != nil:
		stdio.Note("there may be more: " + decision.Incomplete().Error())
	case errors.Is(err, client.ErrNoLookup):
		return exit.Undecided.Because(exit.WithFix(err, "name the signers with --signer, and their records are scanned"))
	case errors.Is(err, client.ErrNotExported):
		return exit.Undecided.Because(exit.WithFix(err, notExportedFix))
	case decision.Verdict() == trust.Undecided:
		return connection.ReadError(err)
	}
	return exit.ForVerdict(decision.Err()).Err()
}

func describeGate(policy trust.Policy, decision *trust.Decision) string {
	artifact := policy.Artifacts[0]
	summary := fmt.Sprintf("%s found with a current record that anchors %s=%s", console.Counted(len(decision.Signers()), "signer"), artifact.Scheme, artifact.Hash)
	if !policy.AnySigner {
		summary += fmt.Sprintf(", of %d listed and %d needed", len(policy.Signers), policy.Needed())
	}
	return summary + "."
}

func gateJSON(policy trust.Policy, decision *trust.Decision) any {
	type resultJSON struct {
		recordSummary
		Counts bool   `json:"counts"`
		Why    string `json:"why,omitempty"`
	}
	lineages := [][]resultJSON{}
	for _, lineage := range decision.Lineages() {
		var results []resultJSON
		for _, result := range lineage {
			results = append(results, resultJSON{summarize(result.Authentic()), result.Err() == nil, errorText(result.Err())})
		}
		lineages = append(lineages, results)
	}
	return map[string]any{
		"scheme": policy.Artifacts[0].Scheme, "content_hash": policy.Artifacts[0].Hash,
		"lineages": lineages, "signers": append([]string{}, decision.Signers()...), "threshold": policy.Needed(),
		"verdict": decision.Verdict(), "met": decision.Verdict() == trust.Yes, "complete": decision.Incomplete() == nil,
	}
}

func errorText(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}
