package keylesstest

import (
	"bytes"
	"cmp"
	"context"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/did"
)

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

// The values are those of kl-001, vectors 1, 2, 3 and 6.
func TestKnownAnswers(t *testing.T) {
	const authority, controller = "registry.example.com", "did:web:agents.example.com:ci"
	seeded := func(b byte) *did.Signer {
		return must(did.NewSigner(ed25519.NewKeyFromSeed(bytes.Repeat([]byte{b}, 32))))
	}
	key, at := seeded(0x66), time.Date(2026, 10, 26, 9, 0, 0, 0, time.UTC)
	request := acdp.KeyRequest{
		Controller: controller, Token: "eyJhbGciOiJSUzI1NiIsInR5cCI6IkpXVCJ9.TEST-ONLY-NOT-A-REAL-TOKEN.kl-001",
		Workload: did.Workload{Issuer: "https://token.actions.githubusercontent.com", Subject: "repo:example/pipeline:ref:refs/heads/main"},
	}
	draft := acdp.KeyTerms{
		Grant: did.Grant{Workload: request.Workload}, Controller: controller, Key: key.PublicKey(),
		NotBefore: at, NotAfter: at.Add(10 * time.Minute), TokenHash: request.TokenHash(),
	}.Draft()
	draft.Summary = "registry.example.com attests an ephemeral ed25519 key for " + controller + " (RFC-ACDP-0021)."
	attestation := must(draft.Sign(must(seeded(0x11).As(acdp.RegistryDID(authority), "receipt-key-1"))))
	signature := func(r *acdp.Request) string { return r.Body().Get("signature").Get("value").Text() }
	equal(t, "1", attestation.ContentHash(), "sha256:fbed72af712224f7d9d6e05a896d3a364c6c709247548a3de059198473399672")
	equal(t, "1", signature(attestation), "Ax85cwl90F9sULBDm3guc8Fuwqlg4B6eJmvdaNvx3HM089UwnNmx9eDo6Ic+b3xjUf8rfYfVbjKToRWeMTSDAg==")

	record := must(acdp.Draft{
		Title: "Nightly evaluation summary", Visibility: acdp.Public,
		Summary: "Evaluation results published by the CI workflow with a keyless key (RFC-ACDP-0021).",
	}.Sign(key.Attested(controller, "acdp://"+authority+"/7a1c0f3e-5b2d-4c8e-9f10-2b3c4d5e6f70", attestation.ContentHash())))
	equal(t, "2", record.ContentHash(), "sha256:4f41313eb0cce8e836fce522d74116e85c3ec57d942acdbd69d15302b8338123")
	equal(t, "2", signature(record), "X740awlIg3YKai4X7pP15WT5tahGs0JV5j9Bt23OFBIC0585vpY56IbrZTzFm+uoHnNg+QOQTzmUbloI6KddBQ==")

	sent := must(request.Sign(key, authority))
	equal(t, "3", must(canon.Parse(sent)).Get("pop").Text(), "wMkYJkQDDFPR4aWUtKkLNebbLaQxt+Qo0EYCYip81vBZVxCNcnoT2EVsOO2VaR9P9Wc4IJr4RG0dL9ImVJF8Ag==")
	equal(t, "3", must(acdp.ParseKeyRequest(sent)).Thumbprint(), "Gec-ct57Gwltw072qu-aed20Ju93h-m8Qv8yjNgvMOM")

	p256 := must(did.NewSigner(must(ecdsa.ParseRawPrivateKey(elliptic.P256(), append(make([]byte, 31), 2)))))
	for proof, want := range map[string]string{
		"GcnB3rNSbrTGEzqgolY2+p5CrrdDACDwZ+zY78nI/J5i3upzXXtjJyhsDI/lm2RXuak2ZfVEAnkSj8p7GLBvVQ==":         "",
		"MEQCIBnJwd6zUm60xhM6oKJWNvqeQq63QwAg8Gfs2O/JyPyeAiBi3upzXXtjJyhsDI/lm2RXuak2ZfVEAnkSj8p7GLBvVQ==": acdp.ReasonProofInvalid,
	} {
		parsed := must(acdp.ParseKeyRequest(with(must(canon.Parse(must(request.Sign(p256, authority)))), object{"pop": proof}).Raw()))
		_, err := parsed.ProvenKey(authority)
		equal(t, "6", acdp.ReasonOf(err), want)
		equal(t, "6", parsed.Thumbprint(), "AhqHzaYXA5MzmDCrsseUsVBGKyfhDhvekx0THjH_xIE")
	}
}

// status names the outcome of RFC-ACDP-0021 §8.1.
func (c *Case) status(ctx context.Context) string {
	verifier := acdp.Verifier{Resolver: c.Documents, KeyAttesters: c.KeyAttesters, KeyAttestations: func(_ context.Context, id acdp.ID) (*acdp.Unverified, error) {
		if c.Envelopes[id] == nil {
			return nil, errors.New("down")
		}
		return c.Envelopes[id], nil
	}}
	for _, envelope := range c.Envelopes {
		if !envelope.IsRevocation() {
			continue
		}
		if revocation, err := verifier.VerifyRevocation(ctx, envelope); err == nil {
			verifier.Revocations = append(verifier.Revocations, revocation)
		} else if acdp.OutcomeOf(err) == acdp.Undecided {
			return "revocation unknown"
		}
	}
	report := verifier.Verify(ctx, c.Record)
	switch standing, revocation := report.Revocation(); {
	case standing == acdp.KeyRevoked && strings.Contains(revocation.String(), acdp.ReasonAttestationWithdrawn):
		return acdp.ReasonAttestationWithdrawn
	case standing == acdp.KeyRevoked:
		return "revoked, " + string(revocation.Class())
	case report.Err() != nil:
		return string(acdp.OutcomeOf(report.Err())) + " " + cmp.Or(acdp.ReasonOf(report.Err()), string(acdp.CodeOf(report.Err())))
	case standing == acdp.KeyPreCompromise:
		return "pre-compromise"
	case report.Authentic().Key().Current:
		return "current"
	}
	return "historical"
}

// A number is that of a case in vector 4 of kl-001.
func TestKeyStatus(t *testing.T) {
	for _, c := range []struct {
		name, want string
		twists     []Twist
	}{
		{"1, kl-005 A, kl-006 B", "current", nil},
		{"2, kl-005 B", "historical", []Twist{Unlisted}},
		{"3, kl-005 C", "pre-compromise", []Twist{RevokedLater}},
		{"4, kl-005 D", "revoked, producer-signed", []Twist{RevokedThen}},
		{"kl-005 D", "revoked, registry-attested", []Twist{RevokedByRegistry}},
		{"5", "revoked, producer-signed", []Twist{RevokedLater, RevokedThen}},
		{"6", "current", []Twist{AtStart}},
		{"7", "failed outside_attestation_window", []Twist{AtEnd}},
		{"8", "failed outside_attestation_window", []Twist{BeforeStart}},
		{"9, kl-005 F", "failed unplaceable", []Twist{NoReceipt}},
		{"10, kl-005 F", "failed unplaceable", []Twist{OtherRegistry}},
		{"11", "failed unplaceable", []Twist{ReceiptOfOtherKey}},
		{"12", "failed unplaceable", []Twist{ReceiptForged}},
		{"13, another hash", "failed attestation_invalid", []Twist{AttestationOtherHash}},
		{"13, too long", "failed attestation_invalid", []Twist{AttestationTooLong}},
		{"13, none", "failed attestation_invalid", []Twist{NamesNoAttestation}},
		{"kl-006 E", "failed attestation_invalid", []Twist{AttestationByStranger}},
		{"14", "failed untrusted_attester", []Twist{NotAccepted}},
		{"15", "failed attestation_mismatch", []Twist{AttestationOfOtherDID}},
		{"15, an ordinary key", "failed attestation_mismatch", []Twist{OrdinaryKey}},
		{"16, kl-005 E", "attestation_withdrawn", []Twist{Withdrawn}},
		{"17", "attestation_withdrawn", []Twist{Withdrawn, RevokedLater}},
		{"republished", "current", []Twist{Restored}},
		{"18", "failed invalid_signature", []Twist{BadSignature}},
		{"19", "undecided controller_unreachable", []Twist{ControllerMissing}},
		{"21", "failed untrusted_attester", []Twist{NotAccepted, NoReceipt}},
		{"kl-005 G, J", "current", []Twist{RevokedByNarrow}},
		{"kl-005 I", "revoked, producer-signed", []Twist{RevokedByOrgWide}},
		{"kl-005 K, not accepted", "revocation unknown", []Twist{RevokedByUnaccepted}},
		{"kl-005 K, unavailable", "revocation unknown", []Twist{RevokedByUnavailable}},
		{"kl-005 L", "current", []Twist{RevokedByWithdrawn}},
		{"kl-005 M", "current", []Twist{AttesterKeyRetired}},
		{"kl-005 N", "failed attestation_invalid", []Twist{AttesterKeyDropped}},
		{"no attestation", "undecided ", []Twist{AttestationMissing}},
		{"no receipt of it", "undecided ", []Twist{AttestationUndated}},
		{"no document of its attester", "undecided ", []Twist{AttesterMissing}},
	} {
		equal(t, c.name, New(c.twists...).status(t.Context()), c.want)
	}
}

// kl-007 A and D: a verifier that is told of no attester sees a key that does not resolve.
func TestNoAttesterIsAcceptedByDefault(t *testing.T) {
	c := New()
	report := (&acdp.Verifier{Resolver: c.Documents}).Verify(t.Context(), c.Record)
	equal(t, "code", acdp.CodeOf(report.Err()), acdp.KeyResolutionFailed)
	equal(t, "kl-006 A", acdp.ReasonOf(report.Err()), acdp.ReasonUntrustedAttester)
	equal(t, "record", report.Authentic(), nil)
}

func TestChainStages(t *testing.T) {
	for _, c := range []struct {
		name        string
		twist       Twist
		pass, stage string
		want        string
	}{
		{"kl-008 A", Sound, "latest", "key", `{"basis":"registry","evidence_time":"2026-03-01T09:05:00.000Z","value":"current"}`},
		{"kl-008 B", Unlisted, "latest", "key", `{"basis":"registry","evidence_time":"2026-03-01T09:05:00.000Z","value":"historical_receipt_attested"}`},
		{"kl-008 C", AttestationMissing, "latest", "key", `{"value":"unresolvable"}`},
		{"kl-008 C", AttestationMissing, "as_of", "key", `{"reason":"no_evidence_at_as_of","value":"unknown"}`},
		{"kl-008 D", Withdrawn, "as_of", "key", `{"basis":"registry","evidence_time":"2026-03-01T09:07:00.000Z","value":"revoked"}`},
		{"kl-008 D", Withdrawn, "as_of", "key_revocation", `"value":"revoked"}`},
		{"kl-008 E", NotAccepted, "latest", "signature", `{"value":"unresolvable"}`},
		{"kl-008 F", RevokedByUnaccepted, "latest", "key_revocation", `{"revocation_ctx_id":"acdp://other.test/`},
		{"kl-008 F", RevokedByUnaccepted, "latest", "key_revocation", `"value":"unknown"}`},
	} {
		made := New(c.twist)
		options := acdp.ChainOptions{AsOf: Start.Add(time.Hour), KeyAttesters: made.KeyAttesters}
		chain := must(acdp.VerifyChain([]acdp.ID{made.Record.ID()}, must(acdp.ParseEvidence(made.Evidence())), options))
		got := string(must(canon.Parse(chain.JSON())).Get("nodes").Index(0).Get(c.pass).Get("stages").Get(c.stage).Raw())
		if !strings.Contains(got, c.want) {
			t.Errorf("%s: %s %s is %s, want %s", c.name, c.pass, c.stage, got, c.want)
		}
	}
}

func TestADocumentListsWorkloadsExactly(t *testing.T) {
	workload := did.Workload{Issuer: "https://a.test", Subject: "s"}
	const entry = `{"type":"oidc","issuer":"https://a.test","subject":"s"`
	service := func(entry string) string {
		return `{"type":"AcdpKeylessSigning","serviceEndpoint":{"identities":[` + entry + `]}}`
	}
	for services, want := range map[string]bool{
		service(entry + "}"):                                    true,
		service(`{"type":"x509"},` + entry + "}"):               true,
		service(entry+"}") + "," + service(""):                  false,
		service(entry + `,"only_on":"main"}`):                   false,
		service(entry + `,"org_wide":"no"}`):                    false,
		service(strings.Replace(entry, `"s"`, `"*"`, 1) + "}"):  false,
		service(strings.Replace(entry, "a.t", "A.t", 1) + "}"):  false,
		service(strings.Replace(entry, "oidc", "jwt", 1) + "}"): false,
	} {
		_, isListed := must(did.ParseDocument([]byte(`{"id":"did:web:a.test","service":[` + services + `]}`))).Grant(workload)
		equal(t, services, isListed, want)
	}
}

func FuzzParseKeyRequest(f *testing.F) {
	f.Add(must(acdp.KeyRequest{Controller: Controller, Workload: did.Workload{Subject: "spiffe://a.test/b"}, Token: "a.b.c"}.Sign(newSigner(), Authority)))
	f.Fuzz(func(t *testing.T, text []byte) {
		if request, err := acdp.ParseKeyRequest(text); err == nil {
			if _, err := request.ProvenKey("elsewhere.test"); err == nil {
				t.Error("a proof holds at another registry")
			}
		}
	})
}
