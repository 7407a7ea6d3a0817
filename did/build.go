package did

import (
	"encoding/json"
	"errors"
	"fmt"
)

type documentJSON struct {
	Context            []string     `json:"@context"`
	ID                 string       `json:"id"`
	VerificationMethod []methodJSON `json:"verificationMethod"`
	AssertionMethod    []string     `json:"assertionMethod"`
}

type methodJSON struct {
	ID         string `json:"id"`
	Type       string `json:"type"`
	Controller string `json:"controller"`
	Key        jwk    `json:"publicKeyJwk"`
}

// NewDocument builds the did.json that lists the given keys. A method's ID is
// completed by [PublicKey.KeyID], so it may be a fragment or empty.
func NewDocument(did string, methods ...Method) (*Document, error) {
	document := documentJSON{
		Context:            []string{"https://www.w3.org/ns/did/v1", "https://w3id.org/security/suites/jws-2020/v1"},
		ID:                 did,
		VerificationMethod: []methodJSON{},
		AssertionMethod:    []string{},
	}
	taken := map[string]bool{}
	for _, method := range methods {
		if method.Key == (PublicKey{}) {
			return nil, errors.New("a verification method has no key")
		}
		id, err := method.Key.KeyID(did, method.ID)
		if err != nil {
			return nil, err
		}
		if taken[id] {
			return nil, fmt.Errorf("two keys have the id %s", id)
		}
		taken[id] = true
		document.VerificationMethod = append(document.VerificationMethod, methodJSON{id, "JsonWebKey2020", did, method.Key.jwk()})
		if method.Current {
			document.AssertionMethod = append(document.AssertionMethod, id)
		}
	}
	text, err := json.MarshalIndent(document, "", "  ")
	if err != nil {
		return nil, err
	}
	return ParseDocument(append(text, '\n'))
}
