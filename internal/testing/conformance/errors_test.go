package conformance

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/internal/registry"
	"github.com/kedge-acdp/kedge/internal/registry/store"
	"github.com/kedge-acdp/kedge/internal/testing/testregistry"
)

var errorFixtures = family{
	"err-001": {run: internalError},
	"err-002": {run: mediaTypes},

	"rate-001": {run: publishRate},
	"rate-002": {run: readRate},
}

const secret = "the password of the database"

// A failingStore cannot read a record, and panics at a search.
type failingStore struct{ *store.Store }

func (failingStore) ByID(context.Context, []byte) (*store.Record, error) {
	return nil, errors.New(secret)
}
func (failingStore) Find(context.Context, store.Query) (store.Found, error) { panic(secret) }

func internalError(f fixture) {
	w := newWorld(f)
	w.start(testregistry.Options{WrapStore: func(db *store.Store) registry.Store { return failingStore{db} }})
	for _, path := range []string{testregistry.Path(newID(home)), searchPath + "?q=word"} {
		answer := w.get(path)
		f.wantAnswer(answer)
		f.equal("leaks the cause", strings.Contains(string(answer.Body), secret) || strings.Contains(string(answer.Body), ".go"), false)
	}
}

func mediaTypes(f fixture) {
	w := withRegistry(f)
	f.each("scenarios", func(f fixture) {
		answer := w.post(request(key1, nil), "Content-Type", f.text("request_content_type"))
		switch {
		case f.text("expected.outcome") != "either":
			f.wantAnswer(answer)
		case answer.Status != http.StatusCreated:
			f.root().in("scenarios.2").wantAnswer(answer)
		}
	})
}

// wantLimit uses up a rate, and wants a refusal that says how long to wait.
func (w *world) wantLimit(rate int, send func() testregistry.Response, meanwhile func()) {
	for i := range rate {
		w.equal(fmt.Sprint("the refusal of request ", i), send().Code(), acdp.Code(""))
	}
	answer := send()
	w.wantAnswer(answer)
	seconds, err := strconv.Atoi(answer.Header.Get("Retry-After"))
	w.check(err)
	meanwhile()
	w.clock.Advance(time.Duration(seconds) * time.Second)
	w.equal("the refusal after the wait", send().Code(), acdp.Code(""))
}

// wantPatience tells a client to wait a minute, and wants it not to ask again
// before it gives up.
func (w *world) wantPatience(path string, call func(context.Context) error) {
	ctx, giveUp := context.WithCancel(w.Context())
	defer giveUp()
	w.serve(home+path, func(rw http.ResponseWriter, r *http.Request) {
		rw.Header().Set("Retry-After", "60")
		reply(w.number("expected.http_status"), w.at("expected.response_body"))(rw, r)
		time.AfterFunc(300*time.Millisecond, giveUp) // past the client's own first backoff
	})
	before := w.count(home + path)
	w.equal("gave up waiting", errors.Is(call(ctx), context.Canceled), true)
	w.equal("attempts", w.count(home+path)-before, 1)
}

func publishRate(f fixture) {
	const rate = 10
	w := newWorld(f)
	w.start(testregistry.Options{PublishRate: rate})
	w.wantLimit(rate, func() testregistry.Response { return w.post(request(key1, nil)) }, func() { w.wantStored(rate) })
	w.wantPatience("/contexts", func(ctx context.Context) error {
		_, err := w.client().Publish(ctx, must(acdp.ParseRequest(encode(request(key1, nil)))))
		return err
	})
}

func readRate(f fixture) {
	const rate = 20
	w := newWorld(f)
	w.start(testregistry.Options{ReadRate: rate})
	id := w.publish(request(key1, nil))
	path := testregistry.Path(id)
	reader, other := w.LogIn(f.T, testregistry.NewSigner(f.T)), w.LogIn(f.T, testregistry.NewSigner(f.T))
	w.wantLimit(rate, func() testregistry.Response { return w.Read(f.T, reader, path) }, func() {
		f.wantStatus(w.Read(f.T, other, path), http.StatusOK)
	})
	w.wantLimit(rate, func() testregistry.Response { return w.get(path) }, func() {
		f.wantAnswer(w.Do(f.T, http.MethodGet, path, nil, "X-Forwarded-For", "203.0.113.1"))
	})
	w.wantPatience("/bulk/records", func(ctx context.Context) error { return w.client().Verify(ctx, id).Err() })
}
