package acdp

import (
	"fmt"
	"maps"
	"strings"
	"time"

	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/did"
	"github.com/kedge-acdp/kedge/internal/protocol"
)

// A Draft is a record before it is signed. A Title is enough.
type Draft struct {
	Title       string
	Summary     string
	Description string
	Type        string // by default TypeAnalysis
	Domain      string
	Tags        []string

	// Visibility is Private by default, because publishing is permanent. With an
	// Audience the default is Restricted, under which the audience can find the record.
	Visibility   Visibility
	Audience     []string
	Contributors []string

	Anchors     []Anchor
	DerivedFrom []ID
	DataRefs    []DataRef
	// Metadata is an object in any form that canon.Marshal takes, such as a map or a struct.
	Metadata   any
	SchemaURI  string
	DataPeriod Period
	ExpiresAt  time.Time

	// Supersedes makes the draft the next version of a record. Nothing that the record
	// asserts is lost by omission: Sign fails with an *OmittedError unless the draft
	// states, keeps or drops its readers, type, anchors, expiry, sources, data and
	// metadata. An empty slice that is not nil states that there are none.
	Supersedes *Record
	// Keep takes from Supersedes all that the draft neither states nor drops.
	Keep bool
	// Drop names members of Supersedes that the new version goes without, as a body
	// names them: "expires_at", "derived_from", "metadata" and so on.
	Drop []string

	// Base is a JSON object with members of a body. The fields above override it.
	Base canon.Value
}

// Sign validates the draft and signs it as the signer's DID. To bound the time that a
// KMS takes, pass signer.WithContext(ctx).
func (d Draft) Sign(signer *did.Signer) (*Request, error) {
	changes, err := d.changes(signer.DID())
	if err != nil {
		return nil, err
	}
	// A lineage_id is a claim for the registry to check, outside the signature.
	for _, name := range [...]string{"content_hash", "signature", "lineage_id", "key_attestation"} {
		if d.Base.Get(name).Exists() {
			changes[name] = leftOut
		}
	}
	if id, hash := signer.KeyAttestation(); id != "" {
		changes["key_attestation"] = object{"ctx_id": id, "content_hash": hash}
	}
	content := canon.Extended{Base: d.Base, With: changes}
	unsigned, err := canon.Marshal(content)
	if err != nil {
		return nil, &Error{Code: SchemaViolation, Message: "the draft cannot be written as JSON", Cause: err}
	}
	if err := checkExact(content); err != nil {
		return nil, &Error{Code: SchemaViolation, Message: "the record would hold another number than the draft", Cause: err}
	}
	hash := hashOf(unsigned)
	changes["content_hash"] = hash
	delete(changes, "lineage_id")
	if changes["signature"], err = protocol.SignHash(signer, hash); err != nil {
		return nil, err
	}
	body, err := canon.From(content)
	if err != nil {
		return nil, err
	}
	return newRequest(body)
}

// leftOut removes a member from a canon.Extended.
var leftOut canon.Value

// changes returns what turns Base into all that the producer signs.
func (d Draft) changes(agent string) (object, error) {
	if d.Base.Exists() && d.Base.Kind() != canon.Object {
		return nil, Errorf(SchemaViolation, "a draft must be a JSON object")
	}
	if named := d.Base.Get("agent_id"); named.Exists() && named.Text() != agent {
		return nil, Errorf(KeyNotAuthorized, "the draft has an agent_id other than the signer's, %s", agent)
	}
	changes, err := d.overrides()
	if err != nil {
		return nil, err
	}
	if !d.states(changes, "visibility") && d.hasAudience() && !d.keepsVisibility() {
		changes["visibility"] = string(Restricted)
	}
	if err := d.succeed(changes, agent); err != nil {
		return nil, err
	}

	if anchors := d.Base.Get("anchors"); len(d.Anchors) == 0 && (d.Anchors != nil || anchors.Kind() == canon.Array && anchors.Len() == 0) {
		changes["anchors"] = leftOut
	}
	changes["agent_id"] = agent
	for _, member := range draftDefaults {
		if !d.states(changes, member.name) {
			changes[member.name] = member.value
		}
	}
	return changes, nil
}

func (d Draft) hasAudience() bool {
	return len(d.Audience) > 0 || d.Audience == nil && d.Base.Get("audience").Len() > 0
}

func (d Draft) states(changes object, name string) bool {
	_, changed := changes[name]
	return changed || d.Base.Get(name).Exists()
}

var draftDefaults = []struct {
	name  string
	value any
}{
	{"acdp_version", Version},
	{"contributors", canon.Raw("[]")},
	{"data_refs", canon.Raw("[]")},
	{"derived_from", canon.Raw("[]")},
	{"supersedes", nil},
	{"type", TypeAnalysis},
	{"version", canon.Raw("1")},
	{"visibility", string(Private)},
}

// overrides returns the members that replace those of Base.
func (d Draft) overrides() (object, error) {
	given := make(object, 14)
	put(given, "title", d.Title)
	put(given, "summary", d.Summary)
	put(given, "description", d.Description)
	put(given, "type", d.Type)
	put(given, "domain", d.Domain)
	put(given, "visibility", string(d.Visibility))
	put(given, "schema_uri", d.SchemaURI)
	put(given, "metadata", d.Metadata)
	put(given, "expires_at", draftTime(d.ExpiresAt, d.Base.Get("expires_at")))
	putList(given, "tags", d.Tags)
	putList(given, "audience", d.Audience)
	putList(given, "contributors", d.Contributors)
	putList(given, "derived_from", d.DerivedFrom)
	period := d.Base.Get("data_period")
	if start, end := draftTime(d.DataPeriod.Start, period.Get("start")), draftTime(d.DataPeriod.End, period.Get("end")); start != "" || end != "" {
		given["data_period"] = canon.Extended{Base: period, With: withExtra(nil, object{"start": start, "end": end})}
	}
	if d.Anchors != nil {
		anchors := make([]any, len(d.Anchors))
		for i, a := range d.Anchors {
			anchors[i] = a.members()
		}
		given["anchors"] = anchors
	}
	if d.DataRefs != nil {
		refs := make([]any, len(d.DataRefs))
		for i, ref := range d.DataRefs {
			var err error
			if refs[i], err = ref.members(); err != nil {
				return nil, fmt.Errorf("data_refs[%d]: %w", i, err)
			}
		}
		given["data_refs"] = refs
	}
	return given, nil
}

// put and putList add a member unless its value is the zero one.
func put[T comparable](members object, name string, value T) {
	var zero T
	if value != zero {
		members[name] = value
	}
}

func putList[T any](members object, name string, list []T) {
	if list != nil {
		members[name] = list
	}
}

// draftTime returns t, or else the written time, in UTC with exactly three decimals
// (RFC-ACDP-0001 §5.3): the reference refuses a request with some other spellings.
// It returns "" to leave the written value to the schema.
func draftTime(t time.Time, written canon.Value) string {
	if !t.IsZero() {
		return FormatTime(t)
	}
	if !written.Exists() {
		return ""
	}
	// Python, PostgreSQL and date(1) print a space for the T, or a shorter offset.
	text := strings.ToUpper(strings.Replace(written.Text(), " ", "T", 1))
	for _, zone := range [...]string{"Z07:00", "Z0700", "Z07"} {
		if t, err := time.Parse(secondsLayout+zone, text); err == nil {
			return FormatTime(t)
		}
	}
	return ""
}

// withExtra returns extra together with those of the members that are set.
func withExtra(extra map[string]any, members object) object {
	maps.DeleteFunc(members, func(_ string, value any) bool { return value == "" || value == int64(0) })
	for name, value := range extra {
		if _, ok := members[name]; !ok {
			members[name] = value
		}
	}
	return members
}
