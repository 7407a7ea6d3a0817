package trust

import (
	"testing"
	"time"

	"github.com/kedge-acdp/kedge/canon"
)

// This is case A8 of trust-001. No bundle can show it, since a valid body is in lower case.
func TestAnOriginIsComparedInAnyCase(t *testing.T) {
	for body, mismatches := range map[string]bool{
		`{"ctx_id": "acdp://Registry.Example/1", "origin_registry": "REGISTRY.EXAMPLE"}`: false,
		`{"ctx_id": "acdp://Registry.Example/1", "origin_registry": "OTHER.EXAMPLE"}`:    true,
	} {
		parsed, err := canon.Parse([]byte(body))
		if reason := rule(nil, listSubject{body: parsed}, time.Now()).reason; err != nil || (reason == "origin_mismatch") != mismatches {
			t.Errorf("%s: %s, %v", body, reason, err)
		}
	}
}
