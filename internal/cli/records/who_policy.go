package records

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/kedge-acdp/kedge/client"
	"github.com/kedge-acdp/kedge/internal/cli/connection"
	"github.com/kedge-acdp/kedge/internal/cli/console"
	"github.com/kedge-acdp/kedge/internal/cli/exit"
	"github.com/kedge-acdp/kedge/internal/terminal"
	"github.com/kedge-acdp/kedge/trust"
)

// runPolicy is kedge who --policy.
func runPolicy(cmd *cobra.Command, stdio *console.Console, conn *connection.Options, flags whoFlags, argument string) error {
	if err := refuseBesidePolicy(cmd); err != nil {
		return err
	}
	c, authorities, err := conn.ClientAcross(flags.registries)
	if err != nil {
		return err
	}
	policy, err := c.ReadPolicy(flags.policyPath)
	if err != nil {
		return err
	}
	if policy.Artifacts, err = readGateArtifact(cmd.Context(), stdio, argument); err != nil {
		return err
	}
	return reportClauses(stdio, policy, c.Decider().Also(authorities...).Gate(cmd.Context(), policy))
}

// refuseBesidePolicy lists what is allowed, so that no later flag can be ignored here.
func refuseBesidePolicy(cmd *cobra.Command) (err error) {
	cmd.LocalNonPersistentFlags().VisitAll(func(flag *pflag.Flag) {
		if flag.Changed && flag.Name != "policy" && flag.Name != "also" && flag.Name != "all" {
			err = exit.WithFix(fmt.Errorf("--%s cannot be given beside --policy", flag.Name), "the policy file says all that the gate demands")
		}
	})
	return err
}

func reportClauses(stdio *console.Console, policy trust.Policy, decision *trust.Decision) error {
	err := decision.Err()
	if stdio.JSON {
		if err := stdio.PrintJSON(clausesJSON(policy, decision)); err != nil {
			return err
		}
	} else {
		for _, clause := range decision.Clauses() {
			printClause(stdio, policy, clause)
		}
		outcome := map[trust.Verdict]string{trust.Yes: "is met", trust.No: "is not met", trust.Undecided: "cannot be decided"}[decision.Verdict()]
		stdio.Conclude(exit.ForVerdict(err), fmt.Sprintf("The policy %s for %s=%s.", outcome, policy.Artifacts[0].Scheme, policy.Artifacts[0].Hash))
	}
	switch {
	case decision.Verdict() != trust.Undecided:
		return exit.ForVerdict(err).Err()
	case errors.Is(err, trust.ErrNeedsLogin) && errors.Is(err, client.ErrAnonymous):
		return exit.Undecided.Because(exit.WithFix(err, `give the gate a key in the vetoes' audience with --key, or say "public": true in the veto`))
	}
	return connection.ReadError(err)
}

func printClause(stdio *console.Console, policy trust.Policy, clause trust.Clause) {
	verdict := clause.Decision.Verdict()
	style := map[trust.Verdict]terminal.Style{trust.Yes: terminal.Good, trust.No: terminal.Bad, trust.Undecided: terminal.Unsure}[verdict]
	stdio.Stdout.Line("%s %s: %s", clauseKind(clause), clause.Type, stdio.Stdout.Paint(style, describeClause(clause)))
	for _, signer := range clause.Signers {
		name, hasRecord := terminal.Safe(policy.NameOf(signer)), false
		for _, result := range clause.Decision.Results() {
			if record := result.Authentic(); record.Agent() == signer {
				hasRecord = true
				stdio.Stdout.Line("  %s  %s  %s  %s", name, shortTime(record), record.ID(), terminal.Safe(record.Title()))
				stdio.Stdout.Line("    %s", terminal.Safe(describeResult(clause, result)))
			}
		}
		if !hasRecord && !clause.IsVeto() {
			stdio.Stdout.Line("  %s  no record found", name)
		}
	}
	if err := clause.Decision.Incomplete(); err != nil {
		stdio.Stdout.Line("  there may be more: %s", terminal.Safe(err.Error()))
	}
	stdio.Stdout.Line("")
}

func clauseKind(clause trust.Clause) string {
	if clause.IsVeto() {
		return "veto"
	}
	return "require"
}

func describeClause(clause trust.Clause) string {
	verdict := clause.Decision.Verdict()
	if clause.IsVeto() {
		return map[trust.Verdict]string{trust.Yes: "none in force", trust.No: "in force", trust.Undecided: "undecided"}[verdict]
	}
	word := map[trust.Verdict]string{trust.Yes: "met", trust.No: "not met", trust.Undecided: "undecided"}[verdict]
	return fmt.Sprintf("%s, with %s and %d needed", word, console.Counted(len(clause.Decision.Signers()), "signer"), clause.Needed)
}

func describeResult(clause trust.Clause, result trust.Result) string {
	switch veto := result.Check(trust.StageVeto); {
	case clause.IsVeto() && veto.Err == nil:
		return "lifted: " + veto.Detail
	case clause.IsVeto() && errors.Is(veto.Err, trust.ErrVetoed):
		_, ignored, _ := strings.Cut(veto.Detail, "; ")
		return strings.TrimSuffix("in force: "+ignored, ": ")
	case clause.IsVeto():
		return veto.Detail
	case result.Err() != nil:
		return "does not count: " + result.Err().Error()
	}
	return "counts"
}

func clausesJSON(policy trust.Policy, decision *trust.Decision) any {
	type resultJSON struct {
		recordSummary
		Name   string `json:"name,omitempty"`
		Counts bool   `json:"counts"` // a veto counts while it is in force
		Detail string `json:"detail"`
	}
	clauses := []map[string]any{}
	for _, clause := range decision.Clauses() {
		results := []resultJSON{}
		for _, result := range clause.Decision.Results() {
			counts := result.Err() == nil
			if clause.IsVeto() {
				counts = errors.Is(result.Check(trust.StageVeto).Err, trust.ErrVetoed)
			}
			results = append(results, resultJSON{summarize(result.Authentic()), policy.Names[result.Authentic().Agent()], counts, describeResult(clause, result)})
		}
		clauses = append(clauses, map[string]any{
			"clause": clauseKind(clause), "type": clause.Type, "signers": clause.Signers, "threshold": max(clause.Needed, 1), "records": results,
			"verdict": clause.Decision.Verdict(), "why": errorText(clause.Decision.Err()), "complete": clause.Decision.Incomplete() == nil,
		})
	}
	return map[string]any{
		"scheme": policy.Artifacts[0].Scheme, "content_hash": policy.Artifacts[0].Hash, "clauses": clauses,
		"verdict": decision.Verdict(), "met": decision.Verdict() == trust.Yes, "complete": decision.Incomplete() == nil,
	}
}
