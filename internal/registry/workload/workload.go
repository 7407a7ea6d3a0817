// Package workload checks the tokens with which CI jobs and services say who they are.
package workload

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/did"
	"github.com/kedge-acdp/kedge/internal/cache"
	"github.com/kedge-acdp/kedge/internal/safehttp"
)

const (
	// keysLifetime is how long a key still counts after its issuer has removed it.
	keysLifetime = 5 * time.Minute
	maxClockSkew = time.Minute
)

var algorithms = []string{
	oidc.RS256, oidc.RS384, oidc.RS512, oidc.PS256, oidc.PS384, oidc.PS512, oidc.ES256, oidc.ES384, oidc.ES512, oidc.EdDSA,
}

// Config names the issuers whose tokens count.
type Config struct {
	// OIDC lists issuers, exactly as their tokens' iss names them.
	OIDC []string
	// SPIFFE has for each trust domain the issuer that publishes its keys by OIDC discovery.
	SPIFFE map[string]string
}

// Check reports a name that no token could have.
func (c Config) Check() error {
	for domain := range c.SPIFFE {
		if w, err := did.ParseWorkload("spiffe://" + domain + "/x"); err != nil || w.TrustDomain() != domain {
			return fmt.Errorf("%q is not a SPIFFE trust domain, such as prod.example.com", domain)
		}
	}
	for _, issuer := range c.issuers() {
		if _, err := safehttp.ParseBase(issuer); err != nil || !strings.HasPrefix(issuer, "https://") {
			return errors.New("an issuer must be of the form https://HOST[:PORT][/PATH]")
		}
	}
	return nil
}

func (c Config) issuers() []string {
	return slices.AppendSeq(slices.Clone(c.OIDC), maps.Values(c.SPIFFE))
}

// Issuers verifies tokens. It is safe for concurrent use.
type Issuers struct {
	config Config
	hosts  map[string]*host // by issuer
	keys   *cache.Memo[string, oidc.KeySet]
}

// New returns nil where no issuer is named. It makes no request.
func New(config Config, network safehttp.Config) (*Issuers, error) {
	if err := config.Check(); err != nil || len(config.issuers()) == 0 {
		return nil, err
	}
	i := &Issuers{config, map[string]*host{}, cache.NewMemo[string, oidc.KeySet](keysLifetime, time.Now)}
	for _, issuer := range config.issuers() {
		var err error
		if i.hosts[issuer], err = newHost(issuer, network); err != nil {
			return nil, err
		}
	}
	return i, nil
}

// Capability returns the member "keyless" of a registry's capabilities.
func (i *Issuers) Capability() map[string]any {
	return map[string]any{
		"accepted_oidc_issuers":         append([]string{}, slices.Compact(slices.Sorted(slices.Values(i.config.OIDC)))...),
		"accepted_spiffe_trust_domains": append([]string{}, slices.Sorted(maps.Keys(i.config.SPIFFE))...),
		"max_attestation_ttl_seconds":   acdp.MaxKeyLifetime.Seconds(),
	}
}

// A Token has been verified.
type Token struct {
	Expiry time.Time
	// Claims tell it from every other token. Its text does not: whoever holds it can spell
	// it in other ways, such as with the other of an ECDSA signature's two forms.
	Claims json.RawMessage
}

// Verify makes the checks of RFC-ACDP-0021 §5.2 on a request's token, apart from single use.
func (i *Issuers) Verify(ctx context.Context, request acdp.KeyRequest, audience string, now time.Time) (Token, error) {
	issuer := i.config.SPIFFE[request.Workload.TrustDomain()]
	if slices.Contains(i.config.OIDC, request.Workload.Issuer) {
		issuer = request.Workload.Issuer
	}
	if issuer == "" {
		return Token{}, refusal(acdp.ReasonIssuerNotAccepted, "this registry takes no tokens of that issuer")
	}
	signed, err := i.verifySignature(ctx, issuer, request.Token)
	if err != nil {
		return Token{}, err
	}
	token := Token{Expiry: signed.Expiry}
	var claims struct {
		NotBefore    float64 `json:"nbf"`
		Confirmation struct {
			Thumbprint *string `json:"jkt"`
		} `json:"cnf"`
	}
	err = cmp.Or(signed.Claims(&claims), signed.Claims(&token.Claims))
	switch latest, bound := now.Add(maxClockSkew), claims.Confirmation.Thumbprint; {
	case err != nil || signed.Issuer != issuer || signed.Subject != request.Workload.Subject:
		return Token{}, refusal(acdp.ReasonTokenInvalid, "the token's claims are not those of the identity")
	case !signed.Expiry.After(now):
		return Token{}, refusal(acdp.ReasonTokenInvalid, "the token has expired")
	case signed.IssuedAt.After(latest) || claims.NotBefore > float64(latest.Unix()):
		return Token{}, refusal(acdp.ReasonTokenInvalid, "the token is not valid yet")
	case !slices.Contains(signed.Audience, audience):
		return Token{}, refusal(acdp.ReasonAudienceMismatch, "the token's audience must be "+audience)
	case bound != nil && *bound != request.Thumbprint():
		return Token{}, refusal(acdp.ReasonConfirmationMismatch, "the token is bound to another key")
	}
	return token, nil
}

func (i *Issuers) verifySignature(ctx context.Context, issuer, token string) (*oidc.IDToken, error) {
	keys, outage := i.keys.Get(ctx, issuer, i.hosts[issuer].discover)
	if outage == nil {
		watched := &watchedKeys{KeySet: keys}
		// The claims are left to Verify, since the RFC has its own limits and reasons.
		config := &oidc.Config{SupportedSigningAlgs: algorithms, SkipClientIDCheck: true, SkipExpiryCheck: true}
		signed, err := oidc.NewVerifier(issuer, watched, config).Verify(ctx, token)
		if err == nil {
			return signed, nil
		}
		if outage = watched.outage; outage == nil {
			return nil, refusal(acdp.ReasonTokenInvalid, "the token is not one that its issuer has signed")
		}
	}
	return nil, &acdp.Error{Code: acdp.KeyResolutionUnreachable, Reason: acdp.ReasonIssuerUnreachable, Message: "the issuer's keys are out of reach", Cause: outage}
}

// watchedKeys tells an outage from a wrong signature, which the verifier's error does not.
type watchedKeys struct {
	oidc.KeySet
	outage error
}

func (k *watchedKeys) VerifySignature(ctx context.Context, token string) ([]byte, error) {
	payload, err := k.KeySet.VerifySignature(ctx, token)
	k.outage = errors.Unwrap(err) // only a failed fetch has a cause
	return payload, err
}

func refusal(reason, message string) error {
	return &acdp.Error{Code: acdp.KeyNotAuthorized, Reason: reason, Message: message}
}
