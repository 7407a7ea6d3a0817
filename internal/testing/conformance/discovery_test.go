package conformance

import (
	"net/http"
	"strconv"
	"time"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/internal/testing/testregistry"
)

const pastTheFreshnessBound = 301 * time.Second

// withSubject returns a real registry that holds a record by the first key.
func withSubject(f fixture, options testregistry.Options) (*world, acdp.ID) {
	w := newWorld(f)
	w.hostKeys(current(key1), current(key2))
	w.start(options)
	return w, w.publish(request(key1, nil))
}

// withRevokedSubject adds the second key's revocation of the first.
func withRevokedSubject(f fixture) (*world, acdp.ID) {
	w, id := withSubject(f, testregistry.Options{})
	w.publish(revocation(key2, nil))
	return w, id
}

// delaySearch puts empty pages before each answer of the real registry.
func (w *world) delaySearch(pages int) {
	honest := w.handlerFor(home)
	w.serve(home+searchPath, func(rw http.ResponseWriter, r *http.Request) {
		query := r.URL.Query()
		if page, _ := strconv.Atoi(query.Get("cursor")); page < pages {
			reply(http.StatusOK, object{"matches": []any{}, "next_cursor": strconv.Itoa(page + 1)})(rw, r)
			return
		}
		query.Del("cursor")
		r.URL.RawQuery = query.Encode()
		honest.ServeHTTP(rw, r)
	})
}

const endlessPages = 1 << 30

// wantUnfinished wants discovery to end with the fixture's cause.
func (w *world) wantUnfinished() {
	_, err := w.client().Revocations(w.Context(), home, producer)
	w.wantCode(err, w.expectedCode())
}

func discoveryOutcomes(f fixture) {
	f.byName("scenarios", cases{
		"A": func(f fixture) {
			w, id := withRevokedSubject(f)
			w.hostKeys(current(key1), retired(key2))
			f.wantExpectedStanding(w.verify(id))
		},
		"B": func(f fixture) {
			w := imitating(f)
			w.hostKeys(current(key1), retired(key2))
			w.hold(stored(revocation(key2, nil), newID(home)))
			f.wantExpectedStanding(w.verifyServed(f.golden()))
		},
		"C": signerOutOfReach,
		"D": func(f fixture) {
			w, id := withSubject(f, testregistry.Options{})
			c, key3 := w.client(), producer+"#key-3"
			f.wantStanding(c.Verify(f.Context(), id), acdp.KeyNotRevoked)
			w.hostKeys(current(key1), current(key3))
			w.publish(revocation(key3, nil))
			w.clock.Advance(pastTheFreshnessBound)
			f.wantExpectedStanding(c.Verify(f.Context(), id))
		},
		"E": func(f fixture) {
			w, id := withRevokedSubject(f)
			w.hostKeys(current(key1))
			f.wantExpectedStanding(w.verify(id))
		},
		"F": func(f fixture) {
			w, id := withRevokedSubject(f)
			w.delaySearch(11)
			f.wantStanding(w.verify(id), acdp.KeyRevoked)
			w.delaySearch(endlessPages)
			f.wantExpectedStanding(w.verify(id))
		},
		"G": func(f fixture) {
			w, id := withSubject(f, testregistry.Options{RequireLogin: true})
			f.wantExpectedStanding(w.verifyHeld(w.Read(f.T, w.LogIn(f.T, signerOf(key1)), testregistry.Path(id)).JSON))
			w.wantUnfinished()
		},
		"H": func(f fixture) {
			w := imitating(f)
			w.serve(home+capabilitiesPath, reply(http.StatusOK, with(capabilities(home), object{"profiles": []string{acdp.ProfileCore}})))
			w.serve(home+searchPath, refusal(acdp.NotImplemented))
			f.wantExpectedStanding(w.verifyServed(f.golden()))
			w.wantUnfinished()
		},
		"I": func(f fixture) {
			w, id := withSubject(f, testregistry.Options{})
			c := w.client()
			f.wantStanding(c.Verify(f.Context(), id), acdp.KeyNotRevoked)
			w.publish(revocation(key2, nil))
			w.clock.Advance(time.Minute)
			f.contains("the cached absence", c.Verify(f.Context(), id).Check(acdp.StageRevocation).Detail, "as of")
			w.clock.Advance(pastTheFreshnessBound - time.Minute)
			f.wantExpectedStanding(c.Verify(f.Context(), id))
		},
		"J": revocationsStayKnown,
		"K": func(f fixture) {
			const other = "registry-b.example"
			w, id := withSubject(f, testregistry.Options{})
			second, c := w.start(testregistry.Options{Authority: other}), w.client()
			copied := second.Publish(f.T, signerOf(key1), acdp.Draft{Title: "A record", Visibility: acdp.Public})
			second.Publish(f.T, second.Operator, acdp.RevocationDraft(current(key1).Key.Fingerprint(), today.Add(-time.Hour), producer, ""))
			f.wantStanding(c.Verify(f.Context(), id), acdp.KeyNotRevoked)
			f.wantStanding(c.Verify(f.Context(), copied), acdp.KeyRevoked)
		},
	})
}

// signerOutOfReach lets the client keep the first key, so that only the
// revocation needs the host.
func signerOutOfReach(f fixture) {
	for _, status := range []int{http.StatusServiceUnavailable, http.StatusNotFound} {
		w, id := withSubject(f, testregistry.Options{})
		w.hostKeys(current(key1))
		c := w.client()
		f.wantStanding(c.Verify(f.Context(), id), acdp.KeyNotRevoked)
		w.publish(revocation(key2, nil))
		w.serve(documentAddress(producer), reply(status, object{}))
		w.clock.Advance(pastTheFreshnessBound)
		f.wantExpectedStanding(c.Verify(f.Context(), id))
		w.wantUnfinished()
	}
}

func revocationsStayKnown(f fixture) {
	w, id := withRevokedSubject(f)
	c := w.client()
	f.wantStanding(c.Verify(f.Context(), id), acdp.KeyRevoked)
	for _, hide := range []func(){
		func() { w.serve(home+searchPath, reply(http.StatusServiceUnavailable, object{})) },
		func() { w.delaySearch(endlessPages) },
		func() { w.serve(home+searchPath, reply(http.StatusOK, object{"matches": []any{}})) },
	} {
		hide()
		w.clock.Advance(pastTheFreshnessBound)
		f.wantStanding(c.Verify(f.Context(), id), acdp.KeyRevoked)
	}
}
