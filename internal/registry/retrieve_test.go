package registry_test

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/internal/registry"
	"github.com/kedge-acdp/kedge/internal/testing/testregistry"
)

func TestHiddenRecordLooksMissing(t *testing.T) {
	onBoth(t, options{}, func(t *testing.T, n node) {
		owner, member, contributor := testregistry.NewSigner(t), testregistry.NewSigner(t), testregistry.NewSigner(t)
		mayRead := map[string]bool{"": false, n.LogIn(t, owner): true, n.LogIn(t, member): true, n.LogIn(t, contributor): false}
		paths := []func(acdp.ID) string{
			testregistry.Path,
			func(id acdp.ID) string { return testregistry.Path(id) + "/body" },
			func(id acdp.ID) string { return "/lineages/" + string(id.Lineage()) + "/current" },
			func(id acdp.ID) string { return "/log/proof?ctx_id=" + string(id) },
		}
		for _, visibility := range []acdp.Visibility{acdp.Restricted, acdp.Private} {
			id := n.Publish(t, owner, acdp.Draft{
				Title: "secret", Visibility: visibility, Contributors: []string{contributor.DID()},
				Audience: []string{member.DID(), contributor.DID() + "x"},
			})
			for token, allowed := range mayRead {
				for _, path := range paths {
					got, missing := n.Read(t, token, path(id)), n.Read(t, token, path(missingID))
					got.Header.Del("Date")
					missing.Header.Del("Date")
					if allowed {
						expect(t, got, 200, "")
					} else if got.Status != 404 || !bytes.Equal(got.Body, missing.Body) || fmt.Sprint(got.Header) != fmt.Sprint(missing.Header) {
						t.Errorf("%s: hidden %v %s, missing %v %s", path(id), got.Header, got.Body, missing.Header, missing.Body)
					}
				}
			}
		}
	})
}

func TestRecordIsOnlyFoundUnderItsOwnAuthority(t *testing.T) {
	n := start(t, options{})
	id := n.Publish(t, testregistry.NewSigner(t), public("x"))
	expect(t, n.Read(t, "", strings.Replace(testregistry.Path(id), "localhost", "far.example", 1)), 404, acdp.NotFound)
}

func TestLineageListsWhatTheReaderMaySee(t *testing.T) {
	onBoth(t, options{}, func(t *testing.T, n node) {
		owner := testregistry.NewSigner(t)
		first := n.Publish(t, owner, acdp.Draft{Title: "1"})
		n.Publish(t, owner, public("of another lineage"))
		path := "/lineages/" + string(first.Lineage())
		if got := n.Read(t, "", path); string(got.Body) != "[]" {
			t.Errorf("a hidden lineage: %s", got.Body)
		}
		expect(t, n.Read(t, "", "/lineages/"+string(missingID.Lineage())), 404, acdp.NotFound)

		all, open, head := []int64{1}, []int64(nil), first
		for version := int64(2); version <= 40; version++ {
			draft := successor("next", head, int(version))
			if all = append(all, version); version%5 == 0 {
				draft.Visibility = acdp.Private
			} else {
				open = append(open, version)
			}
			head = n.Publish(t, owner, draft)
		}
		token := n.LogIn(t, owner)
		for token, want := range map[string][]int64{"": open, token: all} {
			var got []int64
			for _, envelope := range n.Read(t, token, path).JSON.Elements() {
				version, _ := envelope.Get("body").Get("version").Int()
				if got = append(got, version); (statusIn(envelope) == acdp.Active) != (version == 40) || !envelope.Get("registry_receipt").Exists() {
					t.Errorf("version %d: %s", version, envelope.Raw())
				}
			}
			if !slices.Equal(got, want) {
				t.Errorf("got versions %v, want %v", got, want)
			}
		}
		for reader, want := range map[string]int{registry.Anonymous: len(open), owner.DID(): len(all)} {
			page := must(n.Search(t.Context(), reader, registry.Query{Lineage: first.Lineage(), Status: registry.AnyStatus, Limit: 100}))
			if len(page.Matches) != want {
				t.Errorf("a search by lineage found %d versions, want %d", len(page.Matches), want)
			}
		}
		expect(t, n.Read(t, "", path+"/current"), 404, acdp.NotFound)
		if got := n.Read(t, token, path+"/current"); got.JSON.Get("body").Get("ctx_id").Text() != string(head) {
			t.Errorf("the head is %s", got.Body)
		}
	})
}

func TestStatusPrecedenceAndTheHead(t *testing.T) {
	clock := testregistry.NewClock(time.Now().Truncate(time.Second))
	onBoth(t, options{Now: clock.Now}, func(t *testing.T, n node) {
		signer := testregistry.NewSigner(t)
		id := n.Publish(t, signer, acdp.Draft{Title: "x", Visibility: acdp.Public, ExpiresAt: clock.Now().Add(time.Hour)})
		for _, step := range []struct {
			do     func()
			status acdp.Status
			head   int64 // 0 for none
		}{
			{func() { clock.Advance(time.Hour) }, acdp.Active, 1},
			{func() { clock.Advance(time.Millisecond) }, acdp.Expired, 1},
			{func() { n.act(signer, id, acdp.Retraction) }, acdp.Retracted, 0},
			{func() { n.Publish(t, signer, successor("second", id, 2)) }, acdp.Retracted, 2},
			{func() { n.act(signer, id, acdp.Republication) }, acdp.Superseded, 2},
		} {
			step.do()
			if got := statusIn(n.Read(t, "", testregistry.Path(id)).JSON); got != step.status {
				t.Errorf("status %s, want %s", got, step.status)
			}
			report := n.client().Current(t.Context(), n.Authority(), id.Lineage())
			head, err := report.Authentic(), report.Err()
			if step.head == 0 && acdp.CodeOf(err) != acdp.NotFound || step.head != 0 && (err != nil || head.Version() != step.head) {
				t.Errorf("while %s: head %v, %v", step.status, head, err)
			}
		}
	})
}

func TestEarliestTimeIsStillAnExpiry(t *testing.T) {
	n := start(t, options{})
	id := n.Publish(t, testregistry.NewSigner(t), withMembers(public("x"), object{"expires_at": "0001-01-01T00:00:00.000Z"}))
	if got := statusIn(n.Read(t, "", testregistry.Path(id)).JSON); got != acdp.Expired {
		t.Errorf("status %s", got)
	}
}

func TestRequireLogin(t *testing.T) {
	n, signer := start(t, options{RequireLogin: true}), testregistry.NewSigner(t)
	id, token := n.Publish(t, signer, public("x")), n.LogIn(t, testregistry.NewSigner(t))
	lineage := "/lineages/" + string(id.Lineage())
	for _, path := range []string{
		testregistry.Path(id), testregistry.Path(id) + "/body", lineage, lineage + "/current", "/contexts/search",
		"/anchors/" + digest("x"), "/log/proof?ctx_id=" + string(id), "/log/proof?leaf_index=0", "/log/entries?start=0&end=1",
	} {
		expect(t, n.Read(t, "", path), 403, acdp.NotAuthorized)
		got := n.Read(t, token, path)
		if expect(t, got, 200, ""); strings.Contains(got.Header.Get("Cache-Control"), "public") {
			t.Errorf("a shared cache may keep %s", path)
		}
	}
	for _, forWitnesses := range []string{"/.well-known/acdp.json", "/.well-known/did.json", "/log/checkpoint", "/log/proof?first=1&second=1"} {
		expect(t, n.Read(t, "", forWitnesses), 200, "")
	}
	expect(t, n.act(testregistry.NewSigner(t), id, acdp.Retraction), 404, acdp.NotFound)
}
