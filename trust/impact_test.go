package trust_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/did"
	"github.com/kedge-acdp/kedge/trust"
)

func (w *world) impact(decider *trust.Decider, origin trust.Origin) (depths map[acdp.ID]int, incomplete error) {
	depths = map[acdp.ID]int{}
	for dependent, err := range decider.Impact(w.Context(), origin, 0) {
		if _, isRepeated := depths[dependent.ID]; isRepeated {
			w.Errorf("%s is listed twice", dependent.ID)
		}
		if incomplete = err; err == nil {
			depths[dependent.ID] = dependent.Depth
		}
	}
	return depths, incomplete
}

func (w *world) wantImpact(origin trust.Origin, want map[acdp.ID]int) {
	w.Helper()
	if got, err := w.impact(w.client(nil).Decider(), origin); err != nil || !maps.Equal(got, want) {
		w.Errorf("got %v (%v), want %v", got, err, want)
	}
}

func TestImpactEqualsAPlainWalkOfARandomGraph(t *testing.T) {
	atEveryKindOfRegistry(t, func(t *testing.T, w *world) {
		random, signer := rand.New(rand.NewPCG(7, 8)), w.newSigner()
		ids := []acdp.ID{w.publish(signer, derived("Origin")), w.publish(signer, derived("Origin")), w.publish(signer, derived("Unrelated"))}
		want := map[acdp.ID]int{ids[0]: 0, ids[1]: 0}
		for i := range 40 {
			draft := derived(fmt.Sprint("Step ", i), slices.Compact([]acdp.ID{ids[random.IntN(len(ids))], ids[random.IntN(len(ids))]})...)
			if random.IntN(8) == 0 {
				draft.Visibility = acdp.Private
			}
			for range 1 + random.IntN(4)/3 { // some have a copy
				ids = append(ids, w.publish(signer, draft))
				for _, source := range draft.DerivedFrom {
					id := ids[len(ids)-1]
					if depth, rests := want[source]; rests && draft.Visibility == acdp.Public && (want[id] == 0 || depth+1 < want[id]) {
						want[id] = depth + 1
					}
				}
			}
			if random.IntN(5) == 0 {
				w.mustEvent(signer, ids[len(ids)-1], acdp.Retraction)
			}
		}
		if len(want) < 20 || len(want) > len(ids)-5 {
			t.Fatalf("%d of %d records rest on the origin, which tests too little", len(want), len(ids))
		}
		w.wantImpact(trust.Origin{ID: ids[0]}, want)
		embedded := trust.New(trust.Config{Source: w.Source(""), Default: w.Authority(), Now: w.clock.Now, Documents: did.Documents{}})
		if got, err := w.impact(embedded, trust.Origin{ID: ids[1]}); err != nil || !maps.Equal(got, want) {
			t.Errorf("an embedded registry finds %d records (%v), want %d", len(got), err, len(want))
		}
	})
}

func TestTheImpactOfAStolenKey(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	keys := w.webSigners("a.example", 2)
	stolen, sound, other := keys[0], keys[1], w.newSigner()
	forged, revived := w.publish(stolen, derived("Forged")), w.publish(sound, derived("Revived"))
	w.publish(other, derived("Sound", w.publish(sound, derived("Untouched"))))
	w.mustEvent(sound, revived, acdp.Retraction)
	w.mustEvent(stolen, revived, acdp.Republication)
	misled := w.publish(other, derived("Misled", forged))
	w.revoke(stolen, w.clock.Now().Add(-time.Hour))
	origin := trust.Origin{KeyFingerprint: stolen.PublicKey().Fingerprint()}
	w.wantImpact(origin, map[acdp.ID]int{forged: 0, revived: 0, misled: 1})

	// Once the key is dropped its records no longer verify, and must still be found.
	w.documents[sound.DID()] = must(did.NewDocument(sound.DID(), sound.Method()))
	if got, _ := w.impact(w.client(nil).Decider(), origin); got[misled] != 1 {
		t.Errorf("without the key's document, the impact is %v", got)
	}
}

func TestAnImpactSaysWhatItMayHaveMissed(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	signer := w.newSigner()
	origin := w.publish(signer, derived("Leak"))
	child := w.publish(signer, derived("Child", origin))
	w.withhold(origin)
	if got, err := w.impact(w.client(nil).Decider(), trust.Origin{ID: origin}); got[child] != 1 || trust.VerdictOf(err) != trust.Undecided {
		t.Errorf("a withheld record, whose copies are unknown, has the impact %v (%v)", got, err)
	}
	w.failAt("/bulk/derived")
	if _, err := w.impact(w.client(nil).Decider(), trust.Origin{ID: child}); trust.VerdictOf(err) != trust.Undecided {
		t.Errorf("a failed search ends with %v", err)
	}
}
