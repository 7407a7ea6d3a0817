package client_test

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/client"
	"github.com/kedge-acdp/kedge/internal/parallel"
	"github.com/kedge-acdp/kedge/internal/registry/store"
	"github.com/kedge-acdp/kedge/internal/testing/testregistry"
	"github.com/kedge-acdp/kedge/trust"
)

func TestALyingRegistry(t *testing.T) { onBothPaths(t, testregistry.Options{}, testALyingRegistry) }

func testALyingRegistry(t *testing.T, s *stage) {
	producer, c := testregistry.NewSigner(t), s.anonymous()
	id, other := s.publicRecord(producer, acdp.Draft{}), s.publicRecord(producer, acdp.Draft{Title: "Another"})
	must(c.Retract(t.Context(), producer, id, ""))
	must(c.Republish(t.Context(), producer, id, ""))
	const record = "/contexts/acdp"
	inState := func(edit func(state object)) lie {
		return at("/contexts/"+string(id), editing(func(e object) { edit(e["registry_state"].(object)) }))
	}
	keepEvents := func(from, to int) func(object) {
		return func(state object) {
			state["lifecycle_events"] = state["lifecycle_events"].([]any)[from:to]
			state["event_receipts"] = state["event_receipts"].([]any)[from:to]
		}
	}

	for name, c := range map[string]struct {
		lie   lie
		stage acdp.Stage
		want  acdp.Outcome
	}{
		"no lie":         {nil, trust.StageHistory, acdp.Passed},
		"another record": {at(record, serving(s.Read(t, "", testregistry.Path(other)).Body)), acdp.StageSchema, acdp.Failed},
		"a bare body":    {at(record, serving(s.Read(t, "", testregistry.Path(id)+"/body").Body)), acdp.StageSchema, acdp.Failed},
		"no receipt":     {at(record, editing(func(e object) { delete(e, "registry_receipt") })), acdp.StageReceipt, acdp.Failed},
		"another proof": {
			at("/log/proof", serving(s.Read(t, "", "/log/proof?ctx_id="+url.QueryEscape(string(other))).Body)), acdp.StageLog, acdp.Failed,
		},
		"a refusal that sounds like a verdict": {at(record, refusing(acdp.InvalidSignature)), trust.StageRetrieval, acdp.Undecided},
		"no proof":                             {at("/log/proof", refusing(acdp.NotFound)), acdp.StageLog, acdp.Failed},
		"a log that is down":                   {at("/log/proof", refusing(acdp.InternalError)), acdp.StageLog, acdp.Undecided},
		"a hidden retraction":                  {inState(keepEvents(1, 2)), acdp.StageEvents, acdp.Failed},
		"active after the first":               {inState(keepEvents(0, 1)), acdp.StageStatus, acdp.Failed},
		"no event receipts":                    {inState(func(state object) { delete(state, "event_receipts") }), acdp.StageEvents, acdp.Failed},
		"no search":                            {at("/contexts/search", refusing(acdp.NotImplemented)), acdp.StageRevocation, acdp.Undecided},
		"a malformed search":                   {at("/contexts/search", serving([]byte(`{"results":[]}`))), acdp.StageRevocation, acdp.Undecided},
		"a search without end":                 {at("/contexts/search", serving([]byte(`{"matches":[],"next_cursor":""}`))), acdp.StageRevocation, acdp.Undecided},
		"another name": {
			at("/.well-known/acdp.json", editing(func(c object) { c["registry_did"] = "did:web:other.example" })), trust.StageRetrieval, acdp.Undecided,
		},
	} {
		t.Run(name, func(t *testing.T) {
			s.tell(c.lie)
			wantOutcome(t, s.anonymous().Verify(t.Context(), id), c.stage, c.want)
			wantOutcome(t, s.anonymous().Decide(t.Context(), trust.SignedBy(), other, id).Results()[1].Report, c.stage, c.want)
		})
	}
}

func TestASavedRecordIsHeldAgainstTheRegistry(t *testing.T) {
	onBothPaths(t, testregistry.Options{}, testASavedRecordIsHeldAgainstTheRegistry)
}

func testASavedRecordIsHeldAgainstTheRegistry(t *testing.T, s *stage) {
	producer, c := testregistry.NewSigner(t), s.anonymous()
	id := s.publicRecord(producer, acdp.Draft{})
	before := must(c.Get(t.Context(), id)).JSON()
	wantOutcome(t, c.VerifyDocument(t.Context(), must(acdp.Parse(before))), acdp.StageLog, acdp.Passed)

	after := must(c.Retract(t.Context(), producer, id, "")).JSON()
	if err := c.VerifyDocument(t.Context(), must(acdp.Parse(before))).Err(); !errors.Is(err, acdp.ErrRetracted) {
		t.Errorf("a file from before the retraction: %v", err)
	}
	s.tell(at("/contexts/acdp", serving(before)))
	if err := c.VerifyDocument(t.Context(), must(acdp.Parse(after))).Err(); acdp.CodeOf(err) != acdp.SchemaViolation {
		t.Errorf("a registry that hides the retraction: %v", err)
	}
}

func TestAnOldHead(t *testing.T) {
	clock := testregistry.NewClock(time.Now())
	s := newStage(t, testregistry.Options{Now: clock.Now})
	producer, c := testregistry.NewSigner(t), s.client(client.Config{Now: clock.Now})
	first := must(c.Get(t.Context(), s.publicRecord(producer, acdp.Draft{})))
	current := func() *acdp.Report { return c.Current(t.Context(), c.Authority(), first.Lineage()) }
	path := "/lineages/" + url.QueryEscape(string(first.Lineage())) + "/current"
	old := s.Read(t, "", path)
	second := s.publicRecord(producer, acdp.Draft{Supersedes: first})
	if got := must(current().Record()).ID(); got != second {
		t.Errorf("the head is %s", got)
	}

	s.tell(at("/lineages", editing(func(e object) {
		e["body"], e["registry_receipt"] = old.JSON.Get("body"), old.JSON.Get("registry_receipt")
	})))
	wantOutcome(t, current(), acdp.StageHead, acdp.Failed)
	s.tell(at("/lineages", editing(func(e object) { delete(e, "lineage_head_receipt") })))
	wantOutcome(t, current(), acdp.StageHead, acdp.Failed)
	s.tell(at("/lineages", serving(old.Body)))
	clock.Advance(6 * time.Minute)
	wantOutcome(t, current(), acdp.StageHead, acdp.Undecided)
}

func TestRevocationIsFoundAndNeverForgotten(t *testing.T) {
	clock := testregistry.NewClock(time.Now().Add(-time.Hour))
	onBothPaths(t, testregistry.Options{Now: clock.Now}, func(t *testing.T, s *stage) { testRevocation(t, s, clock) })
}

func testRevocation(t *testing.T, s *stage, clock *testregistry.Clock) {
	stolen, spare := s.webSigners()
	c := s.client(client.Config{Now: clock.Now})
	before := s.publicRecord(stolen, acdp.Draft{Title: "Before"})
	clock.Advance(time.Minute)
	after := s.publicRecord(stolen, acdp.Draft{Title: "After"})
	wantStanding := func(id acdp.ID, want acdp.KeyStanding) {
		t.Helper()
		if got, _ := c.Verify(t.Context(), id).Revocation(); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	wantStanding(after, acdp.KeyNotRevoked)

	revocation := s.Publish(t, spare, acdp.RevocationDraft(stolen.PublicKey().Fingerprint(), clock.Now(), "", ""))
	must(c.Retract(t.Context(), spare, revocation, ""))
	clock.Advance(6 * time.Minute)
	wantStanding(before, acdp.KeyPreCompromise)
	wantStanding(after, acdp.KeyRevoked)

	s.tell(at("/contexts/search", serving([]byte(`{"matches":[]}`))))
	clock.Advance(6 * time.Minute)
	wantStanding(after, acdp.KeyRevoked)

	// It is listed, and not served.
	s.tell(func(w http.ResponseWriter, r *http.Request, honest http.Handler) {
		at("/lineages", refusing(acdp.NotFound))(w, r, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			at("/contexts/"+string(revocation), refusing(acdp.NotFound))(w, r, honest)
		}))
	})
	c = s.client(client.Config{Now: clock.Now})
	wantStanding(after, acdp.KeyUnknown)
}

func TestARestoredRegistryIsAFork(t *testing.T) {
	s := newStage(t, testregistry.Options{})
	producer, memory := testregistry.NewSigner(t), client.Config{LogFolder: t.TempDir()}
	id := s.publicRecord(producer, acdp.Draft{})
	s.Close()
	backup := s.Options
	backup.At = store.Location{Dir: t.TempDir()}
	if err := os.CopyFS(backup.At.Dir, os.DirFS(s.Options.At.Dir)); err != nil {
		t.Fatal(err)
	}
	s = newStage(t, s.Options)
	s.publicRecord(producer, acdp.Draft{Title: "Lost"})
	must(s.client(memory).Get(t.Context(), id))

	// The restored log is shorter than the one seen, then as long, then longer.
	s = newStage(t, backup)
	for size := int64(1); size <= 3; size++ {
		_, err := s.client(memory).Get(t.Context(), id)
		fork, ok := errors.AsType[*client.Fork](err)
		if !ok || acdp.OutcomeOf(err) != acdp.Failed {
			t.Fatalf("at size %d: %v", size, err)
		}
		evidence := must(canon.Parse(must(os.ReadFile(fork.Path))))
		verifier := acdp.Verifier{Resolver: must(client.NewResolver(client.Network{Routes: s.Routes()}))}
		for name, want := range map[string]int64{"remembered": 2, "served": size} {
			if got := must(verifier.VerifyCheckpoint(t.Context(), evidence.Get(name).Raw(), s.Authority())).Size(); got != want {
				t.Errorf("the %s checkpoint has size %d, want %d", name, got, want)
			}
		}
		s.publicRecord(producer, acdp.Draft{Title: fmt.Sprint("Instead ", size)})
	}

	s = newStage(t, testregistry.Options{})
	if must(s.client(memory).Get(t.Context(), s.publicRecord(producer, acdp.Draft{}))); !s.noted("changed its log id") {
		t.Error("a new log was not reported")
	}
}

func TestManyRecordsShareTheirLookUps(t *testing.T) {
	s := newStage(t, testregistry.Options{})
	producer, _ := s.webSigners()
	numbers := make([]int, 1000)
	for n := range numbers {
		numbers[n] = n
	}
	ids := slices.Collect(parallel.Map(slices.Values(numbers), 32, func(n int) acdp.ID {
		return s.publicRecord(producer, acdp.Draft{Title: fmt.Sprint(n)})
	}))
	s.tell(nil)
	c := s.client(client.Config{LogFolder: t.TempDir()})
	for i, id := range ids {
		must(c.Get(t.Context(), id))
		if i%10 == 0 { // the log grows meanwhile
			s.publicRecord(producer, acdp.Draft{Title: fmt.Sprint("later ", i)})
		}
	}
	for request, most := range map[string]int{"did.json": 2, "acdp.json": 1, "/log/checkpoint": 0, "first=": 1, "/contexts/search": 16} {
		if got := s.count(request); got > most {
			t.Errorf("%d requests for %s, want at most %d", got, request, most)
		}
	}
}

func TestCheckData(t *testing.T) {
	s := newStage(t, testregistry.Options{})
	host := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/data" {
			http.NotFound(w, r)
		}
		fmt.Fprint(w, "the data")
	}))
	defer host.Close()
	hash := acdp.FormatHash(sha256.Sum256([]byte("the data")))
	c := s.client(client.Config{Network: client.Network{
		Routes: map[string]string{"data.example": host.URL},
		LookupIP: func(context.Context, string) ([]netip.Addr, error) {
			return []netip.Addr{netip.MustParseAddr("10.0.0.1")}, nil
		},
		Dial: func(ctx context.Context, network, address string) (net.Conn, error) {
			if !netip.MustParseAddrPort(address).Addr().IsLoopback() {
				t.Errorf("the guard let %s through", address)
				return nil, errors.New("not dialled")
			}
			return new(net.Dialer).DialContext(ctx, network, address)
		},
	}})
	for _, test := range []struct {
		ref  acdp.DataRef
		want acdp.Outcome
	}{
		{acdp.DataRef{Location: "https://data.example/data", Hash: hash}, acdp.Passed},
		{acdp.DataRef{Embedded: []byte("the data"), Hash: hash}, acdp.Passed},
		{acdp.DataRef{Location: "https://data.example/data", Hash: artifact.Hash}, acdp.Failed},
		{acdp.DataRef{Location: "https://data.example/data"}, acdp.Unchecked},
		{acdp.DataRef{Location: "https://data.example/gone", Hash: hash}, acdp.Undecided},
		{acdp.DataRef{Location: "https://intranet.example/data", Hash: hash}, acdp.Undecided},
		{acdp.DataRef{Location: "file:///etc/hostname", Hash: hash}, acdp.Undecided},
	} {
		report := c.Verify(t.Context(), s.publicRecord(testregistry.NewSigner(t), acdp.Draft{DataRefs: []acdp.DataRef{test.ref}}))
		c.CheckData(t.Context(), report)
		wantOutcome(t, report, client.StageData, test.want)
		wantOutcome(t, report, acdp.StageSignature, acdp.Passed)
	}
}
