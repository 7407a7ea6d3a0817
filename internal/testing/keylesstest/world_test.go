package keylesstest

import (
	"cmp"
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/client"
	"github.com/kedge-acdp/kedge/did"
	"github.com/kedge-acdp/kedge/internal/registry"
	"github.com/kedge-acdp/kedge/internal/registry/workload"
	"github.com/kedge-acdp/kedge/internal/safehttp"
	"github.com/kedge-acdp/kedge/internal/testing/oidctest"
	"github.com/kedge-acdp/kedge/internal/testing/testregistry"
	"github.com/kedge-acdp/kedge/trust"
)

// The subjects that the controller lists. Only admin is org-wide.
const (
	build, deploy, admin = "repo:acme/app:ref:main", "repo:acme/deploy:ref:main", "repo:acme/admin:ref:main"
	service              = "spiffe://prod.test/publisher"
)

// A world is a registry, an issuer, and the host of a controller's document.
type world struct {
	*testing.T
	*testregistry.Registry
	clock  *testregistry.Clock
	issuer *oidctest.Issuer
	owner  *did.Signer
	memory trust.Memory

	documentURL string
	document    atomic.Pointer[did.Document] // nil while its host is down
	failing     atomic.Value                 // a part of the paths that the registry fails
}

func newWorld(t *testing.T, options testregistry.Options) *world {
	w := &world{T: t, clock: testregistry.NewClock(time.Now().Truncate(time.Second)), owner: must(newSigner().As(Controller, ""))}
	w.issuer = oidctest.Start(t.Cleanup, w.clock.Now)
	document := must(did.NewDocument(Controller, w.owner.Method()))
	for _, subject := range []string{build, deploy, admin, service} {
		document = must(document.Allow(did.Grant{Workload: w.workload(subject), OrgWide: subject == admin}))
	}
	w.document.Store(document)
	host := httptest.NewServer(http.HandlerFunc(func(to http.ResponseWriter, r *http.Request) {
		if document, err := w.Resolve(r.Context(), Controller); err != nil {
			to.WriteHeader(http.StatusServiceUnavailable)
		} else {
			to.Header().Set("Content-Type", "application/json")
			_, _ = to.Write(document.JSON())
		}
	}))
	t.Cleanup(host.Close)
	w.documentURL = host.URL

	options.Authority, options.Now, options.Resolver, options.Issuers = Authority, w.clock.Now, w, w.issuers(safehttp.Config{})
	options.WrapHandler = func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(to http.ResponseWriter, r *http.Request) {
			if part, _ := w.failing.Load().(string); part != "" && strings.Contains(r.URL.Path, part) {
				to.WriteHeader(http.StatusNotFound)
			} else {
				next.ServeHTTP(to, r)
			}
		})
	}
	w.Registry = testregistry.Start(t, options)
	return w
}

func (w *world) issuers(network safehttp.Config) *workload.Issuers {
	network.Routes = w.issuer.Routes
	return must(workload.New(workload.Config{OIDC: []string{w.issuer.URL}, SPIFFE: map[string]string{"prod.test": w.issuer.URL}}, network))
}

// restart starts the registry anew, with changed options.
func (w *world) restart(change func(*testregistry.Options)) {
	w.Close()
	options := w.Options
	change(&options)
	w.Registry = testregistry.Start(w.T, options)
}

func (w *world) Resolve(ctx context.Context, id string) (*did.Document, error) {
	return did.Documents{Controller: w.document.Load()}.Resolve(ctx, id)
}

func (w *world) Refresh(ctx context.Context, id string) (*did.Document, error) {
	return w.Resolve(ctx, id)
}

func (w *world) workload(subject string) did.Workload { return did.WorkloadOf(w.issuer.URL, subject) }

func (w *world) client(keyAttesters ...string) *client.Client {
	routes := map[string]string{Authority: w.URL, "ci.test": w.documentURL}
	c := must(client.New(client.Config{Registry: w.URL, Network: client.Network{Routes: routes}, KeyAttesters: keyAttesters, Memory: w.memory, Now: w.clock.Now}))
	w.Cleanup(c.Close)
	return c
}

func (w *world) tokens(subject string) client.TokenSource {
	return func(_ context.Context, audience string) (string, error) {
		return w.issuer.Token(subject, audience, nil), nil
	}
}

func (w *world) keyless(subject string) *did.Signer {
	return must(w.client().Keyless(w.Context(), Controller, w.tokens(subject)))
}

func (w *world) request(subject string, claims object) acdp.KeyRequest {
	return acdp.KeyRequest{Controller: Controller, Workload: w.workload(subject), Token: w.issuer.Token(subject, Attester, claims)}
}

func (w *world) post(path string, body []byte) testregistry.Response {
	return w.Do(w.T, http.MethodPost, path, body)
}

func (w *world) ask(request acdp.KeyRequest) testregistry.Response {
	return w.post("/key-attestations", must(request.Sign(newSigner(), Authority)))
}

func (w *world) send(signer *did.Signer, draft acdp.Draft) testregistry.Response {
	return w.post("/contexts", must(draft.Sign(signer)).JSON())
}

func (w *world) publish(subject string) (acdp.ID, *did.Signer) {
	signer := w.keyless(subject)
	return w.Publish(w.T, signer, public("Built")), signer
}

func (w *world) revoke(revoker, stolen *did.Signer) {
	w.Publish(w.T, revoker, acdp.RevocationDraft(stolen.PublicKey().Fingerprint(), w.clock.Now().Add(-time.Hour), "", ""))
}

func (w *world) act(signer *did.Signer, id acdp.ID, kind acdp.EventType) testregistry.Response {
	return w.post(testregistry.Path(id)+"/"+strings.TrimSuffix(string(kind), "ed"), must(acdp.SignEvent(signer, id, kind, "why", w.clock.Now())))
}

// expect compares an answer's status, and its reason or else its code.
func (w *world) expect(what string, response testregistry.Response, status int, cause string) {
	w.Helper()
	got := cmp.Or(response.JSON.Get("error").Get("details").Get("reason").Text(), string(response.Code()))
	if response.Status != status || got != cause {
		w.Errorf("%s: got %d %s, want %d %s", what, response.Status, response.Body, status, cause)
	}
}

// expectVerdict asks for the record alone and as a chain, which must agree.
func (w *world) expectVerdict(what string, id acdp.ID, want trust.Verdict, keyAttesters ...string) {
	w.Helper()
	trace := must(w.client(keyAttesters...).Trace(w.Context(), []acdp.ID{id}, client.TraceOptions{}))
	for how, err := range map[string]error{"verify": w.client(keyAttesters...).Verify(w.Context(), id).Err(), "trace": trace.Decision().Err()} {
		if trust.VerdictOf(err) != want {
			w.Errorf("%s: %s gives %s, want %s: %v", what, how, trust.VerdictOf(err), want, err)
		}
	}
}

func (w *world) expectSound(unchecked int) {
	w.Helper()
	findings := must(registry.Check(w.Context(), w.Store, registry.CheckOptions{Resolver: w}))
	if findings.ProblemCount > 0 || findings.UncheckedCount != unchecked {
		w.Errorf("fsck: %+v", findings)
	}
}

func public(title string) acdp.Draft { return acdp.Draft{Title: title, Visibility: acdp.Public} }

func attestationOf(signer *did.Signer) acdp.ID {
	id, _ := signer.KeyAttestation()
	return acdp.ID(id)
}
