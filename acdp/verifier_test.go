package acdp_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/did"
)

var anchored = acdp.Draft{
	Title: "t", Visibility: acdp.Public, Metadata: object{"n": 1 << 53},
	Anchors: []acdp.Anchor{{Scheme: "a.one", Hash: someHash}, {Scheme: "a.two", Hash: someHash, Extra: object{"x": 1}}},
}

func TestEachTamperingFailsItsOwnStage(t *testing.T) {
	w := newWorld()
	other := w.publish(acdp.Draft{Title: "other"}, w.second, noon)
	set := func(value any, path ...any) func(object) {
		return func(e object) { member(e, path[:len(path)-1]...)[path[len(path)-1].(string)] = value }
	}
	for name, c := range map[string]struct {
		tamper func(envelope object)
		stage  acdp.Stage
		code   acdp.Code
	}{
		"title":           {set("u", "body", "title"), acdp.StageContentHash, acdp.HashMismatch},
		"a new member":    {set(1, "body", "future"), acdp.StageContentHash, acdp.HashMismatch},
		"an extra member": {set(2, "body", "anchors", 1, "x"), acdp.StageContentHash, acdp.HashMismatch},
		"anchor order": {func(e object) {
			set([]any{member(e, "body", "anchors", 1), member(e, "body", "anchors", 0)}, "body", "anchors")(e)
		}, acdp.StageContentHash, acdp.HashMismatch},
		"signature":         {set(member(other, "body", "signature"), "body", "signature"), acdp.StageSignature, acdp.InvalidSignature},
		"origin":            {set("other.example", "body", "origin_registry"), acdp.StageSchema, acdp.SchemaViolation},
		"lineage":           {set("lin:"+someHash, "body", "lineage_id"), acdp.StageSchema, acdp.SchemaViolation},
		"status":            {set("ACTIVE", "registry_state", "status"), acdp.StageSchema, acdp.SchemaViolation},
		"the body's date":   {set("2020-01-01T00:00:00.000Z", "body", "created_at"), acdp.StageReceipt, acdp.InvalidReceipt},
		"another receipt":   {set(other["registry_receipt"], "registry_receipt"), acdp.StageReceipt, acdp.InvalidReceipt},
		"the receipt's key": {set(someHash, "registry_receipt", "key_fingerprint"), acdp.StageReceipt, acdp.InvalidReceipt},
		"both dates": {func(e object) {
			set("2020-01-01T00:00:00.000Z", "body", "created_at")(e)
			set("2020-01-01T00:00:00.000Z", "registry_receipt", "created_at")(e)
		}, acdp.StageReceipt, acdp.InvalidReceipt},
		"another proof": {set(other["log_inclusion"], "log_inclusion"), acdp.StageLog, acdp.InvalidLogProof},
		"a longer path": {set([]any{someHash}, "log_inclusion", "inclusion_path"), acdp.StageLog, acdp.InvalidLogProof},
		"the tree size": {set(2, "log_inclusion", "tree_size"), acdp.StageLog, acdp.InvalidLogProof},
		"the root":      {set(someHash, "log_inclusion", "log_checkpoint", "root_hash"), acdp.StageLog, acdp.InvalidLogProof},
	} {
		t.Run(name, func(t *testing.T) {
			envelope := w.publish(anchored, w.first, noon)
			wantCheck(t, w.verify(envelope), c.stage, acdp.Passed, "")
			c.tamper(envelope)
			report := w.verify(envelope)
			wantCheck(t, report, c.stage, acdp.Failed, c.code)
			if record, _ := report.Record(); record != nil {
				t.Error("got a record")
			}
			if want := c.stage == acdp.StageReceipt || c.stage == acdp.StageLog; (report.Authentic() != nil) != want {
				t.Errorf("authentic should be %v", want)
			}
		})
	}
}

func TestARecordShowsOnlyWhatWasSigned(t *testing.T) {
	// Both numbers are the same double, so both have the signed hash.
	text := bytes.Replace(must(anchored.Sign(keySigner(1))).JSON(), []byte("9007199254740992"), []byte("9007199254740993"), 1)
	document := must(acdp.Parse(text))
	clear(text)
	record := must(new(acdp.Verifier).Verify(t.Context(), document).Record())
	if got := string(record.Metadata().Raw()); got != `{"n":9007199254740992}` {
		t.Errorf("metadata is %s", got)
	}
}

func TestOfflineWaivesTheRegistrysKeyButNotTheProducers(t *testing.T) {
	w := newWorld()
	byKey, byWeb := w.publish(anchored, keySigner(5), noon), w.publish(anchored, w.first, noon)
	clear(w.documents)

	report := w.verify(byKey)
	for _, stage := range []acdp.Stage{acdp.StageReceipt, acdp.StageLog, acdp.StageStatus, acdp.StageRevocation} {
		wantCheck(t, report, stage, acdp.Unchecked, "")
	}
	if record := must(report.Record()); record.Receipt() != nil || record.Inclusion() != nil {
		t.Error("the record has evidence that nothing verified")
	}
	wantCheck(t, w.verify(byWeb), acdp.StageSignature, acdp.Undecided, acdp.KeyResolutionUnreachable)
}

func TestRetiredKeys(t *testing.T) {
	w := newWorld()
	envelope := w.publish(anchored, w.first, noon)
	w.host(producerDID, retired(w.first), w.second.Method())
	w.host(w.registry.DID(), retired(w.registry))

	if record := must(w.verify(envelope).Record()); record.Key().Current || record.Receipt().Key().Current {
		t.Error("retired keys pass as current")
	}
	wantCheck(t, w.verify(member(envelope, "body")), acdp.StageSignature, acdp.Failed, acdp.KeyNotAuthorized)

	delete(w.documents, w.registry.DID())
	wantCheck(t, w.verify(envelope), acdp.StageSignature, acdp.Undecided, acdp.KeyResolutionUnreachable)

	w.host(producerDID, w.second.Method())
	wantCheck(t, w.verify(envelope), acdp.StageSignature, acdp.Failed, acdp.KeyResolutionFailed)
}

func TestRevocations(t *testing.T) {
	other := webSigner("did:web:other.example", 8)
	for name, c := range map[string]struct {
		since  time.Duration // after the record
		signer func(*world) (*did.Signer, string)
		change func(*world, object)
		want   acdp.KeyStanding
	}{
		"a moment after the record": {since: time.Millisecond, want: acdp.KeyPreCompromise},
		"at the same moment":        {want: acdp.KeyRevoked},
		"without a receipt": {
			since: time.Hour, want: acdp.KeyUnplaceable, change: func(_ *world, e object) { delete(e, "registry_receipt") },
		},
		"under a retired registry key": {
			since: time.Hour, want: acdp.KeyUnplaceable, change: func(w *world, _ object) { w.host(w.registry.DID(), retired(w.registry)) },
		},
		"on the registry's word": {want: acdp.KeyRevoked, signer: func(w *world) (*did.Signer, string) { return w.registry, producerDID }},
		"for another controller": {signer: func(w *world) (*did.Signer, string) { return w.registry, other.DID() }},
		"by another producer":    {signer: func(*world) (*did.Signer, string) { return other, "" }},
	} {
		w := newWorld()
		w.host(other.DID(), other.Method())
		envelope := w.publish(anchored, w.first, noon)
		signer, controller := w.second, ""
		if c.signer != nil {
			signer, controller = c.signer(w)
		}
		// A later boundary never narrows an earlier one.
		for _, since := range []time.Duration{c.since + time.Hour, c.since, c.since + 2*time.Hour} {
			draft := acdp.RevocationDraft(w.first.PublicKey().Fingerprint(), noon.Add(since), controller, "")
			w.Revocations = append(w.Revocations, must(w.VerifyRevocation(t.Context(), unverified(w.publish(draft, signer, noon)))))
		}
		if c.change != nil {
			c.change(w, envelope)
		}
		report := w.verify(envelope)
		got, _ := report.Revocation()
		if refused := c.want == acdp.KeyRevoked || c.want == acdp.KeyUnplaceable; got != c.want || errors.Is(report.Err(), acdp.ErrRevoked) != refused {
			t.Errorf("%s: got %q and %v, want %q", name, got, report.Err(), c.want)
		}
	}
}

func TestEvents(t *testing.T) {
	w := newWorld()
	history := func(kinds ...acdp.EventType) (envelope, state object) {
		envelope = w.publish(anchored, w.first, noon)
		for i, kind := range kinds {
			w.addEvent(envelope, w.second, kind, noon.Add(time.Duration(i)*time.Minute))
		}
		return envelope, member(envelope, "registry_state")
	}

	envelope, state := history(acdp.Retraction)
	state["status"] = "active"
	if err := w.verify(envelope).Err(); !errors.Is(err, acdp.ErrRetracted) || !strings.Contains(err.Error(), "because") {
		t.Errorf("a signed retraction under the status active: %v", err)
	}

	envelope, state = history(acdp.Retraction, acdp.Republication)
	events := must(w.verify(envelope).Record()).Events()
	if len(events) != 2 || !events[1].Signed || !events[1].AcceptedAt.Equal(noon.Add(time.Minute)) {
		t.Errorf("events: %+v", events)
	}
	member(state, "lifecycle_events", 1)["reason"] = "forged"
	delete(state, "event_receipts")
	wantCheck(t, w.verify(envelope), acdp.StageEvents, acdp.Failed, acdp.InvalidSignature)

	envelope, state = history(acdp.Retraction, acdp.Republication)
	for _, list := range []string{"lifecycle_events", "event_receipts"} {
		state[list] = state[list].([]any)[1:]
	}
	wantCheck(t, w.verify(envelope), acdp.StageEvents, acdp.Failed, acdp.InvalidReceipt)

	envelope, state = history(acdp.Retraction, acdp.Republication, acdp.Retraction)
	state["lifecycle_events"] = append(state["lifecycle_events"].([]any), member(state, "lifecycle_events", 1))
	state["status"] = "active"
	delete(state, "event_receipts")
	if report := w.verify(envelope); report.Authentic().Status() != acdp.Retracted {
		t.Errorf("a replayed republication: %v", report.Checks())
	}

	envelope, _ = history()
	w.addEvent(envelope, w.registry, acdp.Retraction, noon.Add(time.Hour))
	w.addEvent(envelope, w.registry, acdp.Republication, noon)
	wantCheck(t, w.verify(envelope), acdp.StageEvents, acdp.Failed, acdp.InvalidReceipt)
}

func TestARecordExpiresByItsOwnSignedDate(t *testing.T) {
	w := newWorld()
	record := must(w.verify(w.publish(acdp.Draft{Title: "t", ExpiresAt: noon}, w.first, noon)).Record())
	if record.Status() != acdp.Expired || record.IsCurrent() {
		t.Errorf("status %s", record.Status())
	}
}

// Whatever verifies must be the content that was signed.
func FuzzVerify(f *testing.F) {
	w := newWorld()
	envelope := w.publish(anchored, w.first, noon)
	w.addEvent(envelope, w.first, acdp.Retraction, noon)
	request := must(anchored.Sign(w.first))
	f.Add(must(json.Marshal(envelope)))
	f.Add(must(json.Marshal(envelope["body"])))
	f.Add(request.JSON())
	f.Add(requestWith(embeddedRef + `{"encoding":"base64","content":"AA=="}}],"expires_at":"2016-12-31T23:59:60Z"`))
	f.Fuzz(func(t *testing.T, text []byte) {
		if _, err := acdp.ParseRequest(text); err != nil && acdp.OutcomeOf(err) != acdp.Failed {
			t.Errorf("a refusal without a code: %v", err)
		}
		document, err := acdp.Parse(text)
		if err != nil {
			return
		}
		if record := w.Verify(t.Context(), document).Authentic(); record != nil && must(acdp.ContentHash(record.Body())) != request.ContentHash() {
			t.Errorf("verified %s", record.JSON())
		}
	})
}
