package witness_test

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/client"
	"github.com/kedge-acdp/kedge/did"
	"github.com/kedge-acdp/kedge/internal/registry/store"
	"github.com/kedge-acdp/kedge/internal/testing/deadport"
	"github.com/kedge-acdp/kedge/internal/testing/testregistry"
	"github.com/kedge-acdp/kedge/internal/witness"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// A post is a witness on loopback.
type post struct {
	*witness.Witness
	config   witness.Config
	server   *httptest.Server
	requests atomic.Int64
}

func openPost(t *testing.T, config witness.Config) *post {
	if config.Folder == "" {
		config.Folder = t.TempDir()
	}
	if config.Signer == nil {
		config.Signer = testregistry.NewSigner(t)
	}
	p := &post{Witness: must(witness.Open(config)), config: config}
	handler := must(p.Handler())
	p.server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		p.requests.Add(1)
		handler.ServeHTTP(w, r)
	}))
	t.Cleanup(p.stop)
	return p
}

func (p *post) stop() {
	p.server.Close()
	deadport.Keep(p.server.URL)
	_ = p.Close()
}

func (p *post) get(path string) canon.Value {
	response := httptest.NewRecorder()
	p.server.Config.Handler.ServeHTTP(response, httptest.NewRequest(http.MethodGet, path, nil))
	return must(canon.Parse(response.Body.Bytes()))
}

func (p *post) cosigned() int64 {
	size, _ := p.get("/log/witness").Get("witness_signatures").Index(0).Get("witnessed_checkpoint").Get("tree_size").Int()
	return size
}

func (p *post) named() client.Witness {
	return client.Witness{DID: p.config.Signer.DID(), URL: p.server.URL}
}

func (p *post) observe(t *testing.T, registry *testregistry.Registry) {
	t.Helper()
	if err := p.Observe(t.Context(), clientOf(registry)); err != nil {
		t.Fatal(err)
	}
}

func clientOf(registry *testregistry.Registry) *client.Client {
	return must(client.New(client.Config{Registry: registry.URL}))
}

func publish(t *testing.T, registry *testregistry.Registry) acdp.ID {
	return registry.Publish(t, testregistry.NewSigner(t), acdp.Draft{Title: "A record", Visibility: acdp.Public})
}

// twins returns two registries of one key and log, which share their first record.
func twins(t *testing.T) (original, restored *testregistry.Registry, shared acdp.ID) {
	original = testregistry.Start(t, testregistry.Options{})
	shared = publish(t, original)
	original.Close()
	copied := original.Options
	copied.At = store.Location{Dir: t.TempDir()}
	if err := os.CopyFS(copied.At.Dir, os.DirFS(original.Options.At.Dir)); err != nil {
		t.Fatal(err)
	}
	return testregistry.Start(t, original.Options), testregistry.Start(t, copied), shared
}

func wantWitnesses(t *testing.T, registry *testregistry.Registry, id acdp.ID, want acdp.Outcome, needed int, witnesses ...client.Witness) {
	t.Helper()
	c := clientOf(registry)
	report := c.Verify(t.Context(), id)
	must(c.NewQuorum(witnesses, needed)).Check(t.Context(), report)
	if got := report.Check(client.StageWitnesses); got.Outcome != want {
		t.Errorf("the witnesses say %s (%s), want %s", got.Outcome, got.Detail, want)
	}
}

func TestRefusesARestoredRegistryAcrossRestarts(t *testing.T) {
	original, restored, _ := twins(t)
	publish(t, original)
	p := openPost(t, witness.Config{})
	p.observe(t, original)

	// The restored log is first shorter, then as long, and then longer.
	for range 3 {
		p.stop()
		p = openPost(t, p.config)
		fork, ok := errors.AsType[*client.Fork](p.Observe(t.Context(), clientOf(restored)))
		if !ok || p.cosigned() != 2 {
			t.Fatalf("got %v, and a cosignature of %d leaves", fork, p.cosigned())
		}
		evidence := must(canon.Parse(must(os.ReadFile(fork.Path))))
		if !evidence.Get("remembered").Get("signature").Exists() || !evidence.Get("served").Get("signature").Exists() {
			t.Errorf("the evidence is %s", evidence.Raw())
		}
		publish(t, restored)
	}

	publish(t, original)
	p.observe(t, original)
	p.stop()
	if p = openPost(t, p.config); p.cosigned() != 3 || p.get("/log/witness").Get("kedge_forks").Len() != 1 {
		t.Errorf("the true history must go on, and the evidence stay: %s", p.get("/log/witness").Raw())
	}
}

func TestCosignsNothingThatItCannotSave(t *testing.T) {
	registry := testregistry.Start(t, testregistry.Options{})
	publish(t, registry)
	p := openPost(t, witness.Config{})
	obstacle := filepath.Join(p.config.Folder, "heads")
	must(0, os.WriteFile(obstacle, nil, 0o600))
	if err := p.Observe(t.Context(), clientOf(registry)); err == nil || p.cosigned() != 0 {
		t.Fatalf("got %v, and a cosignature of %d leaves", err, p.cosigned())
	}
	must(0, os.Remove(obstacle))
	if p.observe(t, registry); p.cosigned() != 1 {
		t.Fatal("the witness did not recover")
	}

	if _, err := witness.Open(p.config); err == nil || !strings.Contains(err.Error(), "another witness") {
		t.Errorf("a second witness on the folder got %v", err)
	}
	p.stop()
	must(0, os.Truncate(must(filepath.Glob(filepath.Join(obstacle, "*", "*.json")))[0], 10))
	if _, err := witness.Open(p.config); err == nil || !strings.Contains(err.Error(), "damaged") {
		t.Errorf("a witness without its head got %v", err)
	}
}

func TestQuorum(t *testing.T) {
	original, restored, first := twins(t)
	early, late, misled, gone := openPost(t, witness.Config{}), openPost(t, witness.Config{}), openPost(t, witness.Config{}), openPost(t, witness.Config{})
	early.observe(t, original)
	second := publish(t, original)
	late.observe(t, original)
	publish(t, original)
	publish(t, restored)
	misled.observe(t, restored)
	gone.stop()

	wantWitnesses(t, original, first, acdp.Passed, 2, early.named(), late.named())
	wantWitnesses(t, original, second, acdp.Undecided, 2, early.named(), late.named())
	wantWitnesses(t, original, second, acdp.Passed, 1, gone.named(), late.named())
	wantWitnesses(t, original, second, acdp.Undecided, 2, gone.named(), late.named())
	wantWitnesses(t, original, first, acdp.Failed, 1, late.named(), misled.named())
	wantWitnesses(t, original, first, acdp.Undecided, 1, client.Witness{DID: gone.named().DID, URL: late.server.URL})
	if _, err := clientOf(original).NewQuorum([]client.Witness{late.named(), late.named()}, 2); err == nil {
		t.Error("one witness can count twice")
	}
}

func TestQuorumAsksOnceForManyRecords(t *testing.T) {
	var proofs atomic.Int64
	registry := testregistry.Start(t, testregistry.Options{WrapHandler: func(honest http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Query().Has("first") {
				proofs.Add(1)
			}
			honest.ServeHTTP(w, r)
		})
	}})
	ids := make([]acdp.ID, 1000)
	for i := range ids {
		ids[i] = publish(t, registry)
	}
	p := openPost(t, witness.Config{})
	p.observe(t, registry)
	publish(t, registry)

	clock := testregistry.NewClock(time.Now())
	c := must(client.New(client.Config{Registry: registry.URL, Now: clock.Now}))
	quorum := must(c.NewQuorum([]client.Witness{p.named()}, 1))
	for _, id := range ids {
		report := c.Verify(t.Context(), id)
		if quorum.Check(t.Context(), report); report.Err() != nil {
			t.Fatal(report.Err())
		}
	}
	if p.requests.Load() != 1 || proofs.Load() != 1 {
		t.Errorf("%d requests to the witness, and %d for consistency proofs", p.requests.Load(), proofs.Load())
	}
}

func TestHostedWitness(t *testing.T) {
	registry := testregistry.Start(t, testregistry.Options{})
	id := publish(t, registry)
	signer := must(testregistry.NewSigner(t).As(did.Web("witness.example"), ""))
	p := openPost(t, witness.Config{Signer: signer})
	p.observe(t, registry)

	c := must(client.New(client.Config{Registry: registry.URL, Network: client.Network{Routes: map[string]string{"witness.example": p.server.URL}}}))
	report := c.Verify(t.Context(), id)
	if must(c.NewQuorum([]client.Witness{{DID: signer.DID()}}, 1)).Check(t.Context(), report); report.Err() != nil {
		t.Error(report.Err())
	}
	if covered := p.get("/.well-known/acdp-witness.json").Get("covered_logs").Index(0).Text(); covered != registry.LogID() {
		t.Errorf("it covers %q", covered)
	}
	for path, want := range map[string]acdp.Code{"/log/witness?log_id=1": acdp.SchemaViolation, "/contexts": acdp.NotFound} {
		if got := p.get(path).Get("error").Get("code").Text(); got != string(want) {
			t.Errorf("%s answers %q, want %s", path, got, want)
		}
	}
}
