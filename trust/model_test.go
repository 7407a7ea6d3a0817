package trust_test

import (
	"bytes"
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/anchor"
	"github.com/kedge-acdp/kedge/client"
	"github.com/kedge-acdp/kedge/did"
	"github.com/kedge-acdp/kedge/trust"
)

var histories = flag.Int("histories", 4, "how many random histories the model test plays")

const stepsInAHistory = 30

// Kedge must equal the model where every request is answered. Where some fail, it may
// be undecided instead, but never the opposite.
func TestAgainstAModel(t *testing.T) {
	for seed := range *histories {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			h := newHistory(t, uint64(seed))
			for range stepsInAHistory {
				h.step()
				h.compare(h.veteran, model{h.live, h.lost, h.clock.Now()})
				if len(h.lost) > 0 {
					h.compare(nil, model{h.live, nil, h.clock.Now()})
				}
			}
		})
	}
}

// A producer has one key as a did:key, and several as a did:web.
type producer struct {
	keys     []*did.Signer
	stolenAt map[*did.Signer]time.Time
}

type history struct {
	*world
	random    *rand.Rand
	producers []*producer
	// veteran is the memory of a machine that has looked at everything after each step.
	veteran trust.Memory

	live   state
	saved  *state
	backup []byte
	lost   []state // what each restore replaced
	story  []string
}

func newHistory(t *testing.T, seed uint64) *history {
	h := &history{world: newWorld(t), random: rand.New(rand.NewPCG(seed, 0)), veteran: client.MemoryIn(t.TempDir())}
	for _, keys := range [][]*did.Signer{h.webSigners("a.example", 3), h.webSigners("b.example", 3), {h.newSigner()}} {
		h.producers = append(h.producers, &producer{keys, map[*did.Signer]time.Time{}})
	}
	return h
}

func pick[T any](h *history, from []T) T { return from[h.random.IntN(len(from))] }

func (h *history) tell(format string, args ...any) {
	h.story = append(h.story, fmt.Sprintf(format, args...))
}

func (h *history) step() {
	h.clock.Advance(time.Minute)
	switch {
	case len(h.live.records) == 0:
		h.publish()
		return
	case h.saved != nil && h.random.IntN(2) == 0:
		h.restoreSaved()
		return
	}
	// Recent records are the likelier, so that things happen to one in a row.
	r := &h.live.records[max(h.random.IntN(len(h.live.records)), h.random.IntN(len(h.live.records)))]
	withdraw := func() {
		// So that restores often lose a withdrawal.
		if h.saved == nil && h.random.IntN(2) == 0 {
			h.backup, h.saved = h.backUp(), new(h.live.clone())
			h.tell("back up")
		}
		pick(h, []func(){func() { h.toggle(r) }, func() { h.toggle(r) }, func() { h.supersede(r) }, h.revoke, h.revoke})()
	}
	pick(h, []func(){
		h.publish, h.publish, func() { h.copy(r) }, func() { h.copy(r) }, func() { h.steal(r) }, func() { h.steal(r) }, h.expire,
		withdraw, withdraw, withdraw, withdraw, withdraw, withdraw,
	})()
}

func (h *history) newContent(p *producer) *content {
	c := &content{signer: p, isApproval: h.random.IntN(6) > 0, request: approval(fmt.Sprint("Content ", len(h.story)))}
	if !c.isApproval {
		c.request.Type = "acme:rejection"
	}
	if h.random.IntN(4) == 0 {
		c.expiresAt = h.clock.Now().Add(90 * time.Minute)
		c.request.ExpiresAt = c.expiresAt
	}
	if h.random.IntN(3) == 0 {
		c.request.Visibility, c.request.Audience = acdp.Restricted, []string{h.reader.DID()}
	}
	return c
}

func (h *history) add(c *content, key *did.Signer) bool {
	id := h.post(must(c.request.Sign(key)))
	if id != "" {
		h.live.records = append(h.live.records, record{id: id, content: c, key: key.KeyID(), at: h.clock.Now()})
	}
	h.tell("publish %q by %s: %s", c.request.Title, key.KeyID(), id)
	return id != ""
}

func (h *history) publish() {
	p := pick(h, h.producers)
	h.add(h.newContent(p), pick(h, p.keys))
}

func (h *history) copy(r *record) { h.add(r.content, pick(h, r.content.signer.keys)) }

func (h *history) supersede(r *record) {
	old, next := r.id, h.newContent(r.content.signer)
	next.request.Base = jsonOf(map[string]any{"supersedes": old, "version": max(intIn(r.content.request.Base, "version"), 1) + 1})
	if h.add(next, pick(h, next.signer.keys)) {
		for i := range h.live.records {
			h.live.records[i].superseded = h.live.records[i].superseded || h.live.records[i].id == old
		}
	}
}

func (h *history) toggle(r *record) { h.toggleWith(r, pick(h, r.content.signer.keys)) }

func (h *history) toggleWith(r *record, key *did.Signer) {
	retracts := len(r.events)%2 == 0
	accepted := h.event(key, r.id, map[bool]acdp.EventType{true: acdp.Retraction, false: acdp.Republication}[retracts])
	if accepted {
		r.events = append(r.events, event{retracts, key.KeyID(), h.clock.Now()})
	}
	h.tell("retract (%t) %s by %s: %t", retracts, r.id, key.KeyID(), accepted)
}

// steal has a thief take a key, and at once bring back a retracted record or publish one.
func (h *history) steal(r *record) {
	for i := range h.live.records {
		if len(h.live.records[i].events)%2 == 1 {
			r = &h.live.records[i]
		}
	}
	p := r.content.signer
	key := pick(h, p.keys)
	if p.stolenAt[key].IsZero() {
		p.stolenAt[key] = h.clock.Now()
	}
	if len(r.events)%2 == 1 {
		h.toggleWith(r, key)
	} else {
		h.add(h.newContent(p), key)
	}
}

// revoke has each stolen key revoked by the registry, or by its owner with another.
func (h *history) revoke() {
	for _, p := range h.producers {
		for _, key := range p.keys {
			since, by, controller := p.stolenAt[key], pick(h, p.keys), ""
			if since.IsZero() {
				continue
			}
			if !p.stolenAt[by].IsZero() {
				by, controller = h.Operator, key.DID()
			}
			if h.post(must(acdp.RevocationDraft(key.PublicKey().Fingerprint(), since, controller, "").Sign(by))) != "" {
				h.live.revocations = append(h.live.revocations, revocation{key.KeyID(), since})
				h.tell("revoke %s since %v", key.KeyID(), since)
			}
		}
	}
}

func (h *history) expire() {
	h.clock.Advance(time.Hour)
	h.tell("an hour passes")
}

func (h *history) restoreSaved() {
	h.restore(h.backup)
	h.lost, h.live, h.saved = append(h.lost, h.live), *h.saved, nil
	h.tell("restore")
}

func (h *history) compare(memory trust.Memory, m model) {
	policy := trust.Policy{Type: approvalType, Artifacts: []anchor.Digest{artifact}, Current: true}
	for _, p := range h.producers {
		policy.Signers = append(policy.Signers, p.keys[0].DID())
	}
	// The thresholds on both sides of the answer.
	gate := func(c *trust.Decider, mayFail bool) {
		for _, threshold := range []int{m.approvers(), m.approvers() + 1} {
			if demanding := policy; threshold >= 1 && threshold <= len(policy.Signers) {
				demanding.Threshold = threshold
				h.want(fmt.Sprint("a gate of ", threshold), c.Gate(h.Context(), demanding), m.approvers() >= threshold, mayFail)
			}
		}
	}
	// An export carries what its maker remembers, so it is read without a memory.
	exported := func(mayFail bool) {
		var file bytes.Buffer
		if err := h.client(memory).Export(h.Context(), &file, client.Query{}, client.ExportOptions{}); err != nil && mayFail {
			return
		}
		export := must(client.OpenExport(&file))
		defer export.Close()
		decider := export.Decider(trust.Config{})
		gate(decider, mayFail)
		for _, r := range m.live.records {
			h.want("exported "+string(r.id), decider.Decide(h.Context(), policy, r.id), m.counts(r), mayFail)
		}
	}
	h.failSome()
	exported(true)
	for range 2 {
		h.failSome()
		c := h.client(memory)
		if gate(c.Decider(), true); len(m.live.records) > 0 {
			r := pick(h, m.live.records)
			h.want(string(r.id), c.Decide(h.Context(), policy, r.id), m.counts(r), true)
		}
	}
	h.interfere(nil)
	exported(false)
	c := h.client(memory)
	gate(c.Decider(), false)
	for _, r := range m.live.records {
		h.want(string(r.id), c.Decide(h.Context(), policy, r.id), m.counts(r), false)
	}
	for _, signer := range policy.Signers {
		must(c.Revocations(h.Context(), h.Authority(), signer))
	}
}

// failSome makes one request in six fail, however often it is repeated.
func (h *history) failSome() {
	var mu sync.Mutex
	random, fails := rand.New(rand.NewPCG(h.random.Uint64(), 0)), map[string]int{}
	h.interfere(func(w http.ResponseWriter, r *http.Request) bool {
		mu.Lock()
		defer mu.Unlock()
		if _, decided := fails[r.RequestURI]; !decided {
			fails[r.RequestURI] = random.IntN(12)
		}
		switch fails[r.RequestURI] {
		case 0:
			unavailable(w)
		case 1:
			http.Error(w, "a proxy's own page", http.StatusForbidden)
		default:
			return false
		}
		return true
	})
}

func (h *history) want(question string, decision *trust.Decision, yes, mayFail bool) {
	h.Helper()
	want := map[bool]trust.Verdict{true: trust.Yes, false: trust.No}[yes]
	if got := decision.Verdict(); got != want && (!mayFail || got != trust.Undecided) {
		h.Fatalf("%s: got %s (%v), want %s, after:\n%s", question, got, decision.Err(), want, strings.Join(h.story, "\n"))
	}
}
