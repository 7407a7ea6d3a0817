package trust

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/anchor"
)

// A Policy is what a caller demands, beyond that a record is authentic and stands.
// Its zero value accepts nothing.
type Policy struct {
	// Signers are the DIDs whose records count.
	Signers []string
	// AnySigner accepts a record by anyone, in place of Signers. Anyone can make a key.
	AnySigner bool
	// Threshold is how many distinct Signers must have a record that counts. Zero means one.
	Threshold int

	// Type, if set, is the type that a record must have. An anchor says "about", not
	// "approved", so a rejection anchors an artifact as well as an approval does.
	Type string
	// Artifacts must each be anchored by a record, and each record must anchor one of them.
	Artifacts []anchor.Digest
	// Current refuses superseded and expired records too. Only a registry can say
	// that a record is current. A gate always demands it.
	Current bool
	// Strict refuses a record that derives, at any depth, from one that is retracted or a copy
	// of that, revoked, withheld or invalid. A source may be superseded or expired.
	Strict bool
	// Witnesses, if set, must have seen each record in its registry's log.
	Witnesses Witnesses
	// TrustLists, if set, must trust each record's registry.
	TrustLists *Lists
	// KeyAttesters, if set, take the place of Config.KeyAttesters in Gate and Decide. A
	// Tally, whose records are verified already, can only narrow those.
	KeyAttesters []string
	// MaxAge, if set, bounds each record's acdp.Record.Age, which needs a signed date.
	MaxAge time.Duration
	// Metadata are members that each record's metadata must have, with equal JSON values.
	Metadata map[string]any

	// Require lists what a gate demands where one set of signers is not enough. It takes
	// the place of Signers, Threshold, Type, MaxAge and Metadata. The rest holds for each.
	Require []Requirement
	// Veto lists the records that close a gate, whatever else is met.
	Veto []Veto
	// Names are what people call the signers, by DID. They decide nothing.
	Names map[string]string

	needsLogin bool // see Query.NeedsLogin
}

// Witnesses add a verdict on a record's place in its log. A *client.Quorum is one.
type Witnesses interface {
	Check(ctx context.Context, report *acdp.Report)
}

// The stages that a Policy adds.
const (
	StageSigner   acdp.Stage = "listed_signer"
	StageType     acdp.Stage = "type"
	StageCurrent  acdp.Stage = "current"  // only where it does not pass
	StageArtifact acdp.Stage = "artifact" // only where it does not pass
)

// ErrNotCurrent marks a record that is superseded or expired.
var ErrNotCurrent = errors.New("not current")

// Validate reports why a policy could never be met, or would not mean what it seems to.
// A decision under such a policy is undecided.
func (p Policy) Validate() error {
	if err := CheckKeyAttesters(p.KeyAttesters); err != nil {
		return err
	}
	if p.hasClauses() {
		return p.validateClauses()
	}
	listed := len(sortedSet(p.Signers))
	if i := slices.IndexFunc(p.Signers, func(signer string) bool { return !acdp.IsDID(signer) }); i >= 0 {
		return fmt.Errorf("the signer %q is not a DID", p.Signers[i])
	}
	switch {
	case p.AnySigner == (listed > 0):
		return errors.New("a policy must either list its signers or accept any signer")
	case p.Type != "" && !acdp.IsType(p.Type):
		return fmt.Errorf("%q is not a record type: one of your own is NAMESPACE:NAME, in lower case", p.Type)
	case p.Threshold != 0 && (p.AnySigner || p.Type == ""):
		return errors.New("a threshold needs signers and a type: anyone can anchor anything, and a record about an artifact need not approve it")
	case p.Threshold < 0 || p.Threshold > listed:
		return fmt.Errorf("the threshold must be from 1 to %d, the number of distinct signers listed", listed)
	}
	return p.validateContentDemands()
}

// SignedBy returns the policy that accepts these signers, or any signer if none is given.
// It is for an optional filter; where signers are a must, set Policy.Signers.
func SignedBy(signers ...string) Policy {
	return Policy{Signers: signers, AnySigner: len(signers) == 0}
}

// Needed returns how many distinct signers the policy demands.
func (p Policy) Needed() int { return max(p.Threshold, 1) }

func (p Policy) allowsSigner(signer string) bool {
	return p.AnySigner || slices.Contains(p.Signers, signer)
}

func (p Policy) allowsType(kind string) bool { return p.Type == "" || p.Type == kind }

// apply adds the policy's verdicts on one record.
func (p Policy) apply(ctx context.Context, report *acdp.Report) {
	record := report.Authentic()
	if record == nil {
		return
	}
	if p.hasClauses() {
		report.Add(stageClauses, errNeedsGate, "")
		return
	}
	if p.Witnesses != nil {
		p.Witnesses.Check(ctx, report)
	}
	p.checkKeyAttester(ctx, report)
	if !p.AnySigner {
		report.Add(StageSigner, demand(p.allowsSigner(record.Agent()), "signed by %s, who is not a listed signer", record.Agent()), "")
	}
	if p.Type != "" {
		report.Add(StageType, demand(p.allowsType(record.Type()), "its type is %s, not %s", record.Type(), p.Type), p.Type)
	}
	if p.TrustLists != nil {
		p.TrustLists.Check(ctx, report)
	}
	p.checkContent(report)
	if err := p.checkCurrent(report); err != nil {
		report.Add(StageCurrent, err, "")
	}
	if err := p.checkArtifacts(record); err != nil {
		report.Add(StageArtifact, err, "")
	}
	p.checkStrict(report)
}

func demand(met bool, format string, args ...any) error {
	if met {
		return nil
	}
	return refused(format, args...)
}

func (p Policy) checkCurrent(report *acdp.Report) error {
	switch record := report.Authentic(); {
	case !p.Current:
		return nil
	case !record.IsCurrent():
		return refused("%w: %s", ErrNotCurrent, whyNotCurrent(report))
	case record.ID() == "":
		// Anyone can cut the ctx_id off a retracted record.
		return errors.New("the record has no ctx_id, so no registry can say that it is current")
	case report.Check(acdp.StageStatus).Outcome == acdp.Unchecked:
		return errors.New("only its registry can say that a record is current, and it was not asked")
	}
	return nil
}

func whyNotCurrent(report *acdp.Report) string {
	for _, stage := range []acdp.Stage{StageCopies, StageMemory} {
		if check := report.Check(stage); check.Outcome == acdp.Passed && report.Authentic().Status() == acdp.Superseded {
			return check.Detail
		}
	}
	why := string(report.Authentic().Status())
	if check := report.Check(StageSuccessor); check.Outcome == acdp.Passed {
		why += ": " + check.Detail
	}
	return why
}
