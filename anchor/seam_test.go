package anchor_test

import (
	"strings"
	"testing"

	"github.com/kedge-acdp/kedge/anchor"
	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/internal/testing/vectors"
)

func TestSeamFixture(t *testing.T) {
	scenarios := must(canon.Parse(vectors.Read(t, "acdp", "schemas", "conformance", "anc-006-seam-decision-scheme-aware-hook.json"))).Get("scenarios")
	vector := func(i int) canon.Value { return scenarios.Index(i).Get("vector") }
	claim := func(i int) canon.Value { return scenarios.Index(i).Get("input").Get("anchor") }
	record := string(vector(0).Get("inputs").Raw())

	wantVerdict(t, vector(0).Get("anchor"), record, anchor.Match)
	wantVerdict(t, vector(1).Get("anchor"), string(vector(1).Get("inputs").Raw()), anchor.Match)
	wantVerdict(t, claim(2), record, anchor.Mismatch)
	wantVerdict(t, claim(3), strings.Replace(record, `"schema_version": 4`, `"schema_version": 3`, 1), anchor.CannotVerify)
}

var seamRecord = `{"schema_version":4,"decision_id":"d1","tenant":"port","namespace":"bå","ciphertext_hex":"6869",
	"sealed_at":258,"outcome":"ok","mode":"","policy_version":null,"supersedes":"d0",
	"context_digest_hex":"` + strings.Repeat("61", 32) + `","participation_digest_hex":"` + strings.Repeat("62", 32) + `",
	"classification":"c","participants":["x","yz"],"trust_basis_commitment":"t","auth_method":"m"}`

func TestSeamDecision(t *testing.T) {
	// The digest of seamRecord, computed from the formula by a separate program.
	claim := anchorOf("seam.decision", "sha256:f2761c7aada8f531ec7da52a6944b9b30d892e2cefc5c89c61b02ed8c3743bc6")
	ciphertextDigest := `"ciphertext_digest_hex":"` + strings.TrimPrefix(hashOf("hi"), "sha256:") + `"`
	for _, test := range []struct {
		old, new string
		want     anchor.Verdict
	}{
		{"", "", anchor.Match},
		{`"policy_version":null,`, "", anchor.Match},
		{`"ciphertext_hex":"6869"`, ciphertextDigest, anchor.Match},
		{`"6869"`, `"6869",` + ciphertextDigest, anchor.Match},
		{`"mode":""`, `"mode":null`, anchor.Mismatch},
		{`["x","yz"]`, `["xy","z"]`, anchor.Mismatch},
		{`"6869"`, `"6868",` + ciphertextDigest, anchor.CannotVerify},
		{`:4,`, `:5,`, anchor.CannotVerify},
		{`:4,`, `:4,"domain":"seam.audit.record-digest.v3",`, anchor.CannotVerify},
		{`:4,`, `:4,"approved":true,`, anchor.CannotVerify},
		{`"tenant":"port",`, "", anchor.CannotVerify},
		{`"port"`, `"\ud800"`, anchor.CannotVerify},
		{`258`, `-258`, anchor.CannotVerify},
		{`"6161`, `"`, anchor.CannotVerify},
		{`"6869"`, `"hi"`, anchor.CannotVerify},
		{`["x","yz"]`, `["x",1]`, anchor.CannotVerify},
	} {
		wantVerdict(t, claim, strings.Replace(seamRecord, test.old, test.new, 1), test.want)
	}
}
