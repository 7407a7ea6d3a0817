package client_test

import (
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/client"
	"github.com/kedge-acdp/kedge/did"
	"github.com/kedge-acdp/kedge/internal/testing/testregistry"
)

type object = map[string]any

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// A lie answers a request in place of the honest registry, which it may call.
type lie func(w http.ResponseWriter, r *http.Request, honest http.Handler)

// A stage is a real registry behind a handler that counts requests and can lie,
// and a host for the DID document of one did:web producer.
type stage struct {
	*testregistry.Registry
	t       *testing.T
	didHost *httptest.Server

	mu       sync.Mutex
	lie      lie
	isPlain  bool
	requests []string
	document []byte
	notes    []string
}

const webProducer = "did:web:producer.example"

func newStage(t *testing.T, options testregistry.Options) *stage {
	s := &stage{t: t}
	s.didHost = httptest.NewServer(s.watch(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		s.mu.Lock()
		defer s.mu.Unlock()
		w.Header().Set("Content-Type", "application/did+json")
		_, _ = w.Write(s.document)
	})))
	t.Cleanup(s.didHost.Close)
	options.WrapHandler = s.watch
	options.Resolver = must(client.NewResolver(s.network()))
	s.Registry = testregistry.Start(t, options)
	return s
}

func (s *stage) watch(honest http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		s.requests = append(s.requests, r.Method+" "+r.URL.RequestURI())
		lie, handler, isPlain := s.lie, honest, s.isPlain
		s.mu.Unlock()
		if isPlain {
			handler = testregistry.Plain(honest)
		}
		if honest := handler; lie != nil {
			if handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { lie(w, r, honest) }); !isPlain {
				handler = testregistry.InBulk(handler)
			}
		}
		handler.ServeHTTP(w, r)
	})
}

// onBothPaths runs a test against Kedge's bulk reads, and against a registry without Kedge's endpoints.
func onBothPaths(t *testing.T, options testregistry.Options, test func(*testing.T, *stage)) {
	for name, isPlain := range map[string]bool{"bulk": false, "plain": true} {
		t.Run(name, func(t *testing.T) {
			s := newStage(t, options)
			s.bePlain(isPlain)
			test(t, s)
		})
	}
}

func (s *stage) bePlain(isPlain bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.isPlain = isPlain
}

// tell makes the registry lie from now on, in its bulk answers too, and forgets
// the requests so far.
func (s *stage) tell(lie lie) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lie, s.requests = lie, nil
}

// count returns how many requests since the last tell contain text.
func (s *stage) count(text string) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return strings.Count(strings.Join(s.requests, "\n"), text)
}

func (s *stage) noted(text string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return strings.Contains(strings.Join(s.notes, "\n"), text)
}

// webSigners returns two current keys of the did:web producer.
func (s *stage) webSigners() (first, second *did.Signer) {
	first = must(testregistry.NewSigner(s.t).As(webProducer, ""))
	second = must(testregistry.NewSigner(s.t).As(webProducer, ""))
	s.hostKeys(first.Method(), second.Method())
	return first, second
}

func (s *stage) hostKeys(methods ...did.Method) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.document = must(did.NewDocument(webProducer, methods...)).JSON()
}

func (s *stage) network() client.Network {
	return client.Network{Routes: map[string]string{"producer.example": s.didHost.URL}}
}

// client returns a client with nothing cached.
func (s *stage) client(config client.Config) *client.Client {
	routes := config.Network.Routes
	config.Registry, config.Network.Routes = s.URL, s.network().Routes
	maps.Copy(config.Network.Routes, s.Routes())
	maps.Copy(config.Network.Routes, routes)
	config.Notify = func(note string) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.notes = append(s.notes, note)
	}
	c := must(client.New(config))
	s.t.Cleanup(c.Close)
	return c
}

func (s *stage) anonymous() *client.Client { return s.client(client.Config{}) }

// publicRecord publishes a draft as public, with a title if it has none.
func (s *stage) publicRecord(signer *did.Signer, draft acdp.Draft) acdp.ID {
	if draft.Visibility = acdp.Public; draft.Title == "" {
		draft.Title = "A record"
	}
	return s.Publish(s.t, signer, draft)
}

// at lies only about paths with the given prefix.
func at(prefix string, there lie) lie {
	return func(w http.ResponseWriter, r *http.Request, honest http.Handler) {
		if strings.HasPrefix(r.URL.Path, prefix) {
			there(w, r, honest)
		} else {
			honest.ServeHTTP(w, r)
		}
	}
}

// editing changes the honest answer.
func editing(edit func(answer object)) lie {
	return func(w http.ResponseWriter, r *http.Request, honest http.Handler) {
		recorder := httptest.NewRecorder()
		honest.ServeHTTP(recorder, r)
		var answer object
		if err := json.Unmarshal(recorder.Body.Bytes(), &answer); err == nil && recorder.Code < 300 {
			edit(answer)
		}
		w.WriteHeader(recorder.Code)
		_ = json.NewEncoder(w).Encode(answer)
	}
}

func serving(body []byte) lie {
	return func(w http.ResponseWriter, _ *http.Request, _ http.Handler) { _, _ = w.Write(body) }
}

func refusing(code acdp.Code) lie {
	return func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		refusal := acdp.Errorf(code, "no")
		w.WriteHeader(refusal.HTTPStatus())
		_ = json.NewEncoder(w).Encode(refusal)
	}
}

func wantOutcome(t *testing.T, report *acdp.Report, stage acdp.Stage, want acdp.Outcome) {
	t.Helper()
	if got := report.Check(stage).Outcome; got != want {
		t.Errorf("%s is %s, want %s; all checks: %v", stage, got, want, report.Checks())
	}
	if _, err := report.Record(); (want == acdp.Failed || want == acdp.Undecided) && err == nil {
		t.Error("the report still gives a record")
	}
}
