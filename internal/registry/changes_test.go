package registry_test

import (
	"bytes"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/did"
	"github.com/kedge-acdp/kedge/internal/registry"
	"github.com/kedge-acdp/kedge/internal/registry/store"
	"github.com/kedge-acdp/kedge/internal/testing/storetest"
	"github.com/kedge-acdp/kedge/internal/testing/testregistry"
)

// The tests named Rec are the scenarios of the fixtures of RFC-ACDP-0018. A letter names one.

func (n node) page(token, query string) *acdp.ChangePage {
	n.t.Helper()
	answer := n.Read(n.t, token, "/changes?"+query)
	page, err := acdp.ParseChanges(answer.Body)
	if err != nil {
		n.t.Fatalf("%s: %s", query, answer.Body)
	}
	for _, change := range page.Changes {
		if err := change.Check(n.Authority()); err != nil {
			n.t.Fatalf("%s: %v", change.JSON(), err)
		}
	}
	return page
}

// feedFrom reads on from a cursor to the head.
func (n node) feedFrom(token, query, cursor string) (changes []*acdp.Change, next string) {
	n.t.Helper()
	for page := (&acdp.ChangePage{HasMore: true, Next: cursor}); page.HasMore; next = page.Next {
		page = n.page(token, query+"&since="+page.Next)
		changes = append(changes, page.Changes...)
	}
	for i := 1; i < len(changes); i++ {
		if changes[i].Seq() <= changes[i-1].Seq() {
			n.t.Fatalf("change %d follows %d", changes[i].Seq(), changes[i-1].Seq())
		}
	}
	return changes, next
}

func (n node) feed(token, query string) []*acdp.Change {
	n.t.Helper()
	changes, _ := n.feedFrom(token, query, "")
	return changes
}

func (n node) head() string { return n.page("", "since=head").Next }

func member(change *acdp.Change, name string) canon.Value {
	return must(canon.Parse(change.JSON())).Get(name)
}

func kindOf(change *acdp.Change) string {
	if change.Kind() == acdp.LifecycleChange {
		return member(change, "event").Get("event_type").Text()
	}
	return string(change.Kind())
}

func kindsOf(changes []*acdp.Change) string {
	var kinds []string
	for _, change := range changes {
		kinds = append(kinds, kindOf(change))
	}
	return strings.Join(kinds, " ")
}

func expectChanges(t *testing.T, scenario string, changes []*acdp.Change, want ...acdp.ID) {
	t.Helper()
	if !slices.EqualFunc(changes, want, func(change *acdp.Change, id acdp.ID) bool { return change.ID() == id }) {
		t.Errorf("%s: got %d changes (%s), want those of %v", scenario, len(changes), kindsOf(changes), want)
	}
}

func (n node) retracted(signer *did.Signer, draft acdp.Draft) acdp.ID {
	n.t.Helper()
	id := n.Publish(n.t, signer, draft)
	expect(n.t, n.act(signer, id, acdp.Retraction), 200, "")
	return id
}

func (n node) superseded(signer *did.Signer, title string) acdp.ID {
	id := n.Publish(n.t, signer, public(title))
	n.Publish(n.t, signer, successor(title+" again", id, 2))
	return id
}

// revokeOldKey has the operator revoke a key that the producer no longer signs with.
func (n node) revokeOldKey(producer *did.Signer) acdp.ID {
	return n.Publish(n.t, n.Operator, acdp.RevocationDraft(testregistry.NewSigner(n.t).PublicKey().Fingerprint(), epoch, producer.DID(), ""))
}

var turns = []acdp.EventType{acdp.Retraction, acdp.Republication}

func TestRec001FeedMechanics(t *testing.T) {
	onBoth(t, options{}, func(t *testing.T, n node) {
		beforeAll := n.head()
		x, y, z := n.retracted(alice, public("X")), n.superseded(alice, "Y"), n.retracted(alice, public("Z"))
		all := n.page("", "")
		expectChanges(t, "A", all.Changes, x, y, z)
		expectChanges(t, "from the empty feed", n.page("", "since="+beforeAll).Changes, x, y, z)

		first := n.page("", "limit=2")
		second := n.page("", "limit=2&since="+first.Next)
		expectChanges(t, "B", first.Changes, x, y)
		expectChanges(t, "B", second.Changes, z)
		atHead, fromNow := n.page("", "since="+second.Next), n.page("", "since=head")
		if !first.HasMore || second.HasMore || atHead.HasMore || len(atHead.Changes)+len(fromNow.Changes) > 0 {
			t.Errorf("B to D: %+v %+v %+v %+v", first, second, atHead, fromNow)
		}
		fourth := n.retracted(alice, public("W"))
		expectChanges(t, "C", n.page("", "since="+second.Next).Changes, fourth)
		expectChanges(t, "D", n.page("", "since="+fromNow.Next).Changes, fourth)

		expect(t, n.act(alice, z, acdp.Republication), 200, "")
		if again := n.page("", "since="+first.Next).Changes[0]; !bytes.Equal(again.JSON(), all.Changes[2].JSON()) {
			t.Errorf("E: %s", again.JSON())
		}
		for _, query := range []string{"limit=0", "kind=bogus", "ctx_id=x", "agent_id=", "lineage_id=%ff", "since=a&since=b"} {
			expect(t, n.Read(t, "", "/changes?"+query), 400, acdp.SchemaViolation)
		}
		expectChanges(t, "G", n.page("", "limit=99999999999").Changes, x, y, z, fourth, z)
		expectChanges(t, "the latest", must(n.RecentChanges(t.Context(), "", 3)), z, fourth, z)
	})
}

func TestRec001APageStaysWithinOneMiB(t *testing.T) {
	const records, events = 60, 8
	n := start(t, options{})
	race(records, func(i int) (last response) {
		id := acdp.ID(n.post(signed(alice, public(fmt.Sprint(i)))).JSON.Get("ctx_id").Text())
		for turn := range events {
			last = n.send(id, turns[turn%2], must(acdp.SignEvent(alice, id, turns[turn%2], strings.Repeat("é", 1000), time.Now())))
		}
		return last
	})
	plain := n.Do(t, http.MethodGet, "/changes?limit=1000", nil, "Accept-Encoding", "gzip;q=0")
	if size := len(plain.Body); size > 1<<20 || size < 1<<20-8000 || !plain.JSON.Get("has_more").Bool() {
		t.Errorf("H: a page of %d bytes", size)
	}
	if zipped := n.Do(t, http.MethodGet, "/changes?limit=1000", nil, "Accept-Encoding", "br, gzip"); zipped.Header.Get("Content-Encoding") != "gzip" || len(zipped.Body) > len(plain.Body)/2 {
		t.Errorf("compressed, it has %d bytes", len(zipped.Body))
	}
	if got := len(n.feed("", "limit=1000")); got != records*events {
		t.Errorf("H: %d changes", got)
	}
}

func TestRec002OneEntryForEachChange(t *testing.T) {
	onBoth(t, options{Resolver: documentsFor(webAgent)}, func(t *testing.T, n node) {
		cursor := n.head()
		added := func(scenario, kinds string) (changes []*acdp.Change) {
			t.Helper()
			if changes, cursor = n.feedFrom("", "", cursor); kindsOf(changes) != kinds {
				t.Fatalf("%s: got %q, want %q", scenario, kindsOf(changes), kinds)
			}
			for _, change := range changes {
				if err := change.CheckServed(n.client().Verify(t.Context(), change.EvidenceID()).Authentic()); err != nil {
					t.Errorf("%s: %v", scenario, err)
				}
			}
			return changes
		}
		x := n.Publish(t, alice, public("X"))
		added("E", "")
		retraction := n.event(alice, x, acdp.Retraction)
		expect(t, n.send(x, acdp.Retraction, retraction), 200, "")
		added("A", "retracted")
		expect(t, n.send(x, acdp.Retraction, retraction), 200, "")
		expect(t, n.act(alice, x, acdp.Retraction), 409, acdp.InvalidLifecycleTransition)
		added("F", "")
		expect(t, n.act(alice, x, acdp.Republication), 200, "")
		added("B", "republished")
		next := n.Publish(t, alice, successor("X again", x, 2))
		if change := added("C", "superseded")[0]; change.ID() != x || change.SupersededBy() != next || change.Lineage() != x.Lineage() {
			t.Errorf("C: %s", change.JSON())
		}
		attested := n.revokeOldKey(alice)
		if change := added("D", "key_revocation")[0]; change.ID() != attested || change.Agent() != alice.DID() {
			t.Errorf("D: %s", change.JSON())
		}
		n.Publish(t, n.Operator, withMembers(acdp.RevocationDraft(worldAnchor, epoch, alice.DID(), ""), object{"supersedes": string(attested), "version": 2}))
		added("a revocation that supersedes one", "superseded key_revocation")
		n.Publish(t, webAgent, acdp.RevocationDraft(worldAnchor, epoch, "", ""))
		if own := n.page("", "since="+cursor).Changes; len(own) != 1 || own[0].Agent() != webProducer {
			t.Errorf("D: a producer's own revocation gives %v", own)
		}
	})
}

func TestRec003WatchFilters(t *testing.T) {
	onBoth(t, options{}, func(t *testing.T, n node) {
		x, w, r, v := n.retracted(alice, public("X")), n.superseded(alice, "W"), n.revokeOldKey(alice), n.retracted(bob, public("V"))
		expectChanges(t, "A", n.feed("", "ctx_id="+string(x)), x, r)
		expectChanges(t, "B", n.feed("", "lineage_id="+string(w.Lineage())), w)
		expectChanges(t, "C", n.feed("", fmt.Sprintf("ctx_id=%s&lineage_id=%s", v, w.Lineage())), w, v)
		expectChanges(t, "D", n.feed("", "kind=key_revocation&agent_id="+alice.DID()), r)
		expectChanges(t, "E", n.feed("", "kind=lifecycle"), x, v)
		full := strings.Repeat("&ctx_id="+string(missingID), 100)
		expectChanges(t, "F", n.feed("", full))
		expect(t, n.Read(t, "", "/changes?kind=lifecycle"+full), 400, acdp.SchemaViolation)

		// Otherwise a stranger would learn who signed it.
		hidden := "ctx_id=" + string(n.Publish(t, alice, acdp.Draft{Title: "Hidden"}))
		expectChanges(t, "a hidden record", n.feed("", hidden))
		expectChanges(t, "one's own", n.feed(n.LogIn(t, alice), hidden), r)
		expectChanges(t, "another registry's", n.feed("", "ctx_id="+strings.Replace(string(x), "localhost", "other.example", 1)))
	})
}

func TestRec004Visibility(t *testing.T) {
	onBoth(t, options{ScanBudget: 5}, func(t *testing.T, n node) {
		forBob := acdp.Draft{Title: "Y", Visibility: acdp.Restricted, Audience: []string{bob.DID()}}
		x, y, z := n.retracted(alice, public("X")), n.retracted(alice, forBob), n.retracted(alice, acdp.Draft{Title: "Z"})
		w := n.Publish(t, alice, public("W"))
		n.Publish(t, alice, withMembers(forBob, object{"supersedes": string(w), "version": 2}))
		asBob := n.LogIn(t, bob)
		expectChanges(t, "A", n.feed("", ""), x)
		expectChanges(t, "B", n.feed(asBob, ""), x, y, w)
		expectChanges(t, "C", n.feed(n.LogIn(t, alice), ""), x, y, z, w)

		for turn := range 12 {
			expect(t, n.act(alice, z, turns[(turn+1)%2]), 200, "")
		}
		last := n.retracted(alice, public("Last"))
		if middle := n.page("", "since="+n.page("", "").Next); len(middle.Changes) > 0 || !middle.HasMore {
			t.Errorf("D: %+v", middle)
		}
		expectChanges(t, "D", n.feed("", ""), x, last)
		replayed, _ := n.feedFrom("", "", n.page(asBob, "limit=1").Next)
		expectChanges(t, "E", replayed, last)
		if a, b := n.head(), n.head(); a == b || len(a) != len(n.page("", "limit=1").Next) {
			t.Errorf("E: cursors can be compared: %s, %s", a, b)
		}
	})
	closed := start(t, options{RequireLogin: true})
	expect(t, closed.Read(t, "", "/changes?since=head"), 403, acdp.NotAuthorized)
}

func TestRec005Retention(t *testing.T) {
	clock := testregistry.NewClock(epoch)
	onBoth(t, options{Now: clock.Now}, func(t *testing.T, n node) {
		n.retracted(alice, public("Before"))
		cursor, x := n.head(), n.retracted(alice, public("X"))
		for _, wait := range []time.Duration{2 * time.Hour, 400 * 24 * time.Hour} {
			clock.Advance(wait)
			expectChanges(t, "A", start(t, n.Options).page("", "since="+cursor).Changes, x)
		}

		restored := n.Options
		restored.At = storetest.SQLite(t)
		must(0, restore(t, restored.At, n.backup(true), true))
		expect(t, start(t, restored).Read(t, "", "/changes?since="+cursor), 400, acdp.CursorExpired) // B

		other := start(t, options{Authority: "other.example"}).head()
		for _, garbage := range []string{"%%%garbage", "garbage", cursor[1:], cursor[:20] + cursor[24:] + cursor[20:24], other} {
			expect(t, n.Read(t, "", "/changes?since="+garbage), 400, acdp.InvalidCursor) // C
		}

		capabilities := must(acdp.ParseCapabilities(n.Capabilities(), "localhost"))
		for name, least := range map[string]int64{
			"change_retention_seconds": 2592000, "max_change_filters": 100, "max_changes_page": 100,
			"max_change_bucket_length": 4, "max_subscriptions_per_requester": 1,
		} {
			if limit, _ := capabilities.Get("limits").Get(name).Int(); limit < least || !capabilities.Has(acdp.ProfileChanges) || !capabilities.Has(acdp.ProfileEvents) {
				t.Errorf("D: %s is %d", name, limit)
			}
		}
	})
}

// A snapshot of the disk keeps the store's secret, and its feed soon passes the old head again.
func TestRec005ARolledBackDatabaseExpiresTheCursorsThatItLacks(t *testing.T) {
	n := start(t, options{})
	n.retracted(alice, public("Kept"))
	n.Close()
	snapshot := n.Options
	snapshot.At = storetest.SQLite(t)
	must(0, os.CopyFS(snapshot.At.Dir, os.DirFS(n.Options.At.Dir)))
	n = start(t, n.Options)
	n.retracted(alice, public("Lost"))
	cursor := n.head()

	n = start(t, snapshot)
	for i := range 3 {
		expect(t, n.Read(t, "", "/changes?since="+cursor), 400, acdp.CursorExpired)
		n.retracted(alice, public(fmt.Sprint("New ", i)))
	}
	cursor = n.head()
	must(registry.ResetLog(t.Context(), n.Store))
	expect(t, start(t, snapshot).Read(t, "", "/changes?since="+cursor), 400, acdp.CursorExpired)
}

func TestDroppingAKeyExpiresCursorsAndTheFeedStillVerifies(t *testing.T) {
	stolen := start(t, options{})
	x, cursor := stolen.retracted(alice, public("X")), stolen.head()
	stolen.Close()
	o := stolen.Options
	o.Key, o.RotateKey = nil, true
	n := start(t, o)
	must(n.DropKey(t.Context(), registry.Theft{Fingerprint: stolen.Operator.PublicKey().Fingerprint(), Since: time.Now()}))
	expect(t, n.Read(t, "", "/changes?since="+cursor), 400, acdp.CursorExpired)
	must(0, n.feed("", "")[0].CheckServed(n.client().Verify(t.Context(), x).Authentic()))
}

func TestRec008Atomicity(t *testing.T) {
	onBoth(t, options{}, func(t *testing.T, n node) {
		nodes := []node{n, start(t, n.Options)}
		x, y := n.Publish(t, alice, public("X")), n.Publish(t, alice, public("Y"))
		var want []string
		for version := 2; version < 6; version++ {
			answers, _ := race(12, func(i int) response {
				if i < 4 {
					return nodes[i%2].post(signed(alice, successor(fmt.Sprint(i), y, version)))
				}
				return nodes[i%2].act(alice, x, turns[i/2%2])
			})
			y = acdp.ID(answers[slices.IndexFunc(answers, func(r response) bool { return r.Status == 201 })].JSON.Get("ctx_id").Text())
			want = append(want, string(y))
		}
		for _, receipt := range n.Read(t, "", testregistry.Path(x)).JSON.Get("registry_state").Get("event_receipts").Elements() {
			want = append(want, string(receipt.Raw()))
		}
		var got []string
		for _, change := range slices.Concat(n.feed("", "kind=superseded"), n.feed("", "kind=lifecycle")) {
			got = append(got, string(change.SupersededBy())+string(member(change, "event_receipt").Raw()))
		}
		if !slices.Equal(got, want) || len(want) < 8 {
			t.Errorf("the feed has\n%q\nand the records\n%q", got, want)
		}
	})
}

func TestRec008AChangeThatCannotEnterTheFeedDoesNotHappen(t *testing.T) {
	n := start(t, options{})
	x := n.Publish(t, alice, public("X"))
	must(storetest.SQL(t, n.Options.At).Exec("CREATE TRIGGER full_disk BEFORE INSERT ON changes BEGIN SELECT RAISE(ABORT, 'no room'); END"))
	expect(t, n.act(alice, x, acdp.Retraction), 500, acdp.InternalError)
	expect(t, n.post(signed(alice, successor("X again", x, 2))), 500, acdp.InternalError)
	if status := statusIn(n.Read(t, "", testregistry.Path(x)).JSON); status != acdp.Active || n.size() != 1 {
		t.Errorf("the record is %s", status)
	}
}

func TestRec010BucketFilters(t *testing.T) {
	n := start(t, options{})
	x := n.retracted(alice, public("X"))
	bucket := func(id acdp.ID, length int) string { return acdp.Bucket(id.Lineage(), length) }
	find := func(signer *did.Signer, draft acdp.Draft, inBucket bool) acdp.ID {
		for {
			if id := n.Publish(t, signer, draft); (bucket(id, 1) == bucket(x, 1)) == inBucket && bucket(id, 4) != bucket(x, 4) {
				return id
			}
		}
	}
	y, v, hidden := find(alice, public("Y"), true), find(bob, public("V"), false), find(bob, acdp.Draft{Title: "Hidden"}, true)
	expect(t, n.act(alice, y, acdp.Retraction), 200, "")
	r := n.revokeOldKey(alice)
	expect(t, n.act(bob, v, acdp.Retraction), 200, "")
	expect(t, n.act(bob, hidden, acdp.Retraction), 200, "")

	ofAlice := "agent_bucket=" + acdp.Bucket(alice.DID(), 4)
	expectChanges(t, "A", n.feed("", "kind=lifecycle&lineage_bucket="+bucket(x, 1)), x, y)
	expectChanges(t, "B", n.feed("", "kind=lifecycle&lineage_bucket="+bucket(x, 4)), x)
	expectChanges(t, "C", n.feed("", ofAlice), x, y, r)
	expectChanges(t, "D", n.feed("", ofAlice+"&lineage_bucket="+bucket(v, 16)), x, y, r, v)
	expectChanges(t, "D", n.feed("", ofAlice+"&kind=key_revocation&lineage_bucket="+bucket(v, 1)), r)
	expect(t, n.Read(t, "", "/changes?"+ofAlice+strings.Repeat("&lineage_bucket=a", 100)), 400, acdp.SchemaViolation)
	for _, malformed := range []string{"", "A", "g", "a%0a", strings.Repeat("a", 17)} {
		expect(t, n.Read(t, "", "/changes?lineage_bucket="+malformed), 400, acdp.SchemaViolation) // E
		expect(t, n.Read(t, "", "/changes?agent_bucket="+malformed), 400, acdp.SchemaViolation)
	}
	expectChanges(t, "F", n.feed(n.LogIn(t, bob), "limit=1&kind=lifecycle&lineage_bucket="+bucket(x, 1)), x, y, hidden)
}

func TestCheckFindsDamageToTheFeedAndARestoreMendsIt(t *testing.T) {
	for damage, want := range map[string]string{
		"DELETE FROM changes WHERE place = 2":                                    "gap",
		"DELETE FROM changes WHERE place = 6":                                    "its changes in the feed",
		"UPDATE changes SET agent_id = 'did:web:a' WHERE place = 1":              "its changes in the feed",
		"UPDATE changes SET ordinal = 1 - ordinal WHERE place IN (3, 4)":         "its changes in the feed",
		"INSERT INTO changes VALUES (7, 0, 'lifecycle', 0, 0, '', '', '')":       "its changes in the feed",
		"INSERT INTO subscriptions VALUES ('s', '', '', x'7b7d', 0, 0, 0, 0, 1)": "its request",
	} {
		n := buildWorld(t, storetest.SQLite(t))
		before := kindsOf(n.feed("", ""))
		must(storetest.SQL(t, n.Options.At).Exec(damage))
		if problems := n.check(n.Options.Resolver).Problems; len(problems) != 1 || !strings.Contains(problems[0].What, want) {
			t.Errorf("%s: %v", damage, problems)
		}
		if want == "gap" {
			expect(t, n.Read(t, "", "/changes"), 500, acdp.InternalError)
			at := store.Location{Dir: t.TempDir()}
			must(0, restore(t, at, n.backup(false), false))
			if after := kindsOf(start(t, worldOptions(at)).feed("", "")); after != before {
				t.Errorf("restored: %s, before: %s", after, before)
			}
		}
	}
}

func TestARestoredFeedIsWholeWhenItsRecordsTakeSeveralReads(t *testing.T) {
	n, signer := start(t, worldOptions(storetest.SQLite(t))), testregistry.NewSigner(t)
	var want []acdp.ID
	for i := range 200 {
		draft := public(fmt.Sprint(i))
		draft.Metadata = map[string]string{"padding": strings.Repeat("x", 60<<10)}
		want = append(want, n.retracted(signer, draft))
	}
	at := store.Location{Dir: t.TempDir()}
	must(0, restore(t, at, n.backup(false), false))
	expectChanges(t, "restored", start(t, worldOptions(at)).feed("", ""), want...)
}
