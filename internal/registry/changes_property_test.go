package registry_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/did"
	"github.com/kedge-acdp/kedge/internal/testing/testregistry"
)

// A modelChange is shown to those who can retrieve its evidence.
type modelChange struct {
	kind               string
	affected, evidence *modelRecord
}

// A watch is a filter with its plain meaning.
type watch struct {
	query string
	keeps func(modelChange) bool
}

func (w *world) someWatch() watch {
	r, digit := pick(w, w.changes...).affected, fmt.Sprintf("%x", w.random.IntN(16))
	return pick(w,
		watch{"", func(modelChange) bool { return true }},
		watch{"kind=superseded", func(c modelChange) bool { return c.kind == "superseded" }},
		watch{"ctx_id=" + string(r.id), func(c modelChange) bool { return c.affected == r }},
		watch{"lineage_id=" + string(r.lineage), func(c modelChange) bool { return c.affected.lineage == r.lineage }},
		watch{"agent_id=" + r.agent.DID(), func(c modelChange) bool { return c.affected.agent == r.agent }},
		watch{"lineage_bucket=" + digit, func(c modelChange) bool { return acdp.Bucket(c.affected.lineage, 1) == digit }},
	)
}

func (w *world) changesFor(reader string, from int, keeps func(modelChange) bool) (lines []string) {
	for _, c := range w.changes[from:] {
		if keeps(c) && !c.evidence.withheld && w.mayRead(reader, c.evidence) {
			lines = append(lines, c.kind+" "+string(c.affected.id))
		}
	}
	return lines
}

func TestTheFeedItsCursorsAndItsHintsShowWhatRetrievalDoes(t *testing.T) {
	receiver, clock := testregistry.NewReceiver(t), testregistry.NewClock(epoch)
	group, outsider := testregistry.NewSigner(t), testregistry.NewSigner(t)
	groups := map[string][]string{group.DID(): {outsider.DID(), bob.DID()}, team: {outsider.DID()}}
	onBoth(t, options{Now: clock.Now, Groups: groups, Callbacks: receiver.Network(), ScanBudget: 7}, func(t *testing.T, n node) {
		// The group's own key signs too: its members must not see what only it may.
		w := &world{node: n, random: rand.New(rand.NewPCG(18, 1)), clock: clock, groups: groups, agents: []*did.Signer{alice, bob, group}}
		subscribers := []*did.Signer{alice, bob, group, outsider, testregistry.NewSigner(t)}
		callback := func(reader *did.Signer) string { return "/" + t.Name() + "/" + reader.DID() }
		for _, reader := range subscribers {
			expect(t, n.subscribe(n.LogIn(t, reader), object{"kind": []string{"lifecycle", "superseded"}}, receiver.URL+callback(reader)), 201, "")
		}

		cursors, hinted, spared := map[int]string{0: ""}, 0, 0
		for range 90 {
			from, before := len(w.changes), map[*did.Signer]int{}
			for _, reader := range subscribers {
				before[reader] = len(receiver.Deliveries(callback(reader)))
			}
			w.publishOne()
			n.sendAllHints()
			cursors[len(w.changes)] = n.head()
			for _, reader := range subscribers {
				// A record that was withheld in this same step may have had its hint already.
				mayHear := slices.ContainsFunc(w.changes[from:], func(c modelChange) bool { return w.mayRead(reader.DID(), c.evidence) })
				mustHear := w.changesFor(reader.DID(), from, func(modelChange) bool { return true }) != nil
				switch heard := len(receiver.Deliveries(callback(reader))) > before[reader]; {
				case heard && !mayHear || !heard && mustHear:
					t.Fatalf("a hint for %s: %t, after %+v", reader.DID(), heard, w.changes[from:])
				case heard:
					hinted++
				case from < len(w.changes):
					spared++
				}
			}
		}

		tokens, shown := map[string]string{"": ""}, 0
		for _, reader := range subscribers {
			tokens[reader.DID()] = n.LogIn(t, reader)
		}
		for range 25 {
			watch, from := w.someWatch(), w.random.IntN(len(w.changes)/2)
			for _, isHeld := cursors[from]; !isHeld; _, isHeld = cursors[from] {
				from--
			}
			query := watch.query + "&limit=" + pick(w, "1", "3", "100")
			for reader, token := range tokens {
				changes, _ := n.feedFrom(token, query, cursors[from])
				var got []string
				for _, change := range changes {
					got = append(got, kindOf(change)+" "+string(change.ID()))
				}
				if want := w.changesFor(reader, from, watch.keeps); !slices.Equal(got, want) {
					t.Fatalf("%s from %d as %q:\n got %q\nwant %q", query, from, reader, got, want)
				}
				shown += len(got)
			}
		}
		if hinted < 30 || spared < 30 || shown < 200 || !slices.ContainsFunc(w.changes, func(c modelChange) bool { return c.evidence.withheld }) {
			t.Errorf("too little was compared: %d hints sent, %d spared, %d changes shown", hinted, spared, shown)
		}
	})
}
