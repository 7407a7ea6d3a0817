package trust_test

import (
	"io/fs"
	"strings"
	"testing"
	"time"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/client"
	"github.com/kedge-acdp/kedge/trust"
)

const policyText = `// A comment.
{"names": {"qa": "did:web:qa.example"},
 "require": [{"type": "acme:approval", "signers": ["qa", "did:web:b.example"], "threshold": 2, "max_age": "30d", "metadata": {"ok": true}},],
 "veto": [{"type": "acme:rejection", "signers": ["qa"], "public": true}], /* and another */
 "trust_lists": [{"issuer": "qa", "list_id": "production", "min_serial": 1800000000000}],
 "witnesses": [{"did": "did:web:w.example"}], "quorum": 1}`

func parsePolicy(text string) (trust.Policy, error) {
	return trust.ParsePolicy([]byte(text), trust.PolicyHost{
		Decider:   trust.New(trust.Config{}),
		Witnesses: func(map[string]string, int) (trust.Witnesses, error) { return new(client.Quorum), nil },
		ReadList:  func(string) (*acdp.Unverified, error) { return nil, fs.ErrNotExist },
	})
}

func TestPolicyFile(t *testing.T) {
	policy := must(parsePolicy(strings.ReplaceAll(policyText, "\n", "\r")))
	if r := policy.Require[0]; r.Threshold != 2 || r.MaxAge != 720*time.Hour || r.Signers[0] != "did:web:qa.example" || len(r.Metadata) != 1 || !policy.Veto[0].Public ||
		policy.Witnesses == nil || policy.TrustLists == nil {
		t.Errorf("got %+v", policy)
	}
}

func TestNoMistakeWeakensAPolicy(t *testing.T) {
	for _, c := range [][3]string{
		{`"veto"`, `"vetos"`, `unknown member "vetos"`},
		{`"veto"`, `"Veto"`, `unknown member "Veto"`},
		{`"veto"`, `"require"`, `duplicate`},
		{`"threshold": 2`, `"threshold": 2, "thr\u0065shold": 1`, `duplicate`},
		{`"threshold"`, `"treshold"`, `require[0] has the unknown member "treshold"`},
		{`"threshold": 2`, `"threshold": 0`, `require[0].threshold must be a whole number from 1`},
		{`"threshold": 2`, `"threshold": "2"`, `whole number`},
		{`"threshold": 2`, `"threshold": null`, `whole number`},
		{`"threshold": 2`, `"threshold": 3`, `requirement 1: the threshold must be from 1 to 2`},
		{`"did:web:b.example"`, `"did:web:qa.example"`, `signers[1] repeats a signer`},
		{`"did:web:b.example"`, `"bob"`, `neither a DID nor one of the names`},
		{`"qa": "did:web:qa.example"`, `"qa": "did:web:qa.example", "b": "did:web:qa.example"`, `second name`},
		{`"qa": `, `"did:web:b.example": `, `cannot be a name`},
		{`["qa"]`, `[]`, `veto[0].signers is empty`},
		{`["qa"]`, `null`, `must be a list`},
		{`"public": true`, `"public": "false"`, `true or false`},
		{`"public": true`, `"max_age": "1d"`, `unknown member "max_age"`},
		{`"type": "acme:rejection", `, ``, `veto[0].type is missing`},
		{`acme:rejection`, `Rejection`, `veto 1: "Rejection" is not a record type`},
		{`"30d"`, `"0s"`, `length of time`},
		{`"30d"`, `"30"`, `length of time`},
		{`"30d"`, `""`, `max_age is empty`},
		{`{"ok": true}`, `{}`, `metadata is empty`},
		{`{"ok": true}`, `{"id": 9007199254740993}`, `write it as a string`},
		{`"quorum": 1`, `"quorum": 2`, `more than the 1 witnesses`},
		{`"quorum": 1}`, `"quorum": 1} {}`, `after top-level value`},
		{`"production"`, `"Production"`, `not a list_id`},
		{`"min_serial"`, `"issuer_key_fingerprints": [], "min_serial"`, `issuer_key_fingerprints is empty`},
		{`"min_serial"`, `"file": "list.json", "min_serial"`, `file cannot be read`},
		{policyText, `{}`, `require is missing`},
		{policyText, `{"require": []}`, `require is empty`},
		{policyText, `{"require": [{}]}`, `type is missing`},
		{policyText, `null`, `must be an object`},
		{policyText, ``, `EOF`},
		{policyText, strings.Repeat("[", 1<<20), `lists and objects`},
	} {
		if _, err := parsePolicy(strings.Replace(policyText, c[0], c[1], 1)); err == nil || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("with %.40s: got %v, want %q", c[1], err, c[2])
		}
	}
}

func FuzzPolicyFile(f *testing.F) {
	f.Add(policyText)
	f.Fuzz(func(t *testing.T, text string) {
		if policy, err := parsePolicy(text); err == nil && (len(policy.Require) == 0 || len(policy.Require[0].Signers) == 0) {
			t.Errorf("%q demands nothing", text)
		}
	})
}
