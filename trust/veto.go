package trust

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/anchor"
)

// For a veto every rule runs the other way. An approval that is in doubt, retracted by a
// stranger or signed with a revoked key does not count, which gives no yes. A veto that
// did not count would give one, so it is in force until its signer provably lifts it.

// StageVeto passes for a veto that is lifted, and fails for one that is in force.
const StageVeto acdp.Stage = "veto"

// ErrVetoed marks a veto that is in force.
var ErrVetoed = errors.New("vetoed")

// ErrNeedsLogin marks a search for vetoes by a reader who has no identity.
var ErrNeedsLogin = errors.New("a veto that is not public cannot be seen without a login")

// A vetoCopy is one record with a veto's content, and what became of it.
type vetoCopy struct {
	Result
	vetoFate
	contentHash string
}

// A vetoFate is in force unless it is lifted or in doubt.
type vetoFate struct {
	lifted string // how
	doubt  error
	// ignored is what seems to lift the veto, and does not.
	ignored       string
	isRepublished bool
	successor     acdp.ID
}

// decideVeto is a yes if no record that fits the search is in force.
func (d *Decider) decideVeto(ctx context.Context, search Policy) *Decision {
	copies, incomplete := d.findVetoes(ctx, search)
	byContent := map[string][]vetoCopy{}
	for _, c := range copies {
		byContent[c.contentHash] = append(byContent[c.contentHash], c)
	}
	fates := map[string]vetoFate{}
	for hash, same := range byContent {
		fates[hash] = fateOfContent(same)
	}
	decision := decide(nil)
	var inForce error
	for _, c := range copies {
		if c.Authentic() == nil {
			incomplete = cmp.Or(incomplete, c.doubt)
			continue
		}
		fate := fates[c.contentHash]
		err := fate.verdictOn(c.Authentic())
		if incomplete = cmp.Or(incomplete, doubtIn(err)); VerdictOf(err) == No {
			inForce = cmp.Or(inForce, err)
		}
		c.Add(StageVeto, err, fate.lifted)
		d.rememberVeto(search, c, err == nil)
		decision.results = append(decision.results, c.Result)
	}
	decision.incomplete, decision.reasons = incomplete, decide(nil, inForce, incomplete).reasons
	return decision
}

func (f vetoFate) verdictOn(veto *acdp.Record) error {
	switch {
	case f.lifted != "":
		return nil
	case f.doubt != nil:
		return f.doubt
	case f.ignored != "":
		return refused("%w by %s in %s; %s", ErrVetoed, veto.Agent(), veto.ID(), f.ignored)
	}
	return refused("%w by %s in %s", ErrVetoed, veto.Agent(), veto.ID())
}

// fateOfContent lifts every copy with one, unless the signer has brought another back.
func fateOfContent(copies []vetoCopy) vetoFate {
	for _, decides := range []func(vetoCopy) bool{
		func(c vetoCopy) bool { return c.isRepublished },
		func(c vetoCopy) bool { return c.lifted != "" },
		func(c vetoCopy) bool { return c.doubt != nil },
	} {
		if i := slices.IndexFunc(copies, decides); i >= 0 {
			return copies[i].vetoFate
		}
	}
	return copies[0].vetoFate
}

// findVetoes examines what the registries list, and then what they should have listed:
// the vetoes that were seen before, and the next version of each.
func (d *Decider) findVetoes(ctx context.Context, search Policy) (copies []vetoCopy, incomplete error) {
	var kept keptBytes
	var unlisted []acdp.ID
	seen, contents := map[acdp.ID]bool{}, map[string]bool{}
	examine := func(listings iter.Seq[Listing]) {
		for c := range Each(ctx, d, listings, itself, func(_, listed Listing) vetoCopy { return d.examineVeto(ctx, search, listed) }) {
			if seen[c.ID] = true; c.Report == nil {
				continue
			}
			if kept.add(c.Report); c.successor != "" {
				unlisted = append(unlisted, c.successor)
			}
			copies, contents[c.contentHash] = append(copies, c), true
		}
	}
	examine(d.candidates(ctx, search, &incomplete))
	remembered, damage := d.recallVetoes(search)
	for _, fact := range remembered {
		if !contents[fact.ContentHash] {
			unlisted = append(unlisted, fact.Record)
		}
	}
	for i := 0; i < len(unlisted); i++ {
		if i == maxCandidates {
			return copies, fmt.Errorf("a veto has more than %d versions: %w", maxCandidates, errTooMany)
		}
		if !seen[unlisted[i]] {
			examine(slices.Values([]Listing{Listed(unlisted[i])}))
		}
	}
	if i := slices.IndexFunc(remembered, func(fact vetoFact) bool { return !contents[fact.ContentHash] }); i >= 0 {
		damage = undecided("the veto %s was seen here before, and is not served now: to lift it, its signer must publish it again and retract it", remembered[i].Record)
	}
	slices.SortFunc(copies, func(a, b vetoCopy) int { return cmp.Compare(a.ID, b.ID) })
	return copies, cmp.Or(incomplete, damage)
}

// examineVeto gives no report on a record that is beside the question.
func (d *Decider) examineVeto(ctx context.Context, search Policy, listed Listing) vetoCopy {
	c := vetoCopy{Result: Result{ID: listed.ID}}
	served, err := d.envelope(ctx, listed)
	if err != nil {
		c.Report, c.doubt = unfetched(err), undecided("%s may be a veto, and cannot be read: %w", c.ID, err)
		return c
	}
	fits := search.allowsSigner(served.Agent()) && search.allowsType(served.Type()) && search.anchoredIn(served.Body()) != anchor.Mismatch
	if !fits && served.IsIntact() && served.ID() == listed.ID {
		return c
	}
	listed.Document = served
	if c.Report = d.VerifyListed(ctx, listed); c.Authentic() == nil {
		// A did:web may have dropped the key with which it signed.
		c.doubt = undecided("%s may be a veto, and cannot be verified: %w", c.ID, c.Err())
		return c
	}
	c.contentHash, c.vetoFate = strings.Clone(served.ContentHash()), d.fateOf(ctx, c.Report, served.Status())
	if c.lifted != "" {
		if err := d.doubtOnLifting(ctx, c.Report); err != nil {
			c.lifted, c.doubt = "", err
		}
	}
	c.isRepublished = c.lifted == "" && (c.isRepublished || slices.ContainsFunc(c.Authentic().Events(), isRepublishing))
	if c.doubt != nil {
		c.doubt = undecided("whether the veto %s is lifted cannot be told: %w", c.ID, c.doubt)
	}
	return c
}

func isRepublishing(event acdp.Event) bool { return event.Type == acdp.Republication }

// fateOf goes by what the veto's signer did to this record. The status that its registry
// states only says where to look.
func (d *Decider) fateOf(ctx context.Context, report *acdp.Report, stated acdp.Status) (fate vetoFate) {
	record := report.Authentic()
	if expiry := record.ExpiresAt(); record.Body().Get("expires_at").Exists() && !d.config.Now().Before(expiry) {
		if stated == acdp.Active {
			return vetoFate{doubt: fmt.Errorf("it has expired here and not at its registry: %w", acdp.ErrClock)}
		}
		return vetoFate{lifted: "expired at " + acdp.FormatTime(expiry)}
	}
	if fate = d.fateByEvents(report); fate.lifted != "" || stated != acdp.Superseded {
		return fate
	}
	at := lineageAt{record.ID().Authority(), record.Lineage()}
	successors, err := d.successors.GetSince(ctx, at, operationStart(ctx), func(ctx context.Context) (map[acdp.ID]successor, error) {
		return d.findSuccessors(ctx, at)
	})
	next := successors[record.ID()]
	if next.supersededContent != record.ContentHash() {
		return vetoFate{doubt: cmp.Or(err, errors.New("its registry says that it is superseded, and shows no next version"))}
	}
	if revocation := report.RevocationOf(next.signing); revocation != nil {
		return vetoFate{ignored: fmt.Sprintf("its next version does not count, since its key is revoked %v", revocation)}
	}
	return vetoFate{lifted: "replaced by " + string(next.id), successor: next.id}
}

func (d *Decider) fateByEvents(report *acdp.Report) vetoFate {
	record := report.Authentic()
	events := slices.DeleteFunc(record.Events(), func(event acdp.Event) bool { return !event.Type.ChangesStatus() })
	if len(events) == 0 {
		return vetoFate{}
	}
	last := events[len(events)-1]
	facts, damage := d.recallContent(record)
	wasUndone := slices.ContainsFunc(facts, func(fact contentFact) bool { return fact.Type == acdp.Republication && fact.Follows == last.ID })
	switch revocation := report.RevocationOf(last); {
	case last.Type == acdp.Republication || wasUndone:
		return vetoFate{isRepublished: true}
	case last.Actor != record.Agent():
		return vetoFate{ignored: "its registry has retracted it, and only its signer can lift it"}
	case !last.Signed:
		return vetoFate{doubt: cmp.Or(report.Check(acdp.StageEvents).Err, errors.New("its retraction is not signed"))}
	case revocation != nil:
		return vetoFate{ignored: fmt.Sprintf("its retraction does not count, since its key is revoked %v", revocation)}
	case damage != nil:
		return vetoFate{doubt: damage}
	}
	return vetoFate{lifted: "retracted at " + acdp.FormatTime(last.OccurredAt)}
}

// doubtOnLifting returns what could show that a thief, or nobody, has lifted a veto.
func (d *Decider) doubtOnLifting(ctx context.Context, report *acdp.Report) error {
	record := report.Authentic()
	// The report is silent on an unfinished search where the veto's own key is revoked.
	_, unfinished := registries{d.config.Source, d}.Revocations(ctx, record.ID().Authority(), record.Agent())
	return cmp.Or(unfinished, worstOf(report, func(check acdp.Check) bool {
		return errors.Is(check.Err, acdp.ErrRetracted) || errors.Is(check.Err, acdp.ErrRevoked)
	}))
}
