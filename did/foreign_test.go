package did_test

import (
	"strings"
	"testing"

	"github.com/kedge-acdp/kedge/did"
)

func TestKeysInFormsThatACDPLeavesOutAreNamed(t *testing.T) {
	for members, want := range map[string]string{
		`"verificationMethod":[{"id":"#k","type":"Ed25519VerificationKey2018","publicKeyBase58":"abc"}]`: "publicKeyBase58",
		`"assertionMethod":[{"id":"#k","type":"Multikey","publicKeyMultibase":"z6Mk"}]`:                  "only inside assertionMethod",
	} {
		document := must(did.ParseDocument([]byte(`{"id":"did:web:example.com",` + members + `}`)))
		if _, err := document.Method("did:web:example.com#k"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
