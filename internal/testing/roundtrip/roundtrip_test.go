package roundtrip_test

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/anchor"
	"github.com/kedge-acdp/kedge/client"
	"github.com/kedge-acdp/kedge/did"
	"github.com/kedge-acdp/kedge/internal/testing/roundtrip"
	"github.com/kedge-acdp/kedge/internal/testing/testregistry"
	"github.com/kedge-acdp/kedge/trust"
)

// These tests have a process to themselves, and run one at a time: see InLockstep.

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// A world has a registry, a second one and a host of DID documents behind one counter.
type world struct {
	*testing.T
	*testregistry.Registry
	counter   *roundtrip.Counter
	routes    map[string]string
	documents did.Documents
	reader    *did.Signer
	isPlain   atomic.Bool
}

func newWorld(t *testing.T) *world {
	w := &world{T: t, counter: &roundtrip.Counter{Delay: roundtrip.InLockstep()}, routes: map[string]string{}, documents: did.Documents{}, reader: testregistry.NewSigner(t)}
	w.Registry = w.startRegistry("localhost")
	w.startRegistry("other.example")
	w.serve("signers.example", http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		out.Header().Set("Content-Type", "application/did+json")
		_, _ = out.Write(w.documents["did:web:signers.example:"+strings.Split(r.URL.Path, "/")[1]].JSON())
	}))
	return w
}

func (w *world) serve(authority string, handler http.Handler) {
	server := httptest.NewServer(w.counter.Wrap(handler))
	w.Cleanup(server.Close)
	w.routes[authority] = server.URL
}

func (w *world) startRegistry(authority string) *testregistry.Registry {
	return testregistry.Start(w.T, testregistry.Options{Authority: authority, Resolver: w.documents, WrapHandler: func(honest http.Handler) http.Handler {
		w.serve(authority, http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
			if w.isPlain.Load() {
				testregistry.Plain(honest).ServeHTTP(out, r)
			} else {
				honest.ServeHTTP(out, r)
			}
		}))
		return honest
	}})
}

func (w *world) webSigner(name string) *did.Signer {
	signer := must(testregistry.NewSigner(w.T).As("did:web:signers.example:"+name, ""))
	w.documents[signer.DID()] = must(did.NewDocument(signer.DID(), signer.Method()))
	return signer
}

// home returns the configuration of a machine that has never run.
func (w *world) home() client.Config {
	return client.Config{
		Registry: w.routes["localhost"], Network: client.Network{Routes: w.routes}, Login: client.As(w.reader),
		LogFolder: w.TempDir(), CacheFolder: w.TempDir(), Memory: client.MemoryIn(w.TempDir()),
	}
}

// want runs work with a new client, as a command would, after the log has grown.
func (w *world) want(name string, config client.Config, most roundtrip.Count, work func(*client.Client) error) {
	w.Helper()
	w.Publish(w.T, testregistry.NewSigner(w.T), acdp.Draft{Title: "Meanwhile"})
	c := must(client.New(config))
	defer c.Close()
	got := w.counter.Measure(func() {
		if err := work(c); err != nil {
			w.Errorf("%s: %v", name, err)
		}
	})
	if w.Logf("%s: %+v", name, got); got.RoundTrips > most.RoundTrips || got.Requests > most.Requests {
		w.Errorf("%s takes %+v, want at most %+v", name, got, most)
	}
}

func atMost(roundTrips, requests int) roundtrip.Count {
	return roundtrip.Count{RoundTrips: roundTrips, Requests: requests}
}

var artifact = anchor.NewDigest("kedge.file", sha256.Sum256([]byte("a release")))

func approval(title string) acdp.Draft {
	return acdp.Draft{Title: title, Type: "acme:approval", Visibility: acdp.Public, Anchors: []acdp.Anchor{artifact.Anchor()}}
}

func TestTheCounterSeesRequestsInTurn(t *testing.T) {
	w := newWorld(t)
	if got := w.counter.Measure(func() {
		for range 3 {
			if answer, err := http.Get(w.routes["localhost"] + "/healthz"); err == nil {
				answer.Body.Close()
			}
		}
	}); got != atMost(3, 3) {
		t.Errorf("three requests in turn count as %+v", got)
	}
}

func TestOneRecord(t *testing.T) {
	w := newWorld(t)
	stranger := testregistry.NewSigner(t)
	w.Publish(t, w.Operator, acdp.RevocationDraft(stranger.PublicKey().Fingerprint(), time.Now(), stranger.DID(), ""))
	verify := func(id acdp.ID) func(*client.Client) error {
		return func(c *client.Client) error { return c.Verify(t.Context(), id).Err() }
	}
	for name, signer := range map[string]*did.Signer{"did:key": testregistry.NewSigner(t), "did:web": w.webSigner("a")} {
		id := w.Publish(t, signer, approval("Fine"))
		for _, configured := range []string{"localhost", "other.example"} {
			home := w.home()
			home.Registry = w.routes[configured]
			w.want(name+" at "+configured+", cold", home, atMost(3, 7), verify(id))
			w.want(name+" at "+configured+", warm", home, atMost(2, 7), verify(id))
		}
	}
	home, private := w.home(), w.Publish(t, w.reader, acdp.Draft{Title: "Private"})
	w.want("private, cold", home, atMost(5, 6), verify(private))
	w.want("private, warm", home, atMost(2, 4), verify(private))
}

func TestAGateOfThree(t *testing.T) {
	w := newWorld(t)
	policy := trust.Policy{Threshold: 3, Type: "acme:approval", Artifacts: []anchor.Digest{artifact}}
	for _, name := range []string{"a", "b", "c"} {
		signer, draft := w.webSigner(name), approval("Fine")
		draft.Visibility, draft.Audience = acdp.Restricted, []string{w.reader.DID()}
		w.Publish(t, signer, draft)
		policy.Signers = append(policy.Signers, signer.DID())
	}
	home, gate := w.home(), func(c *client.Client) error { return c.Gate(t.Context(), policy).Err() }
	w.want("cold", home, atMost(5, 10), gate)
	w.want("warm", home, atMost(4, 8), gate)
}

func TestAChain(t *testing.T) {
	const depth = 8
	w := newWorld(t)
	var newest []acdp.ID
	for level := range depth + 1 {
		draft := approval("A step")
		draft.DerivedFrom = newest
		newest = []acdp.ID{w.Publish(t, w.webSigner(fmt.Sprint("s", level)), draft)}
	}
	w.want("trace", w.home(), atMost(depth+4, 2*depth+4), func(c *client.Client) error {
		return must(c.Trace(t.Context(), newest, client.TraceOptions{})).Decision().Err()
	})
}

func TestAThousandRecordsOfAsManySigners(t *testing.T) {
	const count = 1000
	w := newWorld(t)
	var requests []*acdp.Request
	for n := range count {
		requests = append(requests, must(approval(fmt.Sprint("Report ", n)).Sign(testregistry.NewSigner(t))))
	}
	var ids []acdp.ID
	publish := func(c *client.Client) error {
		ids = nil
		for published, err := range c.PublishAll(t.Context(), func(yield func(*acdp.Request, error) bool) {
			slices.Values(requests)(func(request *acdp.Request) bool { return yield(request, nil) })
		}) {
			if err != nil {
				return err
			}
			ids = append(ids, published.ID)
		}
		return nil
	}
	w.want("publish", w.home(), atMost(20, count+2), publish)
	w.want("publish again", w.home(), atMost(20, count+20), publish)

	wantAll := func(found int) error {
		if found != count {
			return fmt.Errorf("%d records stand", found)
		}
		return nil
	}
	reads := map[string]func(*client.Client) error{
		"verify": func(c *client.Client) error { return c.Decide(t.Context(), trust.SignedBy(), ids...).Err() },
		"search": func(c *client.Client) error {
			found := 0
			for result, err := range c.Search(t.Context(), client.Query{Words: "report"}) {
				if err == nil && result.Err() == nil {
					found++
				}
			}
			return wantAll(found)
		},
	}
	for name, read := range reads {
		w.want(name, w.home(), atMost(15, 40), read)
	}
	w.want("who", w.home(), atMost(15, 40), func(c *client.Client) error {
		return wantAll(len(c.Who(t.Context(), client.Question{Artifact: artifact}).Signers()))
	})
	elsewhere := w.home()
	elsewhere.Registry = w.routes["other.example"]
	w.want("verify with another registry configured", elsewhere, atMost(15, 40), reads["verify"])
	w.want("verify of the signed requests", w.home(), atMost(15, 40), func(c *client.Client) error {
		found := 0
		for result := range c.Decider().Results(t.Context(), func(yield func(trust.Listing) bool) {
			slices.Values(requests)(func(request *acdp.Request) bool { return yield(trust.Listing{Held: must(acdp.Parse(request.JSON()))}) })
		}) {
			if record, err := result.Record(); err == nil && record.ID() == ids[found] {
				found++
			}
		}
		return wantAll(found)
	})

	w.isPlain.Store(true)
	for name, read := range reads {
		w.want(name+" without Kedge's endpoints", w.home(), atMost(30, 2*count+40), read)
	}
}
