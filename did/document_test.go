package did_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/kedge-acdp/kedge/did"
)

const host = "did:web:example.com"

// foreignDocument has the shapes that other software writes.
func foreignDocument(ed, p256 did.PublicKey) []byte {
	return fmt.Appendf(nil, `{"id":"did:web:example.com",
	"service":[{"id":"#inbox","serviceEndpoint":"https://example.com/?a=1&b=2"}],
	"verificationMethod":[
		7,
		{"id":"#rsa","type":"JsonWebKey2020","publicKeyJwk":{"kty":"RSA","n":"SECRET"}},
		{"id":"#k1","type":"Ed25519VerificationKey2020","publicKeyMultibase":%[1]q},
		{"id":"did:web:example.com#k2","type":"Multikey","publicKeyMultibase":%[2]q},
		{"id":"did:web:example.com#old","type":"Multikey","publicKeyMultibase":%[1]q},
		{"id":"#k1","type":"Multikey","publicKeyMultibase":%[2]q},
		{"id":"#mistyped","type":"Ed25519VerificationKey2020","publicKeyMultibase":%[2]q},
		{"id":"#half","type":"JsonWebKey2020","publicKeyJwk":{"kty":"EC","crv":"P-256","x":"SECRET"}},
		{"id":"#acdp-kl-1","type":"Multikey","publicKeyMultibase":%[1]q},
		{"id":"#bare","type":"SECRET"}],
	"assertionMethod":["#rsa","#k1",{"id":"did:web:example.com#k2"},"did:web:example.org#old","did:web:example.com:sub#old"]}`,
		strings.TrimPrefix(ed.DID(), "did:key:"), strings.TrimPrefix(p256.DID(), "did:key:"))
}

func wantMethods(t *testing.T, document *did.Document, want ...did.Method) {
	t.Helper()
	if got := document.Methods(); !slices.Equal(got, want) {
		t.Fatalf("methods %v, want %v, in %s", got, want, document.JSON())
	}
	for _, method := range want {
		if got, err := document.Method(method.ID); got != method {
			t.Errorf("Method(%s) = %v, %v", method.ID, got, err)
		}
	}
}

func TestParseDocument(t *testing.T) {
	ed, p256 := newSigner(did.Ed25519).PublicKey(), newSigner(did.P256).PublicKey()
	text := foreignDocument(ed, p256)
	document := must(did.ParseDocument(text))
	clear(text)
	wantMethods(t, document, did.Method{ID: host + "#k1", Key: ed, Current: true}, did.Method{ID: host + "#k2", Key: p256, Current: true}, did.Method{ID: host + "#old", Key: ed})
	if !slices.Equal(document.JSON(), foreignDocument(ed, p256)) {
		t.Error("JSON is not the text as received")
	}
	for _, suffix := range []string{"", "#", "#k", "#rsa", "#half", "#bare", "#mistyped", "#acdp-kl-1", ".evil.test#k1"} {
		_, err := document.Method(host + suffix)
		if err == nil || errors.Is(err, did.ErrUnreachable) || errors.Is(err, did.ErrKeyType) != (suffix == "#mistyped") ||
			strings.Contains(err.Error(), "SECRET") {
			t.Errorf("Method(%q) fails with: %v", suffix, err)
		}
	}
}

func TestBadDocumentsAreRefusedWithoutQuotes(t *testing.T) {
	for _, text := range []string{
		``, `SECRET`, `[]`, `null`, `{"id":"SECRET"}`, `{"ID":"did:web:a"}`, `{"SECRET":{"a":}}`,
		`{"id":"did:web:a","id":"did:web:SECRET"}`, `{"id":"did:web:a"}` + strings.Repeat(" ", did.MaxDocumentSize),
	} {
		if _, err := did.ParseDocument([]byte(text)); err == nil || strings.Contains(err.Error(), "SECRET") {
			t.Errorf("%.50s: %v", text, err)
		}
	}
}

func TestRotateAndDrop(t *testing.T) {
	ed, p256, next := newSigner(did.Ed25519).PublicKey(), newSigner(did.P256).PublicKey(), newSigner(did.P256).PublicKey()
	before := must(did.ParseDocument(foreignDocument(ed, p256)))
	methods := []did.Method{{ID: "k3", Key: next, Current: true}, {ID: "k2", Key: p256, Current: true}}
	after := must(before.Rotate(methods...))
	wantMethods(t, after, did.Method{ID: host + "#k1", Key: ed}, did.Method{ID: host + "#k2", Key: p256, Current: true},
		did.Method{ID: host + "#old", Key: ed}, did.Method{ID: host + "#k3", Key: next, Current: true})
	if text := string(after.JSON()); !strings.Contains(text, "?a=1&b=2") || strings.Count(text, `"#rsa"`) != 2 {
		t.Errorf("lost what it does not understand: %s", text)
	}
	if got := after.Unsupported(); !slices.Equal(got, []string{"#rsa", "did:web:example.org#old", host + ":sub#old"}) {
		t.Errorf("unsupported: %v", got)
	}
	if again := must(after.Rotate(methods...)); !slices.Equal(again.JSON(), after.JSON()) {
		t.Error("the same rotation changed the document a second time")
	}
	for _, taken := range []string{"k1", "rsa"} {
		if _, err := after.Rotate(did.Method{ID: taken, Key: next, Current: true}); err == nil {
			t.Errorf("gave the id %s to another key", taken)
		}
	}

	dropped := must(after.Drop(ed.Fingerprint()))
	wantMethods(t, dropped, did.Method{ID: host + "#k2", Key: p256, Current: true}, did.Method{ID: host + "#k3", Key: next, Current: true})
	if _, err := dropped.Drop(ed.Fingerprint()); err == nil {
		t.Error("dropped a key that is not there")
	}
}

func TestDocumentsResolve(t *testing.T) {
	document := must(did.NewDocument(host))
	documents := did.Documents{host: document, "did:web:example.org": document}
	if got, err := documents.Refresh(t.Context(), host); got != document {
		t.Error(err)
	}
	if _, err := documents.Resolve(t.Context(), "did:web:example.net"); !errors.Is(err, did.ErrUnreachable) {
		t.Errorf("a missing document: %v", err)
	}
	if _, err := documents.Resolve(t.Context(), "did:web:example.org"); err == nil || errors.Is(err, did.ErrUnreachable) {
		t.Errorf("another DID's document: %v", err)
	}
}

// Whatever a document holds, a rotation keeps its keys and leaves only the new one current.
func FuzzRotate(f *testing.F) {
	next := did.Method{Key: newSigner(did.Ed25519).PublicKey(), Current: true}
	f.Add(foreignDocument(newSigner(did.Ed25519).PublicKey(), newSigner(did.P256).PublicKey()))
	f.Add(must(did.NewDocument(host, did.Method{Key: newSigner(did.P256).PublicKey(), Current: true})).JSON())
	f.Fuzz(func(t *testing.T, text []byte) {
		before, err := did.ParseDocument(text)
		if err != nil {
			return
		}
		after, err := before.Rotate(next)
		if err != nil {
			return
		}
		want := before.Methods()
		for i := range want {
			want[i].Current = false
		}
		wantMethods(t, after, append(want, did.Method{ID: must(next.Key.KeyID(before.ID(), "")), Key: next.Key, Current: true})...)
	})
}
