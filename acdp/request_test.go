package acdp_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/canon"
)

// requestWith returns a request with members replaced and its hash made right again.
func requestWith(members string) []byte {
	request := decode(must(acdp.Draft{Title: "t"}.Sign(keySigner(1))).JSON())
	for name, value := range parseJSON("{" + members + "}").Members() {
		if request[name] = value; value.Text() == "(absent)" {
			delete(request, name)
		}
	}
	request["content_hash"] = must(acdp.ContentHash(must(canon.From(request))))
	return must(json.Marshal(request))
}

func repeated(n int, format string) string {
	items := make([]string, n)
	for i := range items {
		items[i] = fmt.Sprintf(format, i)
	}
	return strings.Join(items, ",")
}

const (
	anchorJSON  = `{"scheme":"a.b","content_hash":"` + someHash + `"`
	otherID     = `"acdp://registry.example/0b9f1c3e-7a52-4d0c-9d57-2f6f4c1b8e01"`
	embeddedRef = `"data_refs":[{"type":"raw_data","embedded":`
)

// Each refusal names the field and the rule. SECRET marks request content, which
// must never come back on the wire.
func TestRefusedRequests(t *testing.T) {
	for _, c := range []struct {
		members, want string
		code          acdp.Code
	}{
		{members: `"title":"(absent)"`, want: "title is required"},
		{members: `"title":""`, want: "title must not be empty"},
		{members: `"title":"` + strings.Repeat("é", 501) + `"`, want: "title must have at most 500 characters"},
		{members: `"SECRET":1`, want: "has a member that ACDP does not define"},
		{members: `"Title":"SECRET"`, want: "has a member that ACDP does not define"},
		{members: `"summary":null`, want: "summary must be a string"},
		{members: `"type":"SECRET"`, want: "type must be data_snapshot"},
		{members: `"tags":["ok","SECRET tag"]`, want: "tags[1] must be 1 to 100 letters"},
		{members: `"tags":["SECRET","SECRET"]`, want: "tags[1] repeats item 0"},
		{members: `"ctx_id":` + otherID, want: "ctx_id is assigned by the registry"},
		{members: `"lineage_id":"lin:` + someHash + `"`, want: "lineage_id is assigned by the registry"},
		{members: `"version":2`, want: "supersedes must be null in version 1"},
		{members: `"supersedes":` + otherID, want: "supersedes must be null in version 1"},
		{members: `"version":1.5`, want: "version must be a whole number"},
		{members: `"visibility":"restricted"`, want: "audience must name at least one reader"},
		{members: `"visibility":"public","audience":["did:web:SECRET"]`, want: "audience must be empty"},
		{members: `"expires_at":"2026-02-30T00:00:00Z"`, want: "expires_at must be a time in UTC"},
		{members: `"expires_at":"2026-03-01T09:00:00+01:00"`, want: "expires_at must be a time in UTC"},
		{members: `"expires_at":"2026-03-01T9:00:00.0Z"`, want: "expires_at must be a time in UTC"},
		{members: `"data_period":{"start":"2026-03-02T00:00:00Z","end":"2026-03-01T00:00:00Z"}`, want: "data_period must not end before"},
		{members: `"schema_uri":"SECRET"`, want: "schema_uri must be an absolute URI"},
		{members: `"metadata":{"SECRET":[[[[[[[[1]]]]]]]]}`, want: "metadata must nest at most 8 levels"},
		{members: `"metadata":{"k":"` + strings.Repeat("x", 65536) + `"}`, want: "metadata must have at most 65536 bytes"},
		{members: `"acdp_version":"(absent)"`, want: "acdp_version must be 0.2.0 or later"},
		{members: `"type":"acdp:key-revocation"`, want: "type must be key-revocation"},
		{members: `"type":"key-revocation","visibility":"public","metadata":{}`, want: "metadata.compromised_since is required"},

		{
			members: `"signature":{"algorithm":"ecdsa-p256","key_id":"did:web:a#k","value":"MEUC` + strings.Repeat("A", 92) + `"}`,
			want:    "not DER", code: acdp.InvalidSignature,
		},

		{members: `"anchors":[]`, want: "anchors must not be empty"},
		{members: `"anchors":null`, want: "anchors must be an array"},
		{members: `"anchors":[` + repeated(101, anchorJSON+`,"n":%d}`) + `]`, want: "anchors must have at most 100 items"},
		{members: `"anchors":[` + anchorJSON + `,"n":1},` + anchorJSON + `,"n":1.0}]`, want: "anchors[1] repeats item 0"},
		{members: `"anchors":[{"scheme":"secret","content_hash":"` + someHash + `"}]`, want: "anchors[0].scheme must be two or more"},
		{members: `"anchors":[{"scheme":"a.b","content_hash":"` + strings.ToUpper(someHash) + `"}]`, want: "anchors[0].content_hash must be sha256:"},
		{members: `"anchors":[` + anchorJSON + `,"uri":"https://x/SECRET file"}]`, want: "anchors[0].uri must be an absolute URI"},
		{members: `"anchors":[` + anchorJSON + `}],"acdp_version":"0.4.0"`, want: "acdp_version must be 0.5.0 or later"},
		{members: `"anchors":[` + anchorJSON + `}],"acdp_version":"(absent)","agent_id":"did:web:a"`, want: "acdp_version must be 0.5.0 or later"},

		{members: `"data_refs":[{"type":"raw_data"}]`, want: "data_refs[0] must have exactly one of"},
		{members: `"data_refs":[{"type":"raw_data","location":"https://u:SECRET@h/"}]`, want: "data_refs[0].location must not hold credentials"},
		{members: embeddedRef + `{"encoding":"base64","content":"SECRET!"}}]`, want: "data_refs[0].embedded.content must be base64"},
		{members: embeddedRef + `{"encoding":"utf8","content":"` + strings.Repeat("x", 65537) + `"}}]`, want: "at most 65536 bytes", code: acdp.EmbeddedTooLarge},
		{members: embeddedRef + `{"encoding":"utf8","content":"x","content_hash":"` + someHash + `"}}]`, want: "data_refs[0]", code: acdp.DataRefHashMismatch},
		{members: embeddedRef + `{"encoding":"utf8","content":"x"},"content_hash":"` + someHash + `"}]`, want: "data_refs[0]", code: acdp.DataRefHashMismatch},
		{members: `"data_refs":[{"type":"raw_data","location":"a:b","format":"` + strings.Repeat("x", 1<<20) + `"}]`, want: "at most 1048576 bytes", code: acdp.PayloadTooLarge},
	} {
		_, err := acdp.ParseRequest(requestWith(c.members))
		refusal, ok := errors.AsType[*acdp.Error](err)
		if c.code == "" {
			c.code = acdp.SchemaViolation
		}
		if !ok || refusal.Code != c.code || !strings.Contains(refusal.Message, c.want) {
			t.Errorf("%.80s: got %v, want %s: %s", c.members, err, c.code, c.want)
		} else if wire := must(refusal.MarshalJSON()); strings.Contains(string(wire), "SECRET") {
			t.Errorf("%.80s: the answer quotes the request: %s", c.members, wire)
		}
	}
}

func TestRequestsAtTheLimits(t *testing.T) {
	for _, members := range []string{
		`"title":"` + strings.Repeat("é", 500) + `"`,
		`"metadata":{"k":[[[[[[[1]]]]]]]}`,
		`"expires_at":"2016-12-31T23:59:60.5Z"`,
		`"anchors":[` + repeated(100, anchorJSON+`,"n":%d}`) + `]`,
		`"anchors":[` + anchorJSON + `}],"acdp_version":"0.10.0"`,
		embeddedRef + `{"encoding":"utf8","content":"` + strings.Repeat("x", 65536) + `"}}]`,
		`"data_refs":[{"type":"raw_data","location":{"scheme":"kafka.offset","n":1},"future":true}]`,
	} {
		if _, err := acdp.ParseRequest(requestWith(members)); err != nil {
			t.Errorf("%.80s: %v", members, err)
		}
	}
}

func TestTheWireTakesOnlyPlainUTF8(t *testing.T) {
	request := string(requestWith(""))
	for name, text := range map[string]string{
		"a byte order mark": "\ufeff" + request,
		"a repeated name":   `{"SECRET":1,"SECRET":2}`,
		"a lone surrogate":  strings.Replace(request, `"t"`, `"\ud83c"`, 1),
		"deep nesting":      strings.Repeat("[", 20_000),
	} {
		_, err := acdp.ParseRequest([]byte(text))
		if acdp.CodeOf(err) != acdp.SchemaViolation || strings.Contains(err.Error(), "SECRET") {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestAdmitRefusesWhatTheKeyDidNotSign(t *testing.T) {
	w := newWorld()
	w.host(producerDID, retired(w.first), w.second.Method())
	signed := func(draft acdp.Draft, change func(signature object)) []byte {
		request := decode(must(draft.Sign(w.second)).JSON())
		change(member(request, "signature"))
		return must(json.Marshal(request))
	}
	plain, unchanged := acdp.Draft{Title: "t"}, func(object) {}
	for name, c := range map[string]struct {
		request []byte
		want    acdp.Code
	}{
		"another's signature": {requestWith(`"title":"other"`), acdp.InvalidSignature},
		"a retired key":       {must(plain.Sign(w.first)).JSON(), acdp.KeyNotAuthorized},
		"an unknown key":      {must(plain.Sign(webSigner(producerDID, 7))).JSON(), acdp.KeyResolutionFailed},
		"an unknown host":     {must(plain.Sign(webSigner("did:web:down.example", 7))).JSON(), acdp.KeyResolutionUnreachable},
		"another DID's key":   {signed(plain, func(s object) { s["key_id"] = w.registry.KeyID() }), acdp.KeyNotAuthorized},
		"no fragment":         {signed(plain, func(s object) { s["key_id"] = producerDID }), acdp.KeyResolutionFailed},
		"a keyless key":       {signed(plain, func(s object) { s["key_id"] = producerDID + "#acdp-kl-1" }), acdp.KeyResolutionFailed},
		"another algorithm":   {signed(plain, func(s object) { s["algorithm"] = "ecdsa-p256" }), acdp.InvalidSignature},
		"no known algorithm":  {signed(plain, func(s object) { s["algorithm"] = "rsa" }), acdp.UnsupportedAlgorithm},
		"a key revoking itself": {
			signed(acdp.RevocationDraft(w.second.PublicKey().Fingerprint(), noon, "", ""), unchanged), acdp.KeyNotAuthorized,
		},
		"revoking another's key":     {signed(acdp.RevocationDraft(someHash, noon, "did:web:other.example", ""), unchanged), acdp.SchemaViolation},
		"a registry revoking nobody": {must(acdp.RevocationDraft(someHash, noon, "", "").Sign(w.registry)).JSON(), acdp.SchemaViolation},
	} {
		if _, err := w.Admit(t.Context(), must(acdp.ParseRequest(c.request)), authority); acdp.CodeOf(err) != c.want {
			t.Errorf("%s: got %v, want %s", name, err, c.want)
		}
	}
}
