package registry_test

import (
	"maps"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/client"
	"github.com/kedge-acdp/kedge/did"
	"github.com/kedge-acdp/kedge/internal/registry/store"
	"github.com/kedge-acdp/kedge/internal/testing/storetest"
	"github.com/kedge-acdp/kedge/internal/testing/testregistry"
)

type (
	object   = map[string]any
	options  = testregistry.Options
	response = testregistry.Response
)

const missingID = acdp.ID("acdp://localhost/00000000-0000-4000-8000-000000000000")

// node is a registry with the calls that these tests make of it.
type node struct {
	*testregistry.Registry
	t *testing.T
}

func start(t *testing.T, o options) node { return node{testregistry.Start(t, o), t} }

// onBoth runs a test against a registry on each database, and then checks the store.
func onBoth(t *testing.T, o options, test func(t *testing.T, n node)) {
	storetest.OnBoth(t, func(t *testing.T, at store.Location) {
		o.At = at
		n := start(t, o)
		test(t, n)
		n.expectSound()
	})
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func public(title string) acdp.Draft { return acdp.Draft{Title: title, Visibility: acdp.Public} }

func signed(signer *did.Signer, draft acdp.Draft) []byte { return must(draft.Sign(signer)).JSON() }

// withMembers returns a draft with members that its fields cannot express.
func withMembers(draft acdp.Draft, members object) acdp.Draft {
	draft.Base = must(canon.From(members))
	return draft
}

func successor(title string, previous acdp.ID, version int) acdp.Draft {
	return withMembers(public(title), object{"supersedes": string(previous), "version": version})
}

// altered changes members of a JSON object without signing it again.
func altered(text []byte, changes object) []byte {
	members := object{}
	for name, value := range must(canon.Parse(text)).Members() {
		members[name] = value
	}
	maps.Copy(members, changes)
	return must(canon.Marshal(members))
}

// forged gives a request the signature of other content by the same key.
func forged(signer *did.Signer, request []byte) []byte {
	return altered(request, object{"signature": must(canon.Parse(signed(signer, public("other")))).Get("signature")})
}

func (n node) post(request []byte, headers ...string) response {
	n.t.Helper()
	return n.Do(n.t, http.MethodPost, "/contexts", request, headers...)
}

func (n node) event(signer *did.Signer, id acdp.ID, kind acdp.EventType) []byte {
	now := time.Now
	if n.Options.Now != nil {
		now = n.Options.Now
	}
	return must(acdp.SignEvent(signer, id, kind, "a reason", now()))
}

func (n node) send(id acdp.ID, kind acdp.EventType, event []byte) response {
	n.t.Helper()
	endpoint := map[acdp.EventType]string{acdp.Retraction: "/retract", acdp.Republication: "/republish"}[kind]
	return n.Do(n.t, http.MethodPost, testregistry.Path(id)+endpoint, event)
}

func (n node) act(signer *did.Signer, id acdp.ID, kind acdp.EventType) response {
	n.t.Helper()
	return n.send(id, kind, n.event(signer, id, kind))
}

func (n node) size() int64 { return must(n.Store.Head(n.t.Context())).TreeSize }

// client returns a verifying client that has seen nothing of the registry yet.
func (n node) client() *client.Client {
	return must(client.New(client.Config{Registry: n.URL, Now: n.Options.Now}))
}

func statusIn(envelope canon.Value) acdp.Status {
	return acdp.Status(envelope.Get("registry_state").Get("status").Text())
}

func expect(t *testing.T, got response, status int, code acdp.Code) {
	t.Helper()
	if got.Status != status || got.Code() != code {
		t.Errorf("got %d %s, want %d %s", got.Status, got.Body, status, code)
	}
}

// race runs some requests at once, and counts their statuses.
func race(count int, request func(i int) response) (responses []response, statuses map[int]int) {
	responses, statuses = make([]response, count), map[int]int{}
	var group sync.WaitGroup
	for i := range count {
		group.Go(func() { responses[i] = request(i) })
	}
	group.Wait()
	for _, r := range responses {
		statuses[r.Status]++
	}
	return responses, statuses
}
