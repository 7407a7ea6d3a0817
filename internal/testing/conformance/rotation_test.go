package conformance

import (
	"fmt"
	"net/http"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/client"
)

var rotationFixtures = family{
	"rot-001": {run: historicalKey},
	"rot-002": {run: staleDocuments},
}

// rotated returns a world whose producer has the DID document of rot-001.
func rotated(f fixture, profiles ...string) *world {
	w := imitating(f, profiles...)
	w.serve(documentAddress(producer), reply(http.StatusOK, loadFixture(f.T, "rot-001").at("input.producer_did_document")))
	return w
}

func historicalKey(f fixture) {
	f.byName("scenarios", cases{
		"A": func(f fixture) {
			report := rotated(f).verifyServed(f.golden())
			f.wantVerdict(report.Err())
			f.equal("the key is current", report.Authentic().Key().Current, false)
			f.contains("the verdict", report.Check(acdp.StageSignature).Detail, "historical")
		},
		"B": func(f fixture) {
			f.wantCode(rotated(f).verifyServed(f.goldenEnvelope("sig-001")).Err(), acdp.KeyNotAuthorized)
		},
		"C": func(f fixture) {
			w := imitating(f)
			w.hostKeys(current(key2))
			f.wantOutcome(w.verifyServed(f.golden()), acdp.StageSignature, acdp.Failed)
		},
	})
}

func staleDocuments(f fixture) {
	// primed returns a client that has cached the document with only the first key.
	primed := func(f fixture) (*world, *client.Client, acdp.ID) {
		w := imitating(f)
		c, id := w.client(), w.hold(f.golden())
		f.check(c.Verify(f.Context(), id).Err())
		w.clock.Advance(pastTheFreshnessBound)
		return w, c, id
	}
	signedBy := func(keyID string) object { return stored(revocation(keyID, nil), newID(home)) }
	f.byName("scenarios", cases{
		"A": func(f fixture) {
			w, c, _ := primed(f)
			w.hostKeys(current(key1), current(key2))
			f.wantVerdict(c.Verify(f.Context(), w.hold(stored(request(key2, nil), newID(home)))).Err())
			f.equal("fetches", w.count(documentAddress(producer)), 2)
		},
		"B": func(f fixture) {
			w, c, id := primed(f)
			for i := range moreThanTheRefreshLimit {
				c.Verify(f.Context(), w.hold(stored(request(fmt.Sprint(producer, "#bogus-", i), nil), newID(home))))
			}
			w.hostKeys(current(key1), current(key2))
			f.wantVerdict(c.Verify(f.Context(), w.hold(signedBy(key2))).Err())
			f.wantExpectedStanding(c.Verify(f.Context(), id))
		},
		"C": func(f fixture) {
			w, c, _ := primed(f)
			keys := []string{key2, producer + "#key-3", producer + "#key-4"}
			w.hostKeys(current(key1), current(keys[0]), current(keys[1]))
			for _, keyID := range keys {
				w.hold(signedBy(keyID))
			}
			found, err := c.Revocations(f.Context(), home, producer)
			f.wantVerdict(err)
			f.equal("revocations by keys that exist", len(found), 2)
			f.equal("fetches", w.count(documentAddress(producer)), 2)
		},
	})
}
