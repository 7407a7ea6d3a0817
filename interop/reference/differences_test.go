package reference

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/did"
	"github.com/kedge-acdp/kedge/interop/corpus"
	"github.com/kedge-acdp/kedge/interop/peers"
)

// These tests pin each row of "Differences" in docs/interop.md. One that fails
// after an upgrade of the reference means that the page needs a change.

const refused = "refused"

func orRefused(text []byte, err error) string {
	if err != nil {
		return refused
	}
	return string(text)
}

func TestCanonicalFormsThatDiffer(t *testing.T) {
	deep := strings.Repeat("[", 128) + strings.Repeat("]", 128)
	for _, program := range []peers.Program{peers.Rust, peers.Python} {
		t.Run(program.Name, func(t *testing.T) {
			peer := program.StartFor(t)
			for _, c := range []struct{ input, kedge, reference string }{
				{`"\b\f"`, `"\b\f"`, `"\u0008\u000c"`},
				{`{"～":1,"😀":2}`, `{"😀":2,"～":1}`, `{"～":1,"😀":2}`},
				{`9007199254740993`, `9007199254740992`, `9007199254740993`},
				{`{"a":1,"a":2}`, refused, `{"a":2}`},
				{deep, deep, refused},
			} {
				kedge, reference := orRefused(canon.Canonicalize([]byte(c.input), canon.RFC8785)), orRefused(peer.Run("canonicalize", []byte(c.input)))
				if kedge != c.kedge || reference != c.reference {
					t.Errorf("%s\nKedge: %s, want %s\nreference: %s, want %s", c.input, kedge, c.kedge, reference, c.reference)
				}
			}
		})
	}
}

// signedAsIs signs what neither builder would, or would change first.
func signedAsIs(key corpus.Key, members string) string {
	content := fmt.Sprintf(`{"title":"T","type":"analysis","visibility":"public","version":1,"supersedes":null,"agent_id":%q,`+
		`"contributors":[],"derived_from":[],%s}`, key.DID(), members)
	hash := must(acdp.ContentHash(must(canon.Parse([]byte(content)))))
	signature := base64.StdEncoding.EncodeToString(must(key.Signer.Sign([]byte(hash))))
	return fmt.Sprintf(`{"content_hash":%q,"signature":{"algorithm":"ed25519","key_id":%q,"value":%q},%s`, hash, key.KeyID(), signature, content[1:])
}

func TestRequestsThatOnlyOneAccepts(t *testing.T) {
	w := newWorld(t)
	rust, key := w.startRustAlone(t), w.Key(did.Ed25519, "")
	const usual = `"acdp_version":"0.5.0","data_refs":[],`
	otherHash := acdp.FormatHash(sha256.Sum256(nil))
	for _, c := range []struct {
		name, members    string
		kedge, reference bool
	}{
		{"nothing special", usual + `"summary":"s"`, true, true},
		{"a backspace", usual + `"summary":"\b"`, true, false},
		{"names past U+E000", usual + `"metadata":{"～":1,"😀":2}`, true, false},
		{"a time without decimals", usual + `"expires_at":"2090-03-01T09:00:00Z"`, true, true},
		{"a time with two decimals", usual + `"expires_at":"2090-03-01T09:00:00.25Z"`, true, false},
		{"times with and without decimals", usual + `"data_period":{"start":"2024-01-01T00:00:00Z","end":"2025-01-01T00:00:00.000Z"}`, true, false},
		{"anchors before 0.5.0", `"acdp_version":"0.4.0","data_refs":[],"anchors":[{"scheme":"kedge.file","content_hash":"` + otherHash + `"}]`, false, true},
		{
			"a wrong hash beside embedded data",
			`"acdp_version":"0.5.0","data_refs":[{"type":"raw_data","content_hash":"` + otherHash + `","embedded":{"encoding":"utf8","content":"a"}}]`,
			false, true,
		},
	} {
		request := signedAsIs(key, c.members)
		kedge, reference := w.verifyHere(t, []byte(request)), rust.Ask("verify-request", peers.Args{"request": request}, nil)
		if (kedge == nil) != c.kedge || (reference == nil) != c.reference {
			t.Errorf("%s\nKedge: %v\nreference: %v", c.name, kedge, reference)
		}
	}
}

// Kedge must not sign a timestamp in a spelling that the reference would refuse.
func TestTimesInDraftsAreSpelledAlike(t *testing.T) {
	w := newWorld(t)
	rust, key := w.startRustAlone(t), w.Key(did.Ed25519, "")
	check(t, key.GiveTo(rust))
	for _, fraction := range []string{"", ".2", ".25", ".250", ".250999", ".000000001"} {
		draft := draftOf("T", "public", `,"acdp_version":"0.5.0","expires_at":"2090-03-01T09:00:00`+fraction+`Z"`)
		ours, theirs := must(key.Sign(draft)), must(canon.Canonicalize(must(rust.Run("sign", draft)), canon.RFC8785))
		if string(ours) != string(theirs) {
			t.Errorf("Kedge: %s\nreference: %s", ours, theirs)
		}
	}
}
