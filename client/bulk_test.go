package client_test

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"runtime"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/client"
	"github.com/kedge-acdp/kedge/internal/format/bulk"
	"github.com/kedge-acdp/kedge/internal/testing/testregistry"
	"github.com/kedge-acdp/kedge/trust"
)

func TestABrokenBulkAnswerGivesNoYes(t *testing.T) {
	var edit atomic.Pointer[func([]byte) []byte]
	registry := testregistry.Start(t, testregistry.Options{WrapHandler: func(honest http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path != "/bulk/records" {
				honest.ServeHTTP(w, r)
				return
			}
			answer := httptest.NewRecorder()
			honest.ServeHTTP(answer, r)
			_, _ = w.Write((*edit.Load())(answer.Body.Bytes()))
		})
	}})
	signer, stolen := testregistry.NewSigner(t), testregistry.NewSigner(t)
	public := func(title string) acdp.Draft { return acdp.Draft{Title: title, Visibility: acdp.Public} }
	fine, original, copied := registry.Publish(t, signer, public("Fine")), registry.Publish(t, signer, public("Not")), registry.Publish(t, signer, public("Not"))
	revoked := registry.Publish(t, stolen, public("Stolen"))
	registry.Do(t, http.MethodPost, testregistry.Path(original)+"/retract", must(acdp.SignEvent(signer, original, acdp.Retraction, "", time.Now())))
	registry.Publish(t, registry.Operator, acdp.RevocationDraft(stolen.PublicKey().Fingerprint(), time.Now().Add(-time.Hour), stolen.DID(), ""))

	changing := func(change func(*bulk.Answer)) func([]byte) []byte {
		return func(text []byte) []byte {
			answer := must(bulk.ParseAnswer(text))
			change(answer)
			return must(answer.Lines())
		}
	}
	for name, c := range map[string]struct {
		edit func([]byte) []byte
		fine trust.Verdict
	}{
		"as it is":     {bytes.Clone, trust.Yes},
		"empty":        {func([]byte) []byte { return nil }, trust.Yes},
		"cut short":    {func(text []byte) []byte { return text[:len(text)-10] }, trust.Yes},
		"no progress":  {changing(func(a *bulk.Answer) { a.Served, a.Envelopes = nil, nil }), trust.Yes},
		"no look-ups":  {changing(func(a *bulk.Answer) { a.Copies, a.Revocations = nil, nil }), trust.Yes},
		"bad look-ups": {func(text []byte) []byte { return bytes.ReplaceAll(text, []byte(`":[{"body"`), []byte(`":[{"corpus"`)) }, trust.Yes},
		"swapped":      {changing(func(a *bulk.Answer) { slices.Reverse(a.Envelopes) }), trust.No},
	} {
		edit.Store(&c.edit)
		var got []trust.Verdict
		for result := range must(client.New(client.Config{Registry: registry.URL})).VerifyAll(t.Context(), slices.Values([]acdp.ID{fine, original, copied, revoked})) {
			got = append(got, trust.VerdictOf(result.Err()))
		}
		if want := []trust.Verdict{c.fine, trust.No, trust.No, trust.No}; !slices.Equal(got, want) {
			t.Errorf("%s: got %v, want %v", name, got, want)
		}
	}
}

func TestStrangersRecordsAreNotAllKept(t *testing.T) {
	onBothPaths(t, testregistry.Options{}, testLargeRecords)
}

func testLargeRecords(t *testing.T, s *stage) {
	const count, size = 60, 800_000
	signer := testregistry.NewSigner(t)
	for n := range count {
		draft := anchoring(artifact)
		draft.Title, draft.DataRefs = fmt.Sprint(n), slices.Repeat([]acdp.DataRef{{Embedded: make([]byte, size*3/4/10)}}, 10)
		s.publicRecord(signer, draft)
	}
	heap := func() int {
		var stats runtime.MemStats
		runtime.GC()
		runtime.GC() // empties the pools
		runtime.ReadMemStats(&stats)
		return int(stats.HeapAlloc)
	}
	c, before := s.anonymous(), heap()
	decision := c.Who(t.Context(), client.Question{Artifact: artifact, Signers: []string{signer.DID()}})
	if kept := heap() - before; kept > count*size/2 {
		t.Errorf("a decision on %d MB of records keeps %d MB", count*size>>20, kept>>20)
	}
	abridged := 0
	for _, result := range decision.Results() {
		if record := must(result.Record()); record.IsAbridged() && record.Agent() == signer.DID() && record.Title() != "" && record.IsCurrent() {
			abridged++
		}
	}
	if len(decision.Results()) != count || abridged == 0 || abridged == count {
		t.Errorf("%d results, of which %d are abridged", len(decision.Results()), abridged)
	}
	runtime.KeepAlive(c)
}

func TestADeadRegistryIsGivenUpOnOnce(t *testing.T) {
	ids := make([]acdp.ID, 3000)
	for i := range ids {
		ids[i] = acdp.ID(fmt.Sprintf("acdp://localhost/00000000-0000-4000-8000-%012d", i))
	}
	for name, death := range map[string]lie{
		"hung":   func(_ http.ResponseWriter, r *http.Request, _ http.Handler) { <-r.Context().Done() },
		"closed": func(http.ResponseWriter, *http.Request, http.Handler) { panic(http.ErrAbortHandler) },
		"behind a proxy": func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
			w.WriteHeader(http.StatusBadGateway)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newStage(t, testregistry.Options{})
			s.bePlain(true)
			id, c := s.publicRecord(testregistry.NewSigner(t), acdp.Draft{}), s.client(client.Config{Network: client.Network{Timeout: 5 * time.Second}})
			must(c.Get(t.Context(), id))
			s.tell(death)
			for result := range c.VerifyAll(t.Context(), slices.Values(ids)) {
				if trust.VerdictOf(result.Err()) != trust.Undecided {
					t.Fatalf("%s: %v", result.ID, result.Err())
				}
			}
			if requests := s.count("GET"); requests >= len(ids)/2 {
				t.Errorf("%d requests for %d records", requests, len(ids))
			}
			s.tell(nil)
			must(c.Get(t.Context(), id))
		})
	}
}

func TestPublishAllGoesOnAndStoresNothingTwice(t *testing.T) {
	s := newStage(t, testregistry.Options{})
	signer, c, errBad := testregistry.NewSigner(t), s.anonymous(), errors.New("a bad line")
	publishAll := func(upTo int) (ids []acdp.ID) {
		for published, err := range c.PublishAll(t.Context(), func(yield func(*acdp.Request, error) bool) {
			for n := 0; n < 200 && yield(acdp.Draft{Title: fmt.Sprint(n), Visibility: acdp.Public}.Sign(signer)); n++ {
				if n == 2 && !yield(nil, errBad) {
					return
				}
			}
		}) {
			if (len(ids) == 3) != errors.Is(err, errBad) || len(ids) != 3 && err != nil {
				t.Fatalf("result %d: %v", len(ids), err)
			}
			if ids = append(ids, ""); err == nil {
				ids[len(ids)-1] = published.ID
			}
			if len(ids) == upTo {
				break
			}
		}
		return ids
	}
	interrupted, whole := publishAll(20), publishAll(0)
	if size := must(c.Checkpoint(t.Context(), c.Authority())).Size(); size != 200 || !slices.Equal(interrupted, whole[:20]) {
		t.Errorf("the registry has %d records of 200, or other ids the second time", size)
	}
	if title := must(c.Get(t.Context(), whole[150])).Title(); title != "149" {
		t.Errorf("result 150 is the record %s", title)
	}
}
