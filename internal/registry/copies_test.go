package registry_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/canon"
)

func (n node) copyOf(request []byte) acdp.ID {
	n.t.Helper()
	got := n.post(request)
	expect(n.t, got, 201, "")
	return acdp.ID(got.JSON.Get("ctx_id").Text())
}

func contentHashOf(request []byte) string {
	return must(canon.Parse(request)).Get("content_hash").Text()
}

// copies follows every page of the look-up.
func (n node) copies(token string, request []byte, query string) (ids []acdp.ID) {
	n.t.Helper()
	for cursor := ""; ; {
		page := must(acdp.ParsePage(n.Read(n.t, token, "/copies/"+contentHashOf(request)+"?"+query+"&cursor="+cursor).Body))
		for _, match := range page.Matches {
			ids = append(ids, match.ID)
		}
		if cursor = page.Next; !page.HasNext {
			return ids
		}
	}
}

func expectIDs(t *testing.T, got []acdp.ID, want ...acdp.ID) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func expectRefusal(t *testing.T, got response, status int, reason string) {
	t.Helper()
	if got.Status != status || got.JSON.Get("error").Get("details").Get("reason").Text() != reason {
		t.Errorf("got %d %s, want %d for %s", got.Status, got.Body, status, reason)
	}
}

func TestCopiesAreListedOldestFirst(t *testing.T) {
	onBoth(t, options{}, func(t *testing.T, n node) {
		request := signed(alice, public("approved"))
		var ids []acdp.ID
		for range 6 {
			ids = append(ids, n.copyOf(request))
		}
		n.Publish(t, alice, public("something else"))
		expectIDs(t, n.copies("", request, "changed=true"))

		n.Publish(t, alice, successor("corrected", ids[4], 2))
		expect(t, n.act(alice, ids[3], acdp.Retraction), 200, "")
		expect(t, n.act(alice, ids[1], acdp.Retraction), 200, "")
		expect(t, n.act(alice, ids[1], acdp.Republication), 200, "")
		for _, limit := range []string{"limit=1", "limit=2", ""} {
			expectIDs(t, n.copies("", request, limit), ids...)
			expectIDs(t, n.copies("", request, "changed=true&"+limit), ids[1], ids[3], ids[4])
		}
		expect(t, n.Read(t, "", "/copies/sha256:00"), 400, acdp.SchemaViolation)
		expect(t, n.Read(t, "", "/copies/"+contentHashOf(request)+"?changed=yes"), 400, acdp.SchemaViolation)
	})
}

func largeRequest() []byte {
	return signed(alice, acdp.Draft{Title: "large", Visibility: acdp.Public, Anchors: []acdp.Anchor{
		{Scheme: "a.b", Hash: worldAnchor, Extra: object{"x": strings.Repeat("x", 1_000_000)}},
	}})
}

func TestLargeCopiesTakeSeveralPages(t *testing.T) {
	n := start(t, options{})
	request := largeRequest()
	var ids []acdp.ID
	for range 7 {
		ids = append(ids, n.copyOf(request))
	}
	expectIDs(t, n.copies("", request, ""), ids...)
}

func TestCopiesFollowTheRuleOfRetrieval(t *testing.T) {
	onBoth(t, options{}, func(t *testing.T, n node) {
		request := signed(alice, acdp.Draft{Title: "private", Visibility: acdp.Private, Audience: []string{bob.DID()}})
		first, second := n.copyOf(request), n.copyOf(request)
		expectIDs(t, n.copies(n.LogIn(t, bob), request, ""), first, second)
		for _, token := range []string{"", n.LogIn(t, n.Operator)} {
			hidden, missing := n.Read(t, token, "/copies/"+contentHashOf(request)+"?limit=1"), n.Read(t, token, "/copies/"+worldAnchor+"?limit=1")
			if hidden.Status != 200 || string(hidden.Body) != string(missing.Body) {
				t.Errorf("hidden content gives %s, and missing content %s", hidden.Body, missing.Body)
			}
		}
	})
}

func TestWithdrawnContentIsRefused(t *testing.T) {
	onBoth(t, options{}, func(t *testing.T, n node) {
		other := start(t, n.Options)
		request := signed(alice, public("approved"))
		id := acdp.ID(n.post(request, "Idempotency-Key", "first").JSON.Get("ctx_id").Text())
		expect(t, n.act(alice, id, acdp.Retraction), 200, "")
		expectRefusal(t, other.post(request), 409, acdp.ReasonContentWithdrawn)
		expectRefusal(t, other.post(request, "Idempotency-Key", "second"), 409, acdp.ReasonContentWithdrawn)
		expect(t, other.post(request, "Idempotency-Key", "first"), 200, "")
		expect(t, other.post(forged(alice, request)), 400, acdp.InvalidSignature)

		expect(t, n.act(alice, id, acdp.Republication), 200, "")
		next := signed(alice, successor("corrected", other.copyOf(request), 2))
		second := n.copyOf(next)
		expectRefusal(t, other.post(request), 409, acdp.ReasonContentWithdrawn)
		expect(t, n.act(alice, second, acdp.Retraction), 200, "")
		expectRefusal(t, other.post(next), 409, acdp.ReasonAlreadySuperseded)
	})
}
