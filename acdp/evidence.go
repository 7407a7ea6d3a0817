package acdp

import (
	"bytes"
	"strings"

	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/did"
	"github.com/kedge-acdp/kedge/internal/bundle"
)

// maxObservations bounds the snapshots, and the searches, of one DID.
const maxObservations = 1000

// Evidence is a bundle of all that VerifyChain needs (RFC-ACDP-0017 §4). It is well
// formed, but nothing in it has been verified.
type Evidence struct{ json canon.Value }

// ParseEvidence reads a bundle of at most 256 MiB. One that breaks its schema
// anywhere is refused whole.
func ParseEvidence(text []byte) (*Evidence, error) {
	if len(text) > bundle.MaxBytes {
		return nil, Errorf(PayloadTooLarge, "an evidence bundle must have at most %d MiB", bundle.MaxBytes>>20)
	}
	parsed, err := parseAs(evidenceShape, text)
	if err != nil {
		return nil, recode(SchemaViolation, "the evidence bundle", err)
	}
	return &Evidence{parsed}, nil
}

// IsEvidence reports whether a document claims to be a bundle instead of a record.
func (u *Unverified) IsEvidence() bool {
	return u.body.Get("evidence_version").Exists() && !u.body.Get("signature").Exists()
}

// Roots returns the records that the bundle says it was gathered for.
func (e *Evidence) Roots() []ID { return textsOf[ID](e.json.Get("roots")) }

// IsPublic reports whether every record in the bundle is public.
func (e *Evidence) IsPublic() bool {
	for _, entry := range e.json.Get("contexts").Members() {
		if bodyOf(entry).Visibility() != Public {
			return false
		}
	}
	return true
}

// Copies returns the other records in the bundle that claim a record's content.
func (e *Evidence) Copies(record *Record) (ids []ID) {
	for id, entry := range e.json.Get("contexts").Members() {
		if ID(id) != record.ID() && bodyOf(entry).ContentHash() == record.ContentHash() {
			ids = append(ids, ID(id))
		}
	}
	return ids
}

// JSON returns the bundle in canonical form.
func (e *Evidence) JSON() []byte { return bytes.Clone(e.json.Raw()) }

// bodyOf returns the body in an entry of a bundle's contexts.
func bodyOf(entry canon.Value) fields { return fields{entry.Get("body")} }

// An Omission is why a bundle lacks a record.
type Omission string

// The omissions.
const (
	Withheld       Omission = "withheld" // by policy
	NotRetrievable Omission = "not_retrievable"
	OverLimit      Omission = "limit"
)

var hostedDIDText = formatted(func(id string) bool { return IsDID(id) && !did.IsKey(id) }, "must be a DID other than a did:key")

var evidenceEntryShape = allOf(
	closed(members{
		"body":              bodySchema,
		"registry_receipt?": receiptShape,
		"lifecycle_events?": list(eventShape, 1, unbounded),
		"event_receipts?":   list(eventReceiptShape, 1, unbounded),
		"log_inclusion?":    allOf(inclusionShape, open(members{"leaf?": open(nil), "witness_signatures?": forbidden("belongs in checkpoints")})),
	}),
	func(entry canon.Value) *violation {
		if entry.Get("event_receipts").Exists() && !entry.Get("lifecycle_events").Exists() {
			return broken("is required with event_receipts").within("lifecycle_events")
		}
		return nil
	},
)

var evidenceShape = annotated(closed(members{
	"evidence_version": oneOf(bundle.Version),
	"roots?":           list(idText, 0, unbounded),
	"exported_at?":     exactTimeText,
	"contexts":         keyedBy(idText, evidenceEntryShape),
	"did_documents?": keyedBy(hostedDIDText, list(closed(members{
		"document":     open(nil),
		"observed_at":  exactTimeText,
		"observed_by?": text(0, 256),
		"source?":      uriText,
	}), 1, maxObservations)),
	"revocation_discovery?": keyedBy(didText, list(closed(members{
		"vantage":      hostnameText,
		"outcome":      oneOf(bundle.DiscoveryRevoked, bundle.DiscoveryNotRevoked, bundle.DiscoveryUnknown),
		"completed_at": exactTimeText,
	}), 1, maxObservations)),
	"checkpoints?": list(closed(members{
		"checkpoint":    checkpointShape,
		"cosignatures?": list(cosignatureShape, 0, unbounded),
	}), 0, unbounded),
	"consistency_proofs?": list(closed(members{
		"log_id":           text(1, unbounded),
		"first_tree_size":  atLeast(0),
		"second_tree_size": atLeast(0),
		"consistency_path": list(hashText, 0, unbounded),
	}), 0, unbounded),
	"omitted?": list(closed(members{"ctx_id": idText, "reason": oneOf(Withheld, NotRetrievable, OverLimit)}), 0, unbounded),
}))

// annotated lets an object have notes for people, whose names begin with _.
func annotated(s shape) shape {
	return func(value canon.Value) *violation {
		if value.Kind() != canon.Object {
			return s(value)
		}
		return s(value.Filter(func(name string) bool { return !strings.HasPrefix(name, "_") }))
	}
}

// keyedBy is the shape of an object that maps names of one kind to values of another.
func keyedBy(key, item shape) shape {
	return allOf(open(nil), func(value canon.Value) *violation {
		for name, member := range value.Members() {
			asText, _ := canon.From(name) // it was JSON text before
			if found := key(asText); found != nil {
				return &violation{rule: "has a name that " + found.rule, unknownName: name}
			}
			if found := item(member); found != nil {
				return found.within("[" + name + "]")
			}
		}
		return nil
	})
}
