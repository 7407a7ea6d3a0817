package conformance

import (
	"fmt"
	"net/http"
	"slices"
	"sync"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/did"
	"github.com/kedge-acdp/kedge/internal/testing/testregistry"
)

var idempotencyFixtures = family{
	"idem-001": {run: firstPublish},
	"idem-002": {run: repeatedPublish},
	"idem-003": {run: reusedKey},
	"idem-004": {run: newKey},
	"idem-005": {run: noIdempotency, scope: otherRegistry, note: "A 0.5.0 registry must honour the key. Where one does not, the client never repeats a publish."},
	"idem-006": {run: racingPublishes},
	"idem-007": {run: idempotencyRequired},
}

const idempotencyKey = "Idempotency-Key"

// postAs sends the content that a placeholder such as sha256:H1 stands for.
func (w *world) postAs(placeholder, key string) testregistry.Response {
	return w.post(request(key1, object{"title": placeholder}), idempotencyKey, key)
}

func (w *world) postInput() testregistry.Response {
	return w.postAs(w.text("input.body_content_hash"), w.text("input.headers."+idempotencyKey))
}

func (w *world) postExisting() testregistry.Response {
	existing := w.in("preconditions.existing_record")
	return w.postAs(existing.text("content_hash"), existing.text("idempotency_key"))
}

// restart leaves the registry nothing but its store, and no way to resolve a DID.
func (w *world) restart() {
	w.Close()
	w.start(testregistry.Options{At: w.Options.At, Resolver: did.Documents{}})
}

func firstPublish(f fixture) {
	w := withRegistry(f)
	first := w.postInput()
	f.wantAnswer(first)
	f.equal("Location", first.Header.Get("Location"), locationOf(first))
	w.restart()
	f.check(w.verify(acdp.ID(first.JSON.Get("ctx_id").Text())).Err())
	f.equal("the answer after a restart", w.postInput().Body, first.Body)
}

func repeatedPublish(f fixture) {
	w := withRegistry(f)
	first := w.postExisting()
	w.restart()
	second := w.postInput()
	f.wantAnswer(second)
	f.equal("the answer", string(second.Body), string(first.Body))
	w.wantStored(1)
}

func reusedKey(f fixture) {
	w := withRegistry(f)
	first := w.postExisting()
	f.wantAnswer(w.postInput())
	w.wantStored(1)
	f.equal("the first answer again", string(w.postExisting().Body), string(first.Body))
}

func newKey(f fixture) {
	w := withRegistry(f)
	first, second := w.postExisting(), w.postInput()
	f.wantAnswer(second)
	for _, name := range []string{"ctx_id", "lineage_id"} {
		f.equal("the same "+name, textAt(first.JSON, name) == textAt(second.JSON, name), false)
	}
	for _, name := range []string{"version", "status"} {
		f.sameJSON(name, second.JSON.Get(name), f.at("expected.response_constraints."+name))
	}
}

func noIdempotency(f fixture) {
	f.each("input", func(f fixture) {
		w := imitating(f)
		w.serve(home+capabilitiesPath, reply(http.StatusOK, with(capabilities(home), f.root().object("preconditions.registry_capabilities_subset"))))
		w.serve(home+"/contexts", refusal(acdp.InternalError))
		_, err := w.client().PublishWithKey(f.Context(), must(acdp.ParseRequest(encode(request(key1, nil)))), f.text("headers."+idempotencyKey))
		f.wantCode(err, acdp.InternalError)
		f.equal("attempts", w.count("/contexts"), 1)
	})
}

func racingPublishes(f fixture) {
	const pairs = 100
	w := withRegistry(f)
	var tolerated [][2]int
	for _, outcome := range f.at("expected.tolerated_outcomes").Elements() {
		a, b := intOf(descend(outcome, "request_a.http_status")), intOf(descend(outcome, "request_b.http_status"))
		tolerated = append(tolerated, [2]int{a, b}, [2]int{b, a})
	}
	for round := range pairs {
		var pair [2]testregistry.Response
		var both sync.WaitGroup
		for i := range pair {
			both.Go(func() { pair[i] = w.postAs("sha256:H1", fmt.Sprint("race-", round)) })
		}
		both.Wait()
		if statuses := [2]int{pair[0].Status, pair[1].Status}; !slices.Contains(tolerated, statuses) || locationOf(pair[0]) != locationOf(pair[1]) {
			f.Fatalf("got %v: %s and %s", statuses, pair[0].Body, pair[1].Body)
		}
	}
	w.wantStored(pairs)
}

func idempotencyRequired(f fixture) {
	f.each("input", func(f fixture) {
		f.root().wantVerdict(readUnder(f, f.at("response_body")))
		f.check(readUnder(f, with(f.at("response_body"), object{"acdp_version": "0.2.0"})))
	})
}
