package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/anchor"
	"github.com/kedge-acdp/kedge/internal/parallel"
)

// maxCandidates bounds the records that Who reads from one registry.
const maxCandidates = 10_000

// A Question asks who has anchored an artifact.
type Question struct {
	Artifact anchor.Digest
	// Type and Signers, where set, leave out all other records. An anchor says
	// "about", not "approved", so a decision needs both.
	Type    string
	Signers []string
	// Registries are the authorities to ask, by default the configured one.
	Registries []string
}

// A Voucher is an authentic record that has the anchor.
type Voucher struct {
	Record *acdp.Record
	// Err is why the record does not count, or nil if it is current and stands.
	Err error
}

// An Answer holds all that Who found.
type Answer struct {
	// Lineages has the vouchers of each lineage, oldest first at both levels.
	Lineages [][]Voucher
	// Incomplete is why a record that counts may be missing, or nil.
	Incomplete error
}

// Signers returns each DID that has a record which counts.
func (a *Answer) Signers() []string {
	var signers []string
	for _, voucher := range slices.Concat(a.Lineages...) {
		if voucher.Err == nil {
			signers = append(signers, voucher.Record.Agent())
		}
	}
	slices.Sort(signers)
	return slices.Compact(signers)
}

// ErrNoLookup marks a registry that has no look-up by anchor. Who can scan the
// records of named signers there, but not everyone's.
var ErrNoLookup = errors.New("has no look-up by anchor")

// ErrNotCurrent marks a record that is superseded or expired.
var ErrNotCurrent = errors.New("not current")

// Who finds the records that anchor an artifact. It verifies each, and that the
// anchor is really in it, so a registry can hide a signer but not add one.
func (c *Client) Who(ctx context.Context, question Question) *Answer {
	ctx = operation(ctx)
	authorities := slices.Compact(slices.Sorted(slices.Values(question.Registries)))
	if authorities == nil {
		authorities = []string{c.home}
	}
	var candidates []acdp.ID
	var incomplete error
	for _, authority := range authorities {
		found, err := c.candidates(ctx, authority, question)
		candidates, incomplete = append(candidates, found...), cmp.Or(incomplete, err)
	}
	slices.Sort(candidates)

	var reports []*acdp.Report
	for report := range parallel.Map(slices.Values(slices.Compact(candidates)), Parallelism, func(id acdp.ID) *acdp.Report {
		return c.examine(ctx, id, question)
	}) {
		if report != nil {
			reports = append(reports, report)
		}
	}
	answer := NewAnswer(reports)
	answer.Incomplete = cmp.Or(incomplete, answer.Incomplete)
	return answer
}

// NewAnswer applies Who's rules to the reports on records that have an anchor.
func NewAnswer(reports []*acdp.Report) *Answer {
	answer := new(Answer)
	var vouchers []Voucher
	for _, report := range reports {
		voucher := Voucher{report.Authentic(), report.Err()}
		switch acdp.OutcomeOf(voucher.Err) {
		case acdp.Undecided:
			answer.Incomplete = cmp.Or(answer.Incomplete, voucher.Err)
		case acdp.Passed:
			if !voucher.Record.IsCurrent() {
				voucher.Err = fmt.Errorf("%w: %s", ErrNotCurrent, voucher.Record.Status())
			}
		}
		if voucher.Record != nil {
			vouchers = append(vouchers, voucher)
		}
	}
	discountCopies(vouchers)
	answer.Lineages = groupByLineage(vouchers)
	return answer
}

// candidates lists the records that a registry says may answer the question.
func (c *Client) candidates(ctx context.Context, authority string, question Question) (ids []acdp.ID, err error) {
	capabilities, err := c.Capabilities(ctx, authority)
	if err != nil {
		return nil, err
	}
	var paths []string
	switch {
	case hasLookup(capabilities):
		for _, hash := range question.Artifact.Hashes() {
			paths = append(paths, "/anchors/"+segment(hash))
		}
	case len(question.Signers) > 0:
		c.config.Notify(fmt.Sprintf("the registry %s %v: scanning the records of the named signers", authority, ErrNoLookup))
		paths = []string{searchPath}
	default:
		return nil, fmt.Errorf("the registry %s %w", authority, ErrNoLookup)
	}
	for _, path := range paths {
		for _, values := range question.filters(everyStatus(capabilities)) {
			for match, err := range c.matches(ctx, authority, path, values) {
				if err != nil {
					return ids, err
				}
				if ids = append(ids, match.ID); len(ids) > maxCandidates {
					return ids, fmt.Errorf("the registry %s has more than %d records to examine", authority, maxCandidates)
				}
			}
		}
	}
	return ids, nil
}

// filters returns a query for each status, and for each signer, so that strangers
// cannot crowd the named ones out.
func (q Question) filters(statuses []acdp.Status) (filters []url.Values) {
	signers := q.Signers
	if len(signers) == 0 {
		signers = []string{""}
	}
	for _, signer := range signers {
		for _, status := range statuses {
			values := Query{Type: q.Type, Agent: signer, Status: status}.values()
			values.Set("scheme", q.Artifact.Scheme)
			filters = append(filters, values)
		}
	}
	return filters
}

func (q Question) concerns(record *acdp.Unverified) bool {
	if q.Type != "" && record.Type() != q.Type || len(q.Signers) > 0 && !slices.Contains(q.Signers, record.Agent()) {
		return false
	}
	for _, candidate := range record.Body().Get("anchors").Elements() {
		if q.Artifact.Check(candidate) == anchor.Match {
			return true
		}
	}
	return false
}

// examine verifies a candidate. It returns nil for one that is beside the question.
func (c *Client) examine(ctx context.Context, id acdp.ID, question Question) *acdp.Report {
	served, err := registries{c}.Envelope(ctx, id)
	if err != nil {
		return unfetched(err)
	}
	if !question.concerns(served) {
		return nil
	}
	report := c.verifyServed(ctx, served, acdp.Asked{Authority: id.Authority(), ID: id})
	if report.Authentic() == nil && acdp.OutcomeOf(report.Err()) == acdp.Failed {
		c.config.Notify(fmt.Sprintf("left out %s, which is not authentic: %v", id, report.Err()))
	}
	return report
}

// discountCopies closes a gap in the protocol: anyone can publish a signed request
// again and get a fresh, active record. So what its signer has retracted or
// superseded under one ctx_id counts under none.
func discountCopies(vouchers []Voucher) {
	withdrawn := map[string]*acdp.Record{}
	for _, voucher := range vouchers {
		if status := voucher.Record.Status(); status == acdp.Retracted || status == acdp.Superseded {
			withdrawn[voucher.Record.ContentHash()] = voucher.Record
		}
	}
	for i, voucher := range vouchers {
		if original := withdrawn[voucher.Record.ContentHash()]; original != nil && voucher.Err == nil {
			vouchers[i].Err = fmt.Errorf("%w: a copy of %s, which is %s", ErrNotCurrent, original.ID(), original.Status())
		}
	}
}

func groupByLineage(vouchers []Voucher) (lineages [][]Voucher) {
	slices.SortFunc(vouchers, func(a, b Voucher) int {
		return cmp.Or(a.Record.CreatedAt().Compare(b.Record.CreatedAt()), cmp.Compare(a.Record.Version(), b.Record.Version()))
	})
	// A later version's lineage_id is the registry's claim, so it cannot join signers.
	type key struct {
		lineage acdp.LineageID
		agent   string
	}
	places := map[key]int{}
	for _, voucher := range vouchers {
		k := key{voucher.Record.Lineage(), voucher.Record.Agent()}
		if _, ok := places[k]; !ok {
			places[k] = len(lineages)
			lineages = append(lineages, nil)
		}
		lineages[places[k]] = append(lineages[places[k]], voucher)
	}
	return lineages
}
