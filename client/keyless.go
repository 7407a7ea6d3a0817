package client

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/did"
)

// A TokenSource returns a workload's OIDC ID token or JWT-SVID for an audience.
type TokenSource func(ctx context.Context, audience string) (string, error)

// Keyless makes a key, and has the configured registry attest it for a did:web that lists
// the token's workload. The signer can publish at that registry for ten minutes, or until
// the token expires if that is sooner. A token gets one key.
func (c *Client) Keyless(ctx context.Context, controller string, tokens TokenSource) (*did.Signer, error) {
	capabilities, err := c.Capabilities(ctx, c.home)
	if err != nil {
		return nil, err
	}
	if !capabilities.Has(acdp.ProfileKeyless) {
		return nil, acdp.Errorf(acdp.NotImplemented, "the registry %s attests no keys", c.home)
	}
	request := acdp.KeyRequest{Controller: controller}
	if request.Token, err = tokens(ctx, acdp.RegistryDID(c.home)); err != nil {
		return nil, err
	}
	if request.Workload, err = workloadIn(request.Token, acdp.RegistryDID(c.home)); err != nil {
		return nil, err
	}
	key, err := did.GenerateKey(did.Ed25519)
	if err != nil {
		return nil, err
	}
	signer, err := did.NewSigner(key)
	if err != nil {
		return nil, err
	}
	attestation, err := c.attest(ctx, request, signer)
	if err != nil {
		return nil, fmt.Errorf("no key for the workload %v: %w", request.Workload, err)
	}
	return signer.Attested(controller, string(attestation.ID()), attestation.ContentHash()), nil
}

// ErrBadToken marks a token that was not sent, since the registry could not take it.
var ErrBadToken = errors.New("the token cannot be used")

// workloadIn reads a token's claims. One for another audience is not sent, since the
// registry could spend it there.
func workloadIn(token, audience string) (did.Workload, error) {
	var claims struct {
		Iss, Sub string
		Aud      any
	}
	_, rest, _ := strings.Cut(token, ".")
	encoded, _, _ := strings.Cut(rest, ".")
	payload, err := base64.RawURLEncoding.DecodeString(encoded)
	if err != nil || json.Unmarshal(payload, &claims) != nil || claims.Sub == "" {
		return did.Workload{}, fmt.Errorf("%w: it is not a JWT with a subject", ErrBadToken)
	}
	audiences, _ := claims.Aud.([]any)
	for _, named := range append(audiences, claims.Aud) {
		if text, _ := named.(string); text == audience {
			return did.WorkloadOf(claims.Iss, claims.Sub), nil
		}
	}
	return did.Workload{}, fmt.Errorf("%w: its audience is %v, and must be %s", ErrBadToken, claims.Aud, audience)
}

func (c *Client) attest(ctx context.Context, request acdp.KeyRequest, signer *did.Signer) (*acdp.Record, error) {
	body, err := request.Sign(signer, c.home)
	if err != nil {
		return nil, err
	}
	result, err := c.send(ctx, call{authority: c.home, path: "/key-attestations", body: body, limit: smallAnswer})
	served, err := parsed(result.body, err)
	if err != nil {
		return nil, err
	}
	attestation, err := c.verifier.VerifyKeyAttestation(operation(ctx), served, served.ID())
	if err != nil {
		return nil, err
	}
	if terms := attestation.Terms(); served.ID().Authority() != c.home || terms.Key != signer.PublicKey() || terms.Controller != request.Controller {
		return nil, acdp.Errorf(acdp.SchemaViolation, "the registry has attested something else than it was asked to")
	}
	c.ownKeys.Put(served.ID(), served)
	return attestation.Record(), nil
}

// verifierOfReceipts checks the configured registry's answer to a publish. It takes that
// registry's attestation too, which the publisher has chosen to sign under.
func (c *Client) verifierOfReceipts() *acdp.Verifier {
	verifier := *c.verifier
	verifier.KeyAttesters = []string{acdp.RegistryDID(c.home)}
	verifier.KeyAttestations = func(ctx context.Context, id acdp.ID) (*acdp.Unverified, error) {
		// A workload cannot log in, which the registry may demand of readers.
		if own, _ := c.ownKeys.Peek(id); own != nil {
			return own, nil
		}
		return c.decider.KeyAttestation(ctx, id)
	}
	return &verifier
}

// relate adds to a bundle a record that speaks of one in the chain.
func (t *tracer) relate(record *acdp.Record) {
	t.related[record.ID()], _ = acdp.Parse(record.JSON()) // it is canonical
	t.fileKeyAttestation(record)
}

// fileKeyAttestation lets a bundle show what vouches for a record's key, if that is attested.
func (t *tracer) fileKeyAttestation(record *acdp.Record) {
	if record.KeyAttestation() == nil {
		return
	}
	attestation := record.KeyAttestation().Record()
	isRetracted := attestation.Status() == acdp.Retracted
	if isRetracted {
		t.problems[record.ID()] = append(t.problems[record.ID()], fmt.Errorf("its key attestation is %w", acdp.ErrRetracted))
	}
	// A remembered revocation brings its attestation as it was then.
	if t.related[attestation.ID()] == nil || isRetracted {
		t.relate(attestation)
	}
}
