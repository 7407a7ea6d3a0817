package client_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/anchor"
	"github.com/kedge-acdp/kedge/client"
	"github.com/kedge-acdp/kedge/did"
	"github.com/kedge-acdp/kedge/internal/testing/testregistry"
)

func newRequest(t *testing.T, draft acdp.Draft) *acdp.Request {
	draft.Title, draft.Visibility = "A record", acdp.Public
	return must(draft.Sign(testregistry.NewSigner(t)))
}

// losingFirstAnswer lets the registry act, and then cuts the connection.
func losingFirstAnswer() lie {
	var lost atomic.Bool
	return func(w http.ResponseWriter, r *http.Request, honest http.Handler) {
		if r.Method != http.MethodPost || lost.Swap(true) {
			honest.ServeHTTP(w, r)
			return
		}
		honest.ServeHTTP(httptest.NewRecorder(), r)
		w.WriteHeader(http.StatusBadGateway)
	}
}

func TestALostAnswerMakesNoDuplicate(t *testing.T) {
	s := newStage(t, testregistry.Options{})
	c, signer := s.anonymous(), testregistry.NewSigner(t)
	s.tell(losingFirstAnswer())
	published := must(c.Publish(t.Context(), must(acdp.Draft{Title: "t", Visibility: acdp.Public}.Sign(signer))))
	if size := must(c.Checkpoint(t.Context(), c.Authority())).Size(); size != 1 || !published.Replayed || published.Receipt == nil {
		t.Errorf("the log has %d leaves after %+v", size, published)
	}

	s.tell(losingFirstAnswer())
	if record := must(c.Retract(t.Context(), signer, published.ID, "")); len(record.Events()) != 1 {
		t.Errorf("events: %+v", record.Events())
	}
}

func TestTheSameContentUnderANewKeyGivesTheEarlierRecord(t *testing.T) {
	s := newStage(t, testregistry.Options{})
	first, second := s.webSigners()
	c, draft := s.anonymous(), acdp.Draft{Title: "t", Visibility: acdp.Public}
	earlier := must(c.Publish(t.Context(), must(draft.Sign(first))))
	if again := must(c.Publish(t.Context(), must(draft.Sign(second)))); again.ID != earlier.ID || !again.Replayed {
		t.Errorf("got %+v after %+v", again, earlier)
	}
}

func TestAnOlderRegistryGetsNoAnchorsAndNoRepeats(t *testing.T) {
	s := newStage(t, testregistry.Options{})
	older := at("/.well-known/acdp.json", editing(func(capabilities object) {
		capabilities["acdp_version"], capabilities["supports_idempotency_key"] = "0.2.0", false
	}))
	s.tell(older)
	c := s.anonymous()
	_, err := c.Publish(t.Context(), newRequest(t, anchoring(artifact)))
	if acdp.CodeOf(err) != acdp.SchemaViolation || s.count("POST") != 0 {
		t.Errorf("anchors: %v, after %d requests", err, s.count("POST"))
	}
	s.tell(losingFirstAnswer())
	if _, err := c.Publish(t.Context(), newRequest(t, acdp.Draft{})); err == nil || s.count("POST") != 1 {
		t.Errorf("a lost answer: %v, after %d requests", err, s.count("POST"))
	}
}

func TestABadReceiptStillTellsTheID(t *testing.T) {
	s := newStage(t, testregistry.Options{})
	for name, edit := range map[string]func(object){
		"missing":   func(answer object) { delete(answer, "registry_receipt") },
		"backdated": func(answer object) { answer["created_at"] = "2020-01-01T00:00:00.000Z" },
	} {
		s.tell(at("/contexts", editing(edit)))
		published, err := s.anonymous().Publish(t.Context(), newRequest(t, acdp.Draft{}))
		if acdp.CodeOf(err) != acdp.InvalidReceipt || !strings.Contains(err.Error(), string(published.ID)) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestRetryAfterIsWaitedOutWithinReason(t *testing.T) {
	s := newStage(t, testregistry.Options{})
	for seconds, wantRequests := range map[string]int{"1": 2, "3600": 1} {
		var told atomic.Bool
		s.tell(at("/contexts", func(w http.ResponseWriter, r *http.Request, honest http.Handler) {
			if told.Swap(true) {
				honest.ServeHTTP(w, r)
				return
			}
			w.Header().Set("Retry-After", seconds)
			refusing(acdp.RateLimited)(w, r, honest)
		}))
		_, err := s.anonymous().Publish(t.Context(), newRequest(t, acdp.Draft{}))
		if got := s.count("POST"); got != wantRequests || (err == nil) != (wantRequests == 2) {
			t.Errorf("Retry-After %s: %v, after %d requests", seconds, err, got)
		}
	}
}

func TestARefusalIsStillNamedWhenItsRepeatIsCutShort(t *testing.T) {
	s := newStage(t, testregistry.Options{})
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var told atomic.Bool
	s.tell(at("/contexts", func(w http.ResponseWriter, r *http.Request, honest http.Handler) {
		if !told.Swap(true) {
			refusing(acdp.RateLimited)(w, r, honest)
			return
		}
		_, _ = io.Copy(io.Discard, r.Body) // only then does a server see its client leave
		cancel()
		<-r.Context().Done()
	}))
	_, err := s.anonymous().Publish(ctx, newRequest(t, acdp.Draft{}))
	if !errors.Is(err, context.Canceled) || acdp.CodeOf(err) != acdp.RateLimited {
		t.Errorf("got %v", err)
	}
}

func TestLoginHappensOnlyWhenItMust(t *testing.T) {
	clock := testregistry.NewClock(time.Now().Add(-24 * time.Hour))
	s := newStage(t, testregistry.Options{Now: clock.Now})
	producer, logins := testregistry.NewSigner(t), 0
	public, private := s.publicRecord(producer, acdp.Draft{}), s.Publish(t, producer, acdp.Draft{Title: "t"})
	c := s.client(client.Config{Login: func() (*did.Signer, error) { logins++; return producer, nil }})

	if must(c.Get(t.Context(), public)); logins != 0 {
		t.Error("a public record asked for a key")
	}
	must(c.Get(t.Context(), private))
	clock.Advance(2 * time.Hour) // the token expires
	if must(c.Get(t.Context(), private)); logins != 1 || s.count("/auth/token") != 2 {
		t.Errorf("asked for the key %d times and for %d tokens", logins, s.count("/auth/token"))
	}

	if _, err := s.anonymous().Get(t.Context(), private); !errors.Is(err, client.ErrAnonymous) || acdp.CodeOf(err) != acdp.NotFound {
		t.Errorf("anonymous: %v", err)
	}
	stranger := s.client(client.Config{Login: client.As(testregistry.NewSigner(t))})
	if _, err := stranger.Get(t.Context(), private); errors.Is(err, client.ErrAnonymous) || acdp.CodeOf(err) != acdp.NotFound {
		t.Errorf("a stranger: %v", err)
	}
}

func TestLoginSignsNothingThatTheRegistryChose(t *testing.T) {
	s := newStage(t, testregistry.Options{})
	for member, c := range map[string]struct {
		value    string
		succeeds bool
	}{
		"signing_input":      {artifact.Hash, true},
		"registry_authority": {"other.example", false},
		"nonce":              {"n:did:key:z:other.example:1", false},
	} {
		s.tell(at("/auth/challenge", editing(func(offer object) { offer[member] = c.value })))
		err := s.client(client.Config{Login: client.As(testregistry.NewSigner(t))}).LogIn(t.Context(), s.Authority())
		if (err == nil) != c.succeeds || (s.count("/auth/token") == 1) != c.succeeds {
			t.Errorf("another %s: %v", member, err)
		}
	}
}

func TestATokenGoesOnlyToItsRegistry(t *testing.T) {
	home, other := newStage(t, testregistry.Options{}), newStage(t, testregistry.Options{Authority: "other.example"})
	reader := testregistry.NewSigner(t)
	id := other.publicRecord(reader, acdp.Draft{})
	other.tell(func(w http.ResponseWriter, r *http.Request, honest http.Handler) {
		if r.Header.Get("Authorization") != "" {
			t.Errorf("%s came with a token", r.URL)
		}
		honest.ServeHTTP(w, r)
	})
	c := home.client(client.Config{Login: client.As(reader), Network: client.Network{Routes: other.Routes()}})
	if err := c.LogIn(t.Context(), c.Authority()); err != nil {
		t.Fatal(err)
	}
	must(c.Get(t.Context(), id))
}

var artifact = anchor.NewDigest("kedge.file", [32]byte{1})

func anchoring(digest anchor.Digest) acdp.Draft {
	return acdp.Draft{Type: "acme:approval", Anchors: []acdp.Anchor{{Scheme: digest.Scheme, Hash: digest.Hash}}}
}
