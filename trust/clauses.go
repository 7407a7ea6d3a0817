package trust

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/internal/parallel"
)

// A Requirement is one of several things that a gate demands. Its members mean what
// those of a Policy do, and it needs a type and signers.
type Requirement struct {
	Type      string
	Signers   []string
	Threshold int
	MaxAge    time.Duration
	Metadata  map[string]any
}

// A Veto closes a gate while any of its signers has a record of its type about the
// artifact. Only that signer lifts it: by retracting or replacing it with a key that is
// not revoked, or by having given it an expiry.
type Veto struct {
	Type    string
	Signers []string
	// Public says that the signers make their vetoes public. Otherwise a reader without
	// a login could not see them, and the gate is undecided.
	Public bool
}

// A Clause is a policy's Requirement or Veto, with the decision on it alone. For a veto,
// yes means that none is in force, and each result has a StageVeto.
type Clause struct {
	Type    string
	Signers []string
	// Needed is how many signers a requirement demands, and 0 for a veto.
	Needed   int
	Decision *Decision
}

// IsVeto reports whether the clause is a Veto.
func (c Clause) IsVeto() bool { return c.Needed == 0 }

// Clauses returns the decision on each requirement, and then on each veto, of a gate
// whose policy has any.
func (d *Decision) Clauses() []Clause { return slices.Clone(d.clauses) }

// NameOf returns what the policy calls a DID, which may be the DID itself.
func (p Policy) NameOf(signer string) string { return cmp.Or(p.Names[signer], signer) }

// stageClauses is only where a policy with clauses was given to what cannot search.
const stageClauses acdp.Stage = "clauses"

var errNeedsGate = errors.New("only a gate can apply a policy's requirements and vetoes")

func (p Policy) hasClauses() bool { return len(p.Require)+len(p.Veto) > 0 }

// requirements returns a policy for each requirement, with all that they share.
func (p Policy) requirements() (each []Policy) {
	required := p.Require
	if p.Require, p.Veto = nil, nil; len(required) == 0 {
		return []Policy{p}
	}
	for _, r := range required {
		p.Type, p.Signers, p.Threshold, p.MaxAge, p.Metadata = r.Type, r.Signers, r.Threshold, r.MaxAge, r.Metadata
		each = append(each, p)
	}
	return each
}

// searchFor returns the policy that finds a veto's records. It shares no demand with
// the requirements, since each would be a way to leave a veto out.
func (p Policy) searchFor(veto Veto) Policy {
	return Policy{Type: veto.Type, Signers: veto.Signers, Artifacts: p.Artifacts, needsLogin: !veto.Public}
}

func (p Policy) validateClauses() error {
	switch isOne := len(p.Signers) > 0 || p.AnySigner || p.Type != "" || p.Threshold != 0 || p.MaxAge != 0 || len(p.Metadata) > 0; {
	case !isOne && len(p.Require) == 0:
		return errors.New("a policy with only vetoes would accept every artifact that nobody has seen: it needs a requirement")
	case isOne && len(p.Require) > 0:
		return errors.New("a policy with requirements has its signers, type, threshold, age and metadata in those")
	}
	for i, requirement := range p.requirements() {
		if err := requirement.validateClause(); err != nil {
			return fmt.Errorf("requirement %d: %w", i+1, err)
		}
	}
	for i, veto := range p.Veto {
		if err := p.searchFor(veto).validateClause(); err != nil {
			return fmt.Errorf("veto %d: %w", i+1, err)
		}
	}
	return nil
}

func (p Policy) validateClause() error {
	if p.Type == "" || len(p.Signers) == 0 {
		return errors.New("it needs a type and signers")
	}
	return p.Validate()
}

// gateByClauses decides all clauses at once. A no in any outranks a doubt in another.
func (d *Decider) gateByClauses(ctx context.Context, policy Policy) *Decision {
	var questions []func() Clause
	for _, r := range policy.requirements() {
		questions = append(questions, func() Clause { return Clause{r.Type, sortedSet(r.Signers), r.Needed(), d.Gate(ctx, r)} })
	}
	for _, v := range policy.Veto {
		questions = append(questions, func() Clause { return Clause{v.Type, sortedSet(v.Signers), 0, d.decideVeto(ctx, policy.searchFor(v))} })
	}
	whole := decide(nil)
	for clause := range parallel.Map(slices.Values(questions), maxClausesAtOnce, func(ask func() Clause) Clause { return ask() }) {
		whole.clauses, whole.incomplete = append(whole.clauses, clause), cmp.Or(whole.incomplete, clause.Decision.incomplete)
		for _, reason := range clause.Decision.Reasons() {
			whole.reasons = append(whole.reasons, fmt.Errorf("%s: %w", clause.Type, reason))
		}
		if !clause.IsVeto() {
			whole.results = append(whole.results, clause.Decision.results...)
		}
	}
	return whole
}

// maxClausesAtOnce bounds memory: each clause has a gate's own allowance.
const maxClausesAtOnce = 4
