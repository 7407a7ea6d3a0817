package acdp_test

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"encoding/json"
	"testing"
	"time"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/did"
	"github.com/kedge-acdp/kedge/internal/issuer"
)

const (
	authority   = "registry.example"
	producerDID = "did:web:producer.example"
	someHash    = "sha256:00112233445566778899aabbccddeeff00112233445566778899aabbccddeeff"
)

var noon = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

type object = map[string]any

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// keySigner returns the did:key signer of a fixed test key.
func keySigner(seed byte) *did.Signer {
	return must(did.NewSigner(ed25519.NewKeyFromSeed(bytes.Repeat([]byte{seed}, ed25519.SeedSize))))
}

func webSigner(id string, seed byte) *did.Signer { return must(keySigner(seed).As(id, "")) }

func retired(signer *did.Signer) did.Method {
	method := signer.Method()
	method.Current = false
	return method
}

// A world is a registry's key, a did:web producer with two keys, and a verifier
// that knows them.
type world struct {
	*acdp.Verifier
	documents               did.Documents
	registry, first, second *did.Signer
	issuer                  *issuer.Issuer
}

func newWorld() *world {
	w := &world{
		documents: did.Documents{},
		registry:  webSigner(acdp.RegistryDID(authority), 1),
		first:     webSigner(producerDID, 2),
		second:    webSigner(producerDID, 3),
	}
	w.Verifier = &acdp.Verifier{Resolver: w.documents, Now: func() time.Time { return noon.Add(24 * time.Hour) }}
	w.issuer = must(issuer.New(authority, w.registry))
	w.host(w.registry.DID(), w.registry.Method())
	w.host(producerDID, w.first.Method(), w.second.Method())
	return w
}

func (w *world) host(id string, methods ...did.Method) {
	w.documents[id] = must(did.NewDocument(id, methods...))
}

// publish returns the envelope that a registry would serve, as the only leaf of its log.
func (w *world) publish(draft acdp.Draft, signer *did.Signer, at time.Time) object {
	record := must(w.Admit(context.Background(), must(draft.Sign(signer)), authority))
	accepted := must(w.issuer.Accept(record, "", at))
	logID := w.issuer.LogID("1")
	return object{
		"body":             decode(accepted.Body),
		"registry_state":   object{"status": "active"},
		"registry_receipt": decode(accepted.Receipt),
		"log_inclusion": object{
			"log_id": logID, "leaf_index": 0, "tree_size": 1, "inclusion_path": []any{},
			"log_checkpoint": decode(must(w.issuer.Checkpoint(logID, 1, accepted.LeafHash, at))),
		},
	}
}

// addEvent appends a signed event and its receipt to an envelope.
func (w *world) addEvent(envelope object, signer *did.Signer, kind acdp.EventType, at time.Time) {
	body, state := unverified(envelope), member(envelope, "registry_state")
	request := must(acdp.SignEvent(signer, body.ID(), kind, "because", at))
	event := must(w.AdmitEvent(context.Background(), request, kind, body.ID(), body.Agent()))
	events, _ := state["lifecycle_events"].([]any)
	receipts, _ := state["event_receipts"].([]any)
	state["lifecycle_events"] = append(events, decode(event.JSON()))
	state["event_receipts"] = append(receipts, decode(must(w.issuer.EventReceipt(event, len(events), at))))
	state["status"] = map[acdp.EventType]string{acdp.Retraction: "retracted", acdp.Republication: "active"}[kind]
}

func (w *world) verify(document object) *acdp.Report {
	return w.Verify(context.Background(), unverified(document))
}

func decode(text []byte) (document object) {
	if err := json.Unmarshal(text, &document); err != nil {
		panic(err)
	}
	return document
}

func unverified(document object) *acdp.Unverified {
	return must(acdp.Parse(must(json.Marshal(document))))
}

func parseJSON(text string) canon.Value { return must(canon.Parse([]byte(text))) }

// member walks into a document by names and indexes.
func member(document any, path ...any) object {
	for _, step := range path {
		if name, ok := step.(string); ok {
			document = document.(object)[name]
		} else {
			document = document.([]any)[step.(int)]
		}
	}
	return document.(object)
}

func wantCheck(t *testing.T, report *acdp.Report, stage acdp.Stage, outcome acdp.Outcome, code acdp.Code) {
	t.Helper()
	if check := report.Check(stage); check.Outcome != outcome || acdp.CodeOf(check.Err) != code {
		t.Errorf("%s is %s (%v), want %s with code %q\nall checks: %v", stage, check.Outcome, check.Err, outcome, code, report.Checks())
	}
}
