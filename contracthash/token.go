package contracthash

import (
	"cmp"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/kedge-acdp/kedge/canon"
)

// The settings of a token that leaves them empty. The issuer and the audience are
// those of Cesteral's own servers.
const (
	DefaultIssuer   = "cesteral-intelligence"
	DefaultAudience = "mcp-open-advertising"
	DefaultLifetime = 5 * time.Minute
)

// MinSecretLength is the fewest bytes that a [Minter] signs with, as RFC 7518 asks
// of HS256. Anyone who sees one token can try guesses at a shorter secret.
const MinSecretLength = 32

// A Minter makes decision tokens: compact JWSs, signed with HS256, that each approve
// one call.
type Minter struct {
	Secret   string
	KeyID    string // "current", "previous", or empty to let the verifier try both
	Issuer   string
	Audience string
	Lifetime time.Duration
	Now      func() time.Time // nil means time.Now
}

// Mint returns a token by which subject approves one call with these arguments.
func (m Minter) Mint(subject string, contract Contract, args canon.Value) (string, error) {
	switch {
	case len(strings.TrimSpace(m.Secret)) < MinSecretLength:
		return "", fmt.Errorf("the secret must be at least %d bytes long", MinSecretLength)
	case m.KeyID != "" && m.KeyID != keyCurrent && m.KeyID != keyPrevious:
		return "", fmt.Errorf("the key id must be %s or %s", keyCurrent, keyPrevious)
	case m.Lifetime < 0:
		return "", errors.New("the lifetime is negative")
	case subject == "" || contract.ID == "" || contract.DefinitionHash == "":
		return "", errors.New("a token needs a subject, a contract id and a definition hash")
	}
	actionHash, err := contract.actionHash(args)
	if err != nil {
		return "", fmt.Errorf("arguments: %w", err)
	}
	header := map[string]any{"alg": "HS256", "typ": "JWT"}
	if m.KeyID != "" {
		header["kid"] = m.KeyID
	}
	issued := timeFrom(m.Now)
	return signToken(m.Secret, header, map[string]any{
		"jti":            rand.Text(),
		"iat":            issued.Unix(),
		"exp":            issued.Add(cmp.Or(m.Lifetime, DefaultLifetime)).Unix(),
		"iss":            cmp.Or(m.Issuer, DefaultIssuer),
		"aud":            cmp.Or(m.Audience, DefaultAudience),
		"sub":            subject,
		"contractId":     contract.ID,
		"definitionHash": contract.DefinitionHash,
		"actionHash":     actionHash,
		"hashAlg":        contract.algorithm(),
	})
}

const (
	keyCurrent  = "current"
	keyPrevious = "previous"
)

var segmentEncoding = base64.RawURLEncoding

func signToken(secret string, header, claims map[string]any) (string, error) {
	headerText, headerErr := canon.Marshal(header)
	claimsText, claimsErr := canon.Marshal(claims)
	if err := errors.Join(headerErr, claimsErr); err != nil {
		return "", err
	}
	signed := segmentEncoding.EncodeToString(headerText) + "." + segmentEncoding.EncodeToString(claimsText)
	return signed + "." + tokenSignature(secret, signed), nil
}

func tokenSignature(secret, signed string) string {
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte(signed))
	return segmentEncoding.EncodeToString(mac.Sum(nil))
}

// parseSegment returns a token's header or payload, if that is a JSON object.
func parseSegment(segment string) (canon.Value, bool) {
	text, err := segmentEncoding.DecodeString(segment)
	if err != nil {
		return canon.Value{}, false
	}
	object, _ := canon.Parse(text)
	return object, object.Kind() == canon.Object
}

func timeFrom(clock func() time.Time) time.Time {
	if clock == nil {
		return time.Now()
	}
	return clock()
}
