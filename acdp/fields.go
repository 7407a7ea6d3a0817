package acdp

import (
	"slices"
	"time"

	"github.com/kedge-acdp/kedge/canon"
)

// Version is the version of ACDP that this package implements.
const Version = "0.5.0"

// The standard record types. Any other is written namespace:name.
const (
	TypeAlert         = "alert"
	TypeAnalysis      = "analysis"
	TypeDataSnapshot  = "data_snapshot"
	TypeKeyRevocation = "key-revocation"
	TypePrediction    = "prediction"
)

// Visibility says who may read and find a record.
type Visibility string

// The visibilities.
const (
	Public     Visibility = "public"     // anyone
	Restricted Visibility = "restricted" // its producer and its audience
	Private    Visibility = "private"    // the same, but only its producer can find it
)

// A Period is the time that a record's data covers.
type Period struct{ Start, End time.Time }

// An Anchor ties a record to an outside artifact by that artifact's digest.
type Anchor struct {
	Scheme string // how the digest is computed, such as kedge.file
	Hash   string // sha256:HEX
	URI    string // an optional hint, which nothing in Kedge fetches
	// Extra holds any other members. In a record that was read, each is a canon.Value.
	Extra map[string]any
}

func (a Anchor) members() object {
	return withExtra(a.Extra, object{"scheme": a.Scheme, "content_hash": a.Hash, "uri": a.URI})
}

// MarshalJSON returns the anchor as a record holds it.
func (a Anchor) MarshalJSON() ([]byte, error) {
	members := a.members()
	text, err := canon.Marshal(members)
	if err != nil {
		return nil, err
	}
	return text, checkExact(members)
}

// fields reads a body. Unverified, Request and Record all have its methods.
type fields struct{ body canon.Value }

// Body returns the body in canonical form, unknown members included.
func (f fields) Body() canon.Value { return f.body }

// ID returns the ctx_id, or "" before a registry has assigned one. Like Lineage
// and CreatedAt it is outside the producer's signature: a receipt vouches for it.
func (f fields) ID() ID { return ID(f.text("ctx_id")) }

// Lineage returns the lineage_id, or "" before a registry has assigned one.
func (f fields) Lineage() LineageID { return LineageID(f.text("lineage_id")) }

// CreatedAt returns when the registry says that it accepted the record.
func (f fields) CreatedAt() time.Time { return timeOf(f.text("created_at")) }

// Agent returns the DID of the producer, who signs the record.
func (f fields) Agent() string { return f.text("agent_id") }

// KeyID returns the DID URL of the signing key.
func (f fields) KeyID() string { return f.body.Get("signature").Get("key_id").Text() }

// ContentHash returns the hash that the producer signs.
func (f fields) ContentHash() string { return f.text("content_hash") }

// Version returns the record's place in its lineage, from 1.
func (f fields) Version() int64 { return intOf(f.body.Get("version")) }

// Supersedes returns the version before this one, or "".
func (f fields) Supersedes() ID { return ID(f.text("supersedes")) }

// Title returns the title.
func (f fields) Title() string { return f.text("title") }

// Summary returns the summary, or "".
func (f fields) Summary() string { return f.text("summary") }

// Description returns the description, or "".
func (f fields) Description() string { return f.text("description") }

// Type returns the record's type.
func (f fields) Type() string { return f.text("type") }

// Domain returns the subject domain, or "".
func (f fields) Domain() string { return f.text("domain") }

// SchemaURI returns the URI of the metadata's schema, or "".
func (f fields) SchemaURI() string { return f.text("schema_uri") }

// Visibility returns who may read the record.
func (f fields) Visibility() Visibility { return Visibility(f.text("visibility")) }

// Audience returns the DIDs that may read a record that is not public.
func (f fields) Audience() []string { return textsOf[string](f.body.Get("audience")) }

// Contributors returns the DIDs that are credited. They gain no rights by it.
func (f fields) Contributors() []string { return textsOf[string](f.body.Get("contributors")) }

// Tags returns the tags.
func (f fields) Tags() []string { return textsOf[string](f.body.Get("tags")) }

// DerivedFrom returns the records that this one builds on.
func (f fields) DerivedFrom() []ID { return textsOf[ID](f.body.Get("derived_from")) }

// Metadata returns the producer's own structured data, if it exists.
func (f fields) Metadata() canon.Value { return f.body.Get("metadata") }

// ExpiresAt returns when the record stops being current, or the zero time.
func (f fields) ExpiresAt() time.Time { return timeOf(f.text("expires_at")) }

// DataPeriod returns the time that the data covers, or the zero Period.
func (f fields) DataPeriod() Period {
	period := f.body.Get("data_period")
	return Period{timeOf(period.Get("start").Text()), timeOf(period.Get("end").Text())}
}

// Anchors returns the anchors, in the order in which they were signed.
func (f fields) Anchors() []Anchor {
	var anchors []Anchor
	for _, value := range f.body.Get("anchors").Elements() {
		var anchor Anchor
		for name, member := range value.Members() {
			switch name {
			case "scheme":
				anchor.Scheme = member.Text()
			case "content_hash":
				anchor.Hash = member.Text()
			case "uri":
				anchor.URI = member.Text()
			default:
				if anchor.Extra == nil {
					anchor.Extra = map[string]any{}
				}
				anchor.Extra[name] = member
			}
		}
		anchors = append(anchors, anchor)
	}
	return anchors
}

// HasAnchor reports whether the record anchors this digest under this scheme.
func (f fields) HasAnchor(scheme, hash string) bool {
	return slices.ContainsFunc(f.Anchors(), func(a Anchor) bool { return a.Scheme == scheme && a.Hash == hash })
}

func (f fields) text(name string) string { return f.body.Get(name).Text() }

// ContentHash computes the content hash of a body or a draft: the hash of all
// that its producer signs, which is everything but the hash, the signature and
// the four fields that a registry assigns.
func ContentHash(body canon.Value) (string, error) {
	digest, err := body.Sum(canon.RFC8785, isProducerContent)
	return FormatHash(digest), err
}

func isProducerContent(name string) bool {
	switch name {
	case "content_hash", "signature", "ctx_id", "lineage_id", "origin_registry", "created_at":
		return false
	}
	return true
}

const hashMismatchMessage = "content_hash is not the hash of the content"

func (f fields) checkContentHash() error {
	if hashMembers(f.body, isProducerContent) != f.ContentHash() {
		return Errorf(HashMismatch, hashMismatchMessage)
	}
	return nil
}
