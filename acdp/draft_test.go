package acdp_test

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/did"
)

func TestATitleIsEnough(t *testing.T) {
	signer := webSigner(producerDID, 2)
	request := must(acdp.Draft{Title: "R&D <q3>"}.Sign(signer))
	const content = `{"acdp_version":"0.5.0","agent_id":"did:web:producer.example","contributors":[],"data_refs":[],` +
		`"derived_from":[],"supersedes":null,"title":"R&D <q3>","type":"analysis","version":1,"visibility":"private"}`
	if want := fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(content))); request.ContentHash() != want {
		t.Errorf("signed %s, want the hash of %s", request.JSON(), content)
	}
}

func TestEveryFieldSurvivesSigningAndVerifying(t *testing.T) {
	for _, algorithm := range []did.Algorithm{did.Ed25519, did.P256} {
		want := acdp.Draft{
			Title: "Title", Summary: "Summary", Description: "Description", Type: "acme:report", Domain: "energy",
			Tags: []string{"b", "a"}, Visibility: acdp.Restricted, Audience: []string{"did:web:reader.example"},
			Contributors: []string{"did:example:helper"}, SchemaURI: "https://schemas.example/report",
			DerivedFrom: []acdp.ID{"acdp://registry.example/0b9f1c3e-7a52-4d0c-9d57-2f6f4c1b8e01"},
			DataPeriod:  acdp.Period{Start: noon, End: noon.Add(time.Hour)}, ExpiresAt: noon.AddDate(100, 0, 0),
			Anchors: []acdp.Anchor{{Scheme: "z.last", Hash: someHash, URI: "urn:x:1"}, {Scheme: "a.first", Hash: someHash}},
			DataRefs: []acdp.DataRef{
				{Type: "raw_data", Location: "https://data.example/1", Hash: someHash, Size: 7, Format: "csv", Description: "d", SchemaVersion: "2"},
				{Type: "primary_result", Embedded: []byte{0, 0xff}, Encoding: "base64"},
				{Type: "derived_data", Embedded: []byte("größe"), Encoding: "utf8"},
				{Type: "supporting_info", Embedded: []byte(`{"a":[1]}`), Encoding: "json"},
			},
		}
		signer := must(did.NewSigner(must(did.GenerateKey(algorithm))))
		r := must(new(acdp.Verifier).Verify(t.Context(), must(acdp.Parse(must(want.Sign(signer)).JSON()))).Record())
		got := acdp.Draft{
			Title: r.Title(), Summary: r.Summary(), Description: r.Description(), Type: r.Type(), Domain: r.Domain(),
			Tags: r.Tags(), Visibility: r.Visibility(), Audience: r.Audience(), Contributors: r.Contributors(), SchemaURI: r.SchemaURI(),
			DerivedFrom: r.DerivedFrom(), DataPeriod: r.DataPeriod(), ExpiresAt: r.ExpiresAt(), Anchors: r.Anchors(), DataRefs: r.DataRefs(),
		}
		if diff := cmp.Diff(want, got, cmp.Comparer(func(a, b canon.Value) bool { return a == b })); diff != "" {
			t.Errorf("%s: %s", algorithm, diff)
		}
	}
}

type testRun struct {
	Passed int64     `json:"passed"`
	At     time.Time `json:"at"`
	Note   string    `json:"note,omitempty"`
}

func TestJSONDrafts(t *testing.T) {
	for _, c := range []struct {
		name, base string
		draft      acdp.Draft
		member     string
		want       string
	}{
		{"a field overrides", `{"title":"old"}`, acdp.Draft{Title: "new"}, "title", `"new"`},
		{"trailing zeros stay", `{"title":"t","expires_at":"2026-03-01T09:00:00.250Z"}`, acdp.Draft{}, "expires_at", `"2026-03-01T09:00:00.250Z"`},
		{"whole seconds get decimals", `{"title":"t","expires_at":"2026-03-01T09:00:00Z"}`, acdp.Draft{}, "expires_at", `"2026-03-01T09:00:00.000Z"`},
		{"a space stands for the T", `{"title":"t","expires_at":"2026-03-01 09:00:00+00:00"}`, acdp.Draft{}, "expires_at", `"2026-03-01T09:00:00.000Z"`},
		{"an offset in hours", `{"title":"t","expires_at":"2026-03-01 10:00:00.25+01"}`, acdp.Draft{}, "expires_at", `"2026-03-01T09:00:00.250Z"`},
		{"an offset without a colon", `{"title":"t","expires_at":"2026-03-01T14:30:00+0530"}`, acdp.Draft{}, "expires_at", `"2026-03-01T09:00:00.000Z"`},
		{"17 digits of a double", `{"title":"t","metadata":{"p":0.10000000000000001}}`, acdp.Draft{}, "metadata", `{"p":0.1}`},
		{"a struct", `{"title":"t"}`, acdp.Draft{Metadata: &testRun{Passed: 214, At: noon}}, "metadata", `{"at":"` + noon.Format(time.RFC3339) + `","passed":214}`},
		{"an audience can find the record", `{"title":"t","audience":["did:web:a.example"]}`, acdp.Draft{}, "visibility", `"restricted"`},
		{"unless it is to be private", `{"title":"t","visibility":"private"}`, acdp.Draft{Audience: []string{"did:web:a.example"}}, "visibility", `"private"`},
		{"an empty audience implies nothing", `{"title":"t","audience":["did:web:a.example"]}`, acdp.Draft{Audience: []string{}}, "visibility", `"private"`},
		{"nanoseconds are cut", `{"title":"t","expires_at":"2026-03-01T09:00:00.250999999Z"}`, acdp.Draft{}, "expires_at", `"2026-03-01T09:00:00.250Z"`},
		{"an offset becomes UTC", `{"title":"t","expires_at":"2026-03-01T10:00:00+01:00"}`, acdp.Draft{}, "expires_at", `"2026-03-01T09:00:00.000Z"`},
		{"a Go time gets three decimals in UTC", `{"title":"t"}`,
			acdp.Draft{ExpiresAt: time.Date(2026, 3, 1, 10, 0, 0, 250_900_000, time.FixedZone("", 3600))}, "expires_at", `"2026-03-01T09:00:00.250Z"`},
		{"a period is cut too", `{"title":"t","data_period":{"start":"2026-03-01T09:00:00.123456Z","end":"2026-03-02T00:00:00Z"}}`,
			acdp.Draft{}, "data_period", `{"end":"2026-03-02T00:00:00.000Z","start":"2026-03-01T09:00:00.123Z"}`},
		{"empty anchors are omitted", `{"title":"t","anchors":[]}`, acdp.Draft{}, "anchors", ``},
		{"an anchor keeps its extra members", `{"title":"t","anchors":[{"scheme":"a.b","x":{"y":1.0},"content_hash":"` + someHash + `"}]}`,
			acdp.Draft{}, "anchors", `[{"content_hash":"` + someHash + `","scheme":"a.b","x":{"y":1}}]`},
		{"names that differ in case are two", `{"title":"t","metadata":{"k":1,"K":2}}`, acdp.Draft{}, "metadata", `{"K":2,"k":1}`},
		{"empty tags stay", `{"title":"t","tags":[]}`, acdp.Draft{}, "tags", `[]`},
	} {
		c.draft.Base = parseJSON(c.base)
		request, err := c.draft.Sign(keySigner(1))
		if err != nil {
			t.Errorf("%s: %v", c.name, err)
		} else if got := string(request.Body().Get(c.member).Raw()); got != c.want {
			t.Errorf("%s: got %s, want %s", c.name, got, c.want)
		}
	}
}

func TestSigningRefusesANumberThatWouldChange(t *testing.T) {
	const number = `{"ns":1790000000123456789}`
	for name, draft := range map[string]acdp.Draft{
		"base":      {Base: parseJSON(`{"metadata":` + number + `}`)},
		"metadata":  {Metadata: object{"in": []any{parseJSON(number)}}},
		"Go value":  {Metadata: object{"ns": int64(1790000000123456789)}},
		"struct":    {Metadata: testRun{Passed: 1790000000123456789}},
		"typed map": {Metadata: map[string][]canon.Value{"in": {parseJSON(number)}}},
		"raw JSON":  {Metadata: json.RawMessage(number)},
		"anchor":    {Anchors: []acdp.Anchor{{Scheme: "a.b", Hash: someHash, Extra: object{"x": parseJSON(number)}}}},
		"embedded":  {DataRefs: []acdp.DataRef{{Embedded: []byte(number), Encoding: "json"}}},
	} {
		draft.Title = "t"
		if _, err := draft.Sign(keySigner(1)); err == nil || !strings.Contains(err.Error(), "string") {
			t.Errorf("%s: got %v, want the advice to write a string", name, err)
		}
	}
}

func TestASuccessorLosesNothingByOmission(t *testing.T) {
	w := newWorld()
	anchors := []acdp.Anchor{{Scheme: "a.b", Hash: someHash}}
	published := func(draft acdp.Draft) *acdp.Record {
		draft.Title = "t"
		return must(w.verify(w.publish(draft, w.first, noon)).Record())
	}
	anchored := published(acdp.Draft{Visibility: acdp.Public, Anchors: anchors})
	for name, c := range map[string]struct {
		draft acdp.Draft
		want  error
	}{
		"silent on visibility": {acdp.Draft{Supersedes: anchored, Anchors: anchors}, acdp.ErrVisibilityOmitted},
		"silent on an audience": {
			acdp.Draft{Supersedes: published(acdp.Draft{Audience: []string{"did:web:reader.example"}})}, acdp.ErrVisibilityOmitted,
		},
		"silent on anchors":     {acdp.Draft{Supersedes: anchored, Visibility: acdp.Public}, acdp.ErrAnchorsOmitted},
		"drops anchors aloud":   {acdp.Draft{Supersedes: anchored, Visibility: acdp.Public, Anchors: []acdp.Anchor{}}, nil},
		"states both in JSON":   {acdp.Draft{Supersedes: anchored, Base: parseJSON(`{"visibility":"private","anchors":[]}`)}, nil},
		"has nothing to forget": {acdp.Draft{Supersedes: published(acdp.Draft{})}, nil},
	} {
		c.draft.Title = "next"
		request, err := c.draft.Sign(w.second)
		if !errors.Is(err, c.want) {
			t.Errorf("%s: got %v, want %v", name, err, c.want)
		}
		if err == nil && (request.Version() != 2 || request.Supersedes() != c.draft.Supersedes.ID() || request.Anchors() != nil) {
			t.Errorf("%s: signed %s", name, request.JSON())
		}
	}
	if _, err := (acdp.Draft{Title: "t", Supersedes: anchored}).Sign(keySigner(9)); acdp.CodeOf(err) != acdp.NotAuthorized {
		t.Errorf("another signer's successor: %v", err)
	}
}

func TestASuccessorKeepsOrDropsEachMember(t *testing.T) {
	w := newWorld()
	old := must(w.verify(w.publish(acdp.Draft{
		Title: "Aproved", Summary: "s", Description: "d", Type: "acme:approval", Domain: "energy", Tags: []string{"a"},
		Visibility: acdp.Private, Audience: []string{"did:web:reader.example"}, Contributors: []string{"did:web:helper.example"},
		Anchors: []acdp.Anchor{{Scheme: "a.b", Hash: someHash}}, DataRefs: []acdp.DataRef{{Embedded: []byte("data")}},
		DerivedFrom: []acdp.ID{"acdp://registry.example/0b9f1c3e-7a52-4d0c-9d57-2f6f4c1b8e01"}, Metadata: object{"env": "staging"},
		SchemaURI: "https://schemas.example/1", DataPeriod: acdp.Period{Start: noon, End: noon}, ExpiresAt: noon.AddDate(1, 0, 0),
	}, w.first, noon)).Record())

	_, err := acdp.Draft{Title: "Approved", Supersedes: old}.Sign(w.first)
	omitted, _ := errors.AsType[*acdp.OmittedError](err)
	if omitted == nil || len(omitted.Members) != 9 {
		t.Fatalf("got %v, want every claim named", err)
	}

	kept := must(acdp.Draft{Title: "Approved", Supersedes: old, Keep: true}.Sign(w.first))
	var changed []string
	for name, member := range old.Body().Members() {
		if string(member.Raw()) != string(kept.Body().Get(name).Raw()) {
			changed = append(changed, name)
		}
	}
	if got := strings.Join(changed, " "); got != "content_hash created_at ctx_id lineage_id origin_registry signature supersedes title version" {
		t.Errorf("keeping changed %s", got)
	}

	if next := must(acdp.Draft{Supersedes: old, Keep: true, Audience: []string{"did:web:other.example"}}.Sign(w.first)); next.Visibility() != acdp.Private {
		t.Errorf("another audience made it %s", next.Visibility())
	}
	if next := must(acdp.Draft{Supersedes: old, Keep: true, Visibility: acdp.Restricted}.Sign(w.first)); len(next.Audience()) != 1 {
		t.Errorf("restricting it left the audience %v", next.Audience())
	}

	for _, name := range append(omitted.Members[2:], "tags", "contributors", "domain", "summary", "description") {
		next := must(acdp.Draft{Supersedes: old, Keep: true, Drop: []string{name}}.Sign(w.first))
		if member := next.Body().Get(name); member.Exists() && string(member.Raw()) != "[]" {
			t.Errorf("%s was dropped, and is %s", name, member.Raw())
		}
	}
}
