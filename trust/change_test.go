package trust_test

import (
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/client"
	"github.com/kedge-acdp/kedge/did"
	"github.com/kedge-acdp/kedge/trust"
)

// The tests named Rec are the scenarios of the fixtures of RFC-ACDP-0018. A letter names one.

type object = map[string]any

// entries returns the honest feed, to be tampered with.
func (w *world) entries() []object {
	var page struct{ Changes []object }
	must(0, json.Unmarshal(w.Read(w.T, "", "/changes").Body, &page))
	return page.Changes
}

func entryOf(entry object) *acdp.Change { return acdp.ParseChange(must(json.Marshal(entry))) }

func verifyEntry(w *world, c *client.Client, entry object) trust.Change {
	return slices.Collect(c.Decider().VerifyChanges(w.Context(), w.Authority(), []*acdp.Change{entryOf(entry)}))[0]
}

func (w *world) retracted(signer *did.Signer, title string) acdp.ID {
	id := w.publish(signer, approval(title))
	w.mustEvent(signer, id, acdp.Retraction)
	return id
}

// revokeSince has the operator revoke a signer's key since some time ago.
func (w *world) revokeSince(signer *did.Signer, ago time.Duration) acdp.ID {
	return w.publish(w.Operator, acdp.RevocationDraft(signer.PublicKey().Fingerprint(), w.clock.Now().Add(-ago), signer.DID(), ""))
}

// rewrite changes text in every answer, so that the feed and the records tell the same lie.
func (w *world) rewrite(truth, lie string) {
	w.interfere(func(out http.ResponseWriter, r *http.Request) bool {
		answer := httptest.NewRecorder()
		r.Header.Del("Accept-Encoding")
		(*w.honest.Load()).ServeHTTP(answer, r)
		maps.Copy(out.Header(), answer.Header())
		out.WriteHeader(answer.Code)
		_, _ = out.Write([]byte(strings.ReplaceAll(answer.Body.String(), truth, lie)))
		return true
	})
}

func wantChange(t *testing.T, scenario string, change trust.Change, kind string, standing trust.Standing) {
	t.Helper()
	if got := trust.StandingOf(change.Record.Report); change.Kind() != kind || got != standing || kind == "" && trust.VerdictOf(change.Err()) != trust.No {
		t.Errorf("%s: got %q and %s (%v), want %q and %s", scenario, change.Kind(), got, change.Err(), kind, standing)
	}
}

func TestRec006AnEntryIsVerifiedAgainstItsRecord(t *testing.T) {
	w := newWorld(t)
	signer := w.newSigner()
	x, back := w.retracted(signer, "X"), w.retracted(signer, "Back")
	w.mustEvent(signer, back, acdp.Republication)
	wantChange(t, "A", verifyEntry(w, w.client(nil), w.entries()[0]), "retracted", "retracted")
	wantChange(t, "A, undone since", verifyEntry(w, w.client(nil), w.entries()[1]), "retracted", "active")
	wantChange(t, "D", verifyEntry(w, w.client(nil), w.entries()[2]), "republished", "active")

	signatureOf := func(entry object, name string) object { return entry[name].(object)["signature"].(object) }
	other := signatureOf(w.entries()[1], "event")["value"].(string)
	forged := w.entries()[0]
	signatureOf(forged, "event")["value"] = other
	change := verifyEntry(w, w.client(nil), forged)
	if wantChange(t, "B", change, "", "retracted"); change.Record.ID != x {
		t.Errorf("B: %s was verified instead", change.Record.ID)
	}
	moved := w.entries()[2]
	moved["event_receipt"].(object)["index"] = 0
	wantChange(t, "C", verifyEntry(w, w.client(nil), moved), "", "active")

	for _, name := range []string{"event", "event_receipt"} {
		entry := w.entries()[0]
		w.rewrite(signatureOf(entry, name)["value"].(string), other)
		signatureOf(entry, name)["value"] = other
		if change := verifyEntry(w, w.client(nil), entry); trust.VerdictOf(change.Err()) != trust.No || change.Event != nil {
			t.Errorf("B, C: a forged %s that the record has too: %v", name, change.Err())
		}
	}
	if (trust.Change{}).Err() == nil || (trust.Change{Entry: change.Entry, Record: change.Record}).Err() == nil {
		t.Error("a change that nobody verified is a yes")
	}
}

func TestRec009AnEntryMustAgreeWithItsEvidence(t *testing.T) {
	w := newWorld(t)
	signer, stranger := w.newSigner(), w.newSigner()
	bystander := w.publish(signer, approval("Bystander"))
	w.retracted(signer, "X")
	next := w.supersede(signer, w.publish(signer, approval("Y")), approval("Y again"))
	w.revokeSince(stranger, 0)
	c := w.client(nil)
	for i, kind := range []string{"retracted", "superseded", "key_revocation"} {
		if change := verifyEntry(w, c, w.entries()[i]); change.Kind() != kind {
			t.Errorf("an honest entry is %q: %v", change.Kind(), change.Err())
		}
	}
	const lifecycle, superseded, revocation = 0, 1, 2
	late, elsewhere := "2099-01-01T00:00:00.000Z", strings.Replace(string(bystander), "localhost", "other.example", 1)
	for _, test := range []struct {
		entry   int
		members string // each gets the value; a dot leads into the evidence
		value   any
		reason  string
	}{
		{lifecycle, "recorded_at", late, "another time"},
		{lifecycle, "event.ctx_id", bystander, "another record"},
		{lifecycle, "event_receipt.ctx_id", bystander, "another record"},
		{lifecycle, "event.occurred_at", late, "not what the registry serves"},
		{lifecycle, "ctx_id event.ctx_id event_receipt.ctx_id", bystander, "not what the registry serves"},
		{lifecycle, "ctx_id event.ctx_id event_receipt.ctx_id", elsewhere, "another registry"},
		{lifecycle, "event_receipt.index", 1 << 40, "not what the registry serves"},
		{lifecycle, "lineage_id", bystander.Lineage(), "another lineage"},
		{lifecycle, "agent_id", stranger.DID(), "another producer"},
		{lifecycle, "kind", "erased", "kind must be"},
		{lifecycle, "superseded_by", next, "superseded_by"},
		{superseded, "recorded_at", late, "another time"},
		{superseded, "superseded_by", bystander, "another record"},
		{superseded, "ctx_id", next, "supersede itself"},
		{superseded, "lineage_id", bystander.Lineage(), "another lineage"},
		{superseded, "recorded_at registry_receipt.created_at", late, "not what the registry serves"},
		{superseded, "ctx_id", bystander, "does not supersede"}, // rec-006 E
		{revocation, "recorded_at", late, "another time"},
		{revocation, "ctx_id", bystander, "another record"},
		{revocation, "recorded_at registry_receipt.created_at", late, "not what the registry serves"},
		{revocation, "agent_id", signer.DID(), "another producer"}, // rec-006 F
	} {
		entry := w.entries()[test.entry]
		for path := range strings.FieldsSeq(test.members) {
			if outer, inner, isNested := strings.Cut(path, "."); isNested {
				entry[outer].(object)[inner] = test.value
			} else {
				entry[path] = test.value
			}
		}
		if err := verifyEntry(w, c, entry).Err(); trust.VerdictOf(err) != trust.No || !strings.Contains(err.Error(), test.reason) {
			t.Errorf("%+v: %v", test, err)
		}
	}
	want(t, c.Decide(t.Context(), gateOf(signer), bystander), trust.Yes, "")
}

func TestRec006ARevocationTakesOnlyItsOwnKeyAndAtOnce(t *testing.T) {
	w := newWorld(t)
	keys := w.webSigners("producer.example", 2)
	stolen, safe := w.retracted(keys[0], "Stolen"), w.publish(keys[1], approval("Safe"))
	w.mustEvent(keys[0], stolen, acdp.Republication)
	c := w.client(nil)
	want(t, c.Decide(t.Context(), gateOf(keys[0]), stolen, safe), trust.Yes, "") // so "none found" is cached
	w.publish(keys[1], acdp.RevocationDraft(keys[0].PublicKey().Fingerprint(), w.clock.Now().Add(-time.Hour), "", ""))

	changes := must(c.Changes(t.Context(), w.Authority(), acdp.ChangeQuery{})).Changes
	wantChange(t, "a thief's retraction", changes[0], "retracted", trust.Revoked)
	wantChange(t, "a thief's republication", changes[1], "", trust.Revoked)
	wantChange(t, "K", changes[2], "key_revocation", "active")
	want(t, c.Decide(t.Context(), gateOf(keys[0]), safe), trust.Yes, "")
}

func TestWhatAWatcherHasSeenOutlastsARestore(t *testing.T) {
	w, memory := newWorld(t), client.MemoryIn(t.TempDir())
	signer, robbed := w.newSigner(), w.newSigner()
	ids := []acdp.ID{w.publish(signer, approval("X")), w.publish(signer, approval("Y")), w.publish(robbed, approval("Z"))}
	backup := w.backUp()
	w.mustEvent(signer, ids[0], acdp.Retraction)
	w.supersede(signer, ids[1], approval("Y again"))
	w.revokeSince(robbed, time.Hour)
	w.watch(w.client(memory), client.Watch{})
	w.restore(backup)
	for _, id := range ids {
		want(t, w.client(nil).Decide(t.Context(), gateOf(signer, robbed), id), trust.Yes, "")
		want(t, w.client(memory).Decide(t.Context(), gateOf(signer, robbed), id), trust.No, "")
	}
}
