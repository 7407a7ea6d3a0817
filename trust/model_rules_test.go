package trust_test

import (
	"slices"
	"time"

	"github.com/kedge-acdp/kedge/acdp"
)

// This file is the model: what a yes means, written plainly over a history that is
// known in full. It uses nothing of package trust.

type content struct {
	signer     *producer
	request    acdp.Draft
	isApproval bool
	expiresAt  time.Time
}

type record struct {
	id         acdp.ID
	content    *content
	key        string
	at         time.Time
	events     []event
	superseded bool
}

type event struct {
	retracts bool
	key      string
	at       time.Time
}

type revocation struct {
	key   string
	since time.Time
}

// A state is what a registry holds.
type state struct {
	records     []record
	revocations []revocation
}

func (s state) clone() state {
	s.records, s.revocations = slices.Clone(s.records), slices.Clone(s.revocations)
	for i := range s.records {
		s.records[i].events = slices.Clone(s.records[i].events)
	}
	return s
}

// A model knows the registry as it is, and as this reader saw it before each restore.
type model struct {
	live state
	seen []state
	now  time.Time
}

func (m model) known() []state { return append(slices.Clone(m.seen), m.live) }

func (m model) wasStolen(key string, at time.Time) bool {
	return slices.ContainsFunc(m.known(), func(s state) bool {
		return slices.ContainsFunc(s.revocations, func(r revocation) bool { return r.key == key && !at.Before(r.since) })
	})
}

// endsRetracted reports whether some retraction has no later republication by its owner.
func (m model) endsRetracted(events []event) bool {
	return slices.ContainsFunc(events, func(retraction event) bool {
		return retraction.retracts && !slices.ContainsFunc(events, func(e event) bool {
			return !e.retracts && e.at.After(retraction.at) && !m.wasStolen(e.key, e.at)
		})
	})
}

func (m model) isWithdrawn(c *content) bool {
	var everyEvent []event
	for _, s := range m.known() {
		for _, r := range s.records {
			if r.content == c && r.superseded {
				return true
			} else if r.content == c {
				everyEvent = append(everyEvent, r.events...)
			}
		}
	}
	return m.endsRetracted(everyEvent) ||
		slices.ContainsFunc(m.live.records, func(r record) bool { return r.content == c && m.endsRetracted(r.events) })
}

func (m model) counts(r record) bool {
	hasExpired := !r.content.expiresAt.IsZero() && m.now.After(r.content.expiresAt)
	return r.content.isApproval && !hasExpired && !m.wasStolen(r.key, r.at) && !m.isWithdrawn(r.content)
}

func (m model) approvers() int {
	signers := map[*producer]bool{}
	for _, r := range m.live.records {
		if m.counts(r) {
			signers[r.content.signer] = true
		}
	}
	return len(signers)
}
