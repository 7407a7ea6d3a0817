package registry_test

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/client"
	"github.com/kedge-acdp/kedge/did"
	"github.com/kedge-acdp/kedge/internal/protocol"
	"github.com/kedge-acdp/kedge/internal/registry/store"
	"github.com/kedge-acdp/kedge/internal/testing/storetest"
	"github.com/kedge-acdp/kedge/internal/testing/testregistry"
)

const secret = "hunter2swordfish"

func (n node) order(signer *did.Signer, id acdp.ID) response {
	n.t.Helper()
	return n.Do(n.t, http.MethodPost, testregistry.Path(id)+"/withhold", n.event(signer, id, protocol.WithholdOrder))
}

func (n node) withhold(id acdp.ID) *client.Withholding {
	n.t.Helper()
	result, err := n.client().Withhold(n.t.Context(), n.Operator, id, "it held a password")
	if err != nil {
		n.t.Fatal(err)
	}
	return result
}

func expectWithheld(t *testing.T, got response) {
	t.Helper()
	expectRefusal(t, got, 410, acdp.ReasonRemovedByPolicy)
}

// filesWith returns the files of a SQLite store that hold a text.
func filesWith(at store.Location, text string) (names []string) {
	for _, path := range must(filepath.Glob(filepath.Join(at.Dir, store.SQLiteFile+"*"))) {
		if bytes.Contains(must(os.ReadFile(path)), []byte(text)) {
			names = append(names, filepath.Base(path))
		}
	}
	return names
}

func leakyDraft() acdp.Draft {
	return acdp.Draft{
		Title: secret, Summary: secret, Description: strings.Repeat(secret+" ", 290), Domain: secret, Tags: []string{secret},
		Type: "acme:" + secret, SchemaURI: "https://example.com/" + secret, Metadata: object{secret: secret}, Visibility: acdp.Public,
		DerivedFrom: []acdp.ID{acdp.ID(strings.Replace(string(missingID), "localhost", secret+".example", 1))},
		Anchors:     []acdp.Anchor{{Scheme: "a." + secret, Hash: worldAnchor, URI: "https://example.com/" + secret}},
		ExpiresAt:   time.Now().Add(time.Hour),
	}
}

func TestAWithheldSecretIsNowhere(t *testing.T) {
	onBoth(t, options{}, func(t *testing.T, n node) {
		request := signed(alice, leakyDraft())
		ids := []acdp.ID{acdp.ID(n.post(request, "Idempotency-Key", secret).JSON.Get("ctx_id").Text())}
		for i := range 20 {
			ids = append(ids, n.copyOf(request))
			n.Publish(t, bob, acdp.Draft{Title: fmt.Sprint("bystander ", i), Visibility: acdp.Public, DerivedFrom: ids[i : i+1]})
		}
		expect(t, n.send(ids[1], acdp.Retraction, must(acdp.SignEvent(alice, ids[1], acdp.Retraction, "it says "+secret, time.Now()))), 200, "")
		root := n.Read(t, "", "/log/checkpoint").JSON.Get("root_hash").Text()
		isSQLite := n.Options.At.URL == ""
		if !bytes.Contains(n.backup(false), []byte(secret)) || isSQLite && filesWith(n.Options.At, secret) == nil {
			t.Fatal("the search for the secret cannot find it")
		}

		for range 2 {
			if result := n.withhold(ids[3]); result.Records != len(ids) || result.Scrubbed != isSQLite {
				t.Errorf("got %+v", result)
			}
		}

		file := n.backup(false)
		if bytes.Contains(file, []byte(secret)) {
			t.Error("a new backup has the secret")
		}
		if isSQLite && filesWith(n.Options.At, secret) != nil {
			t.Errorf("the secret is in %v", filesWith(n.Options.At, secret))
		}
		restored := n.Options
		restored.At = storetest.SQLite(t)
		must(0, restore(t, restored.At, file, false))
		for _, n := range []node{n, start(t, restored)} {
			n.expectErased(request, ids)
			n.expectSound()
			if n.Read(t, "", "/log/checkpoint").JSON.Get("root_hash").Text() != root {
				t.Error("the log has changed")
			}
		}
	})
}

func (n node) expectErased(request []byte, ids []acdp.ID) {
	t := n.t
	read := func(path string) response {
		got := n.Read(t, "", path)
		if bytes.Contains(got.Body, []byte(secret)) && !strings.Contains(path, secret) {
			t.Errorf("%s has the secret", path)
		}
		return got
	}
	for _, id := range ids[:4] {
		lineage := "/lineages/" + string(id.Lineage())
		for _, path := range []string{testregistry.Path(id), testregistry.Path(id) + "/body", lineage, lineage + "/current"} {
			expectWithheld(t, read(path))
		}
		expect(t, read("/log/proof?ctx_id="+string(id)), 200, "")
		if page := read("/explore/records/" + filepath.Base(string(id))); page.Status != 410 || !bytes.Contains(page.Body, []byte("it held a password")) {
			t.Errorf("the explorer answers %d %s", page.Status, page.Body)
		}
		expectWithheld(t, n.act(alice, id, acdp.Republication))
		if _, err := n.client().Get(t.Context(), id); !errors.Is(err, acdp.ErrWithheld) || acdp.OutcomeOf(err) != acdp.Failed {
			t.Errorf("the client says %v", err)
		}
	}
	for _, search := range []string{"/contexts/search?q=" + secret, "/contexts/search?agent_id=" + alice.DID(), "/anchors/" + worldAnchor + "?"} {
		found, _ := n.searchAll("", search+"&status=any")
		expectIDs(t, found)
	}
	bystanders, _ := n.searchAll("", "/contexts/search?q=bystander")
	if page := read("/explore/records/" + filepath.Base(string(bystanders[0]))); len(bystanders) != 20 || !bytes.Contains(page.Body, []byte("Removed by policy")) {
		t.Errorf("%d bystanders, and the page of one is %s", len(bystanders), page.Body)
	}
	read("/")
	read(fmt.Sprint("/log/entries?start=0&end=", n.size()))
	expectWithheld(t, read("/copies/"+contentHashOf(request)))
	expectWithheld(t, read("/copies/"+contentHashOf(request)+"?changed=true"))
	expectWithheld(t, n.post(request))
	expectWithheld(t, n.post(request, "Idempotency-Key", secret))
}

func TestOnlyTheOperatorWithholdsAndOnlyReadersLearnOfIt(t *testing.T) {
	n := start(t, options{})
	id := n.Publish(t, alice, acdp.Draft{Title: "private"})
	for _, signer := range []*did.Signer{alice, must(bob.As(n.DID(), ""))} {
		if hidden, missing := n.order(signer, id), n.order(signer, missingID); hidden.Status == 200 || !bytes.Equal(hidden.Body, missing.Body) {
			t.Errorf("hidden %s, missing %s", hidden.Body, missing.Body)
		}
	}
	retraction := n.event(n.Operator, id, acdp.Retraction)
	expect(t, n.Do(t, http.MethodPost, testregistry.Path(id)+"/withhold", retraction), 400, acdp.SchemaViolation)
	expect(t, n.Read(t, n.LogIn(t, alice), testregistry.Path(id)), 200, "")

	expect(t, n.order(n.Operator, missingID), 404, acdp.NotFound)
	n.withhold(id)
	expectWithheld(t, n.Read(t, n.LogIn(t, alice), testregistry.Path(id)))
	expect(t, n.Read(t, n.LogIn(t, bob), testregistry.Path(id)), 404, acdp.NotFound)
	expect(t, n.act(bob, id, acdp.Retraction), 404, acdp.NotFound)
}

func TestAWithheldVersionStillSupersedesAndCanBeSuperseded(t *testing.T) {
	onBoth(t, options{}, func(t *testing.T, n node) {
		first := n.Publish(t, alice, public("first"))
		second := n.Publish(t, alice, successor(secret, first, 2))
		expectIDs(t, n.withhold(second).OtherVersions, first)

		restored := n.Options
		restored.At = storetest.SQLite(t)
		must(0, restore(t, restored.At, n.backup(false), false))
		for _, n := range []node{n, start(t, restored)} {
			if record := must(n.client().Get(t.Context(), first)); record.Status() != acdp.Superseded {
				t.Errorf("the first version is %s", record.Status())
			}
			expectRefusal(t, n.post(signed(alice, public("first"))), 409, acdp.ReasonContentWithdrawn)
			expectWithheld(t, n.Read(t, "", "/lineages/"+string(first.Lineage())+"/current"))
			n.Publish(t, alice, successor("clean", second, 3))
			if versions := n.Read(t, "", "/lineages/"+string(first.Lineage())); versions.JSON.Len() != 2 {
				t.Errorf("the lineage is %s", versions.Body)
			}
			n.expectSound()
		}
	})
}

func TestAKeyStaysRevokedWhenItsRevocationIsWithheld(t *testing.T) {
	storetest.OnBoth(t, func(t *testing.T, at store.Location) {
		n := start(t, options{At: at, Resolver: twoKeysEach})
		forgery, longAgo := n.Publish(t, stolen, public("by the thief")), worldTime.AddDate(-5, 0, 0)
		expectRevoked := func(n node) {
			t.Helper()
			if _, err := must(client.New(client.Config{Registry: n.URL, Documents: twoKeysEach})).Get(t.Context(), forgery); !errors.Is(err, acdp.ErrRevoked) {
				t.Errorf("the thief's record: %v", err)
			}
			expect(t, n.tryLogIn(stolen), 403, acdp.NotAuthorized)
			n.LogIn(t, alice)
		}
		n.withhold(n.Publish(t, webAgent, acdp.RevocationDraft(stolen.PublicKey().Fingerprint(), longAgo, "", secret)))
		// Withholding a stranger's claim about alice's key must not turn it into the operator's.
		n.withhold(n.Publish(t, otherAgent, acdp.RevocationDraft(alice.PublicKey().Fingerprint(), longAgo, "", secret)))
		expectRevoked(n)

		restatements, _ := n.searchAll("", "/contexts/search?type=key-revocation")
		for _, id := range restatements {
			n.withhold(id)
		}
		restored := n.Options
		restored.At = storetest.SQLite(t)
		must(0, restore(t, restored.At, n.backup(false), false))
		expectRevoked(start(t, restored))

		// Nor does it help a thief of the registry's key, who can neither forge a restatement nor have one disowned.
		forged := acdp.RevocationDraft(bob.PublicKey().Fingerprint(), longAgo, bob.DID(), "")
		forged.Metadata.(object)["kedge_restates_producer"] = true
		expect(t, n.post(signed(n.Operator, forged)), 400, acdp.SchemaViolation)
		next, theft := n.rotated(nil), n.theft(longAgo)
		theft.DisownRest = true
		must(next.DropKey(t.Context(), theft))
		expectRevoked(next)
		next.expectSound()
	})
}

func TestNoCopySlipsPastAWithholding(t *testing.T) {
	onBoth(t, options{}, func(t *testing.T, n node) {
		other, request := start(t, n.Options), signed(alice, public(secret))
		id := n.copyOf(request)
		race(24, func(i int) response {
			if i%8 == 4 {
				return n.order(n.Operator, id)
			}
			return other.post(request)
		})
		if bytes.Contains(n.backup(false), []byte(secret)) {
			t.Error("a copy has the secret")
		}
	})
}

func TestAScrubThatAReaderHoldsUpIsReportedAndFinishedLater(t *testing.T) {
	n := start(t, options{})
	id := n.Publish(t, alice, public(secret))
	snapshot := must(n.Store.Snapshot(t.Context()))
	result, err := n.client().Withhold(t.Context(), n.Operator, id, "it held a password")
	if snapshot.Close(); err == nil || result.Scrubbed {
		t.Errorf("got %+v, %v", result, err)
	}
	if !n.withhold(id).Scrubbed || filesWith(n.Options.At, secret) != nil {
		t.Error("the second order did not finish the job")
	}
}
