package client_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/client"
	"github.com/kedge-acdp/kedge/did"
	"github.com/kedge-acdp/kedge/internal/testing/deadport"
	"github.com/kedge-acdp/kedge/internal/testing/testregistry"
)

func (s *stage) derived(signer *did.Signer, sources ...acdp.ID) acdp.ID {
	return s.publicRecord(signer, acdp.Draft{DerivedFrom: sources})
}

// traceOf also demands that the saved evidence gives the same bytes: scenario B of chain-010.
func traceOf(t *testing.T, c *client.Client, root acdp.ID, options client.TraceOptions) *client.Trace {
	t.Helper()
	trace := must(c.Trace(t.Context(), []acdp.ID{root}, options))
	options.TimedOut = trace.Control == "timeout"
	saved := must(acdp.ParseEvidence(trace.Evidence.JSON()))
	if offline := must(acdp.VerifyChain(saved.Roots(), saved, options.ChainOptions)); !bytes.Equal(offline.JSON(), trace.JSON()) {
		t.Errorf("online:  %s\noffline: %s", trace.JSON(), offline.JSON())
	}
	return trace
}

func wantNode(t *testing.T, trace *client.Trace, id acdp.ID, verdict acdp.ChainVerdict, faults ...string) {
	t.Helper()
	if got := trace.Node(id).Latest; got.Verdict != verdict || !slices.Equal(got.Faults, faults) {
		t.Errorf("got %s %q, want %s %q; problems: %v", got.Verdict, got.Faults, verdict, faults, trace.Problems)
	}
}

func twoRegistries(t *testing.T) (home, abroad *stage, newClient func() *client.Client) {
	home, abroad = newStage(t, testregistry.Options{}), newStage(t, testregistry.Options{Authority: "abroad.example"})
	return home, abroad, func() *client.Client {
		return home.client(client.Config{Network: client.Network{Routes: abroad.Routes()}})
	}
}

func TestTraceAcrossRegistries(t *testing.T) {
	home, abroad, newClient := twoRegistries(t)
	web, _ := home.webSigners()
	signer := testregistry.NewSigner(t)
	var sources []acdp.ID
	for range 40 {
		sources = append(sources, abroad.derived(signer), home.derived(web))
	}
	root := home.derived(signer, sources...)
	must(abroad.anonymous().Retract(t.Context(), signer, sources[0], ""))
	next := home.publicRecord(web, acdp.Draft{Supersedes: must(newClient().Get(t.Context(), sources[1]))})

	home.tell(nil)
	trace := traceOf(t, newClient(), root, client.TraceOptions{})
	if trace.Latest != acdp.ChainWithCaveats || len(trace.Nodes) != 81 || len(trace.Problems) > 0 {
		t.Fatalf("%s with %d records; problems: %v", trace.Latest, len(trace.Nodes), trace.Problems)
	}
	if !trace.Node(sources[0]).Latest.Retracted || trace.Node(sources[1]).Latest.Successor != next {
		t.Error("the retraction or the successor is not in the evidence")
	}
	if slices.ContainsFunc(trace.Nodes, func(node *acdp.ChainNode) bool { return node.Latest.Authentic.Inclusion() == nil }) {
		t.Error("a record is not proved to be in its log")
	}
	if documents, searches := home.count("did.json"), home.count("/contexts/search"); documents != 2 || searches > 16 {
		t.Errorf("%d requests for DID documents, and %d searches", documents, searches)
	}
}

func TestTraceFindsRevocations(t *testing.T) {
	s := newStage(t, testregistry.Options{})
	stolen, sound := s.webSigners()
	source := s.derived(stolen)
	root := s.derived(sound, source)
	c := s.anonymous()
	wantNode(t, traceOf(t, c, root, client.TraceOptions{}), source, acdp.ChainWithCaveats)

	// The same client must not reuse its earlier search.
	s.Publish(t, sound, acdp.RevocationDraft(stolen.PublicKey().Fingerprint(), time.Now().Add(-time.Hour), "", ""))
	trace := traceOf(t, c, root, client.TraceOptions{})
	wantNode(t, trace, source, acdp.ChainRefused, "key_revocation revoked")
	wantNode(t, trace, root, acdp.ChainWithCaveats)
}

func TestTraceTakesNoOutageForAnAnswer(t *testing.T) {
	home, abroad, newClient := twoRegistries(t)
	web, _ := home.webSigners()
	signer := testregistry.NewSigner(t)
	foreign, hosted, private := abroad.derived(signer), home.derived(web), home.Publish(t, signer, acdp.Draft{Title: "Private"})
	root := home.derived(signer, foreign, hosted, private)

	abroad.tell(at("/contexts/search", refusing(acdp.NotImplemented)))
	home.didHost.Close()
	deadport.Keep(home.didHost.URL)
	trace := traceOf(t, newClient(), root, client.TraceOptions{})
	wantNode(t, trace, foreign, acdp.ChainUnknown, "key_revocation unknown")
	for _, id := range []acdp.ID{hosted, private} {
		wantNode(t, trace, id, acdp.ChainUnknown, "presence unresolved")
		if trace.Node(id).Omission != acdp.NotRetrievable || trace.Problems[id] == nil {
			t.Errorf("the omission is %q, with the problems %v", trace.Node(id).Omission, trace.Problems[id])
		}
	}
}

func TestTraceOfALyingRegistry(t *testing.T) {
	s := newStage(t, testregistry.Options{})
	signer := testregistry.NewSigner(t)
	root, other := s.derived(signer), s.derived(signer)
	traced := func(lie lie) *client.Trace {
		s.tell(lie)
		return traceOf(t, s.anonymous(), root, client.TraceOptions{})
	}

	another := serving(s.Read(t, "", testregistry.Path(other)).Body)
	wantNode(t, traced(at("/contexts/acdp", another)), root, acdp.ChainRefused, "identity mismatch", "key_revocation unknown", "registry_receipt invalid")
	wrongLeaf := editing(func(proof object) { proof["leaf_index"] = 1 })
	wantNode(t, traced(at("/log/proof", wrongLeaf)), root, acdp.ChainUnknown, "log invalid")
	wantNode(t, traced(at("/log/proof", serving([]byte("{}")))), root, acdp.ChainUnknown, "presence unresolved")

	s.tell(nil)
	must(s.anonymous().Retract(t.Context(), signer, root, ""))
	withoutEvents := editing(func(envelope object) { envelope["registry_state"] = object{"status": "retracted"} })
	if problems := traced(at("/contexts/acdp", withoutEvents)).Problems[root]; !errors.Is(errors.Join(problems...), acdp.ErrRetracted) {
		t.Errorf("a retraction without its event went unreported: %v", problems)
	}
}

func TestTraceGuardsAddressesFromRecords(t *testing.T) {
	s := newStage(t, testregistry.Options{})
	const inside = acdp.ID("acdp://inside.example/00000000-0000-4000-8000-000000000001")
	root := s.derived(testregistry.NewSigner(t), inside)
	c := s.client(client.Config{Network: client.Network{
		LookupIP: func(context.Context, string) ([]netip.Addr, error) {
			return []netip.Addr{netip.MustParseAddr("10.0.0.1")}, nil
		},
		Dial: func(ctx context.Context, network, address string) (net.Conn, error) {
			if "http://"+address != s.URL {
				t.Errorf("dialled %s", address)
				return nil, errors.New("this dialer reaches only the test's registry")
			}
			return new(net.Dialer).DialContext(ctx, network, address)
		},
	}})
	if problems := traceOf(t, c, root, client.TraceOptions{}).Problems[inside]; !errors.Is(errors.Join(problems...), client.ErrRefused) {
		t.Errorf("got %v, want a refusal", problems)
	}
}

// TestFed010 plays the three cases of the fixture fed-010: a cut walk says so.
func TestFed010(t *testing.T) {
	home, abroad, newClient := twoRegistries(t)
	signer := testregistry.NewSigner(t)
	var wide, deep []acdp.ID
	for range 12 {
		wide, deep = append(wide, abroad.derived(signer)), append(deep, abroad.derived(signer, deep[max(len(deep)-1, 0):]...))
	}
	wantCut := func(trace *client.Trace, want string) {
		t.Helper()
		if got := fmt.Sprint(trace.Latest, " ", trace.Control, " ", len(trace.Nodes), len(trace.Frontier)); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
		if !strings.Contains(string(trace.JSON()), `"complete":false`) || !strings.Contains(string(trace.Evidence.JSON()), `"reason":"limit"`) {
			t.Errorf("the verdict or the bundle hides the cut: %s", trace.JSON())
		}
	}

	root := home.derived(signer, wide...)
	abroad.bePlain(true) // so that each record is a request
	narrow := acdp.ChainOptions{Limits: &acdp.ChainLimits{Depth: 10, Nodes: 500, Fanout: 8}}
	wantCut(traceOf(t, newClient(), root, client.TraceOptions{ChainOptions: narrow}), "unknown max_fanout 9 4")
	if fetched := abroad.count("GET /contexts/acdp"); fetched != 8 {
		t.Errorf("fetched %d sources, want 8", fetched)
	}
	wantCut(traceOf(t, newClient(), home.derived(signer, deep[11]), client.TraceOptions{}), "unknown max_depth 11 1")

	abroad.tell(at("/contexts/acdp", func(_ http.ResponseWriter, r *http.Request, _ http.Handler) { <-r.Context().Done() }))
	wantCut(traceOf(t, newClient(), wide[0], client.TraceOptions{Timeout: 100 * time.Millisecond}), "unknown timeout 1 0")
}
