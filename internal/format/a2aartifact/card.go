package a2aartifact

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"strings"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/did"
)

const (
	// ExtensionURI names the entry of an Agent Card that points to the agent's records.
	ExtensionURI = "https://agentcontextdistributionprotocol.io/ext/a2a/v1"
	identityURI  = "https://agentidentitytrustprotocol.io/ext/a2a/v1"
)

// CheckCard says why an Agent Card, which may be missing, is not that of agent (§8, §9).
func CheckCard(card canon.Value, agent string) error {
	var pointers []canon.Value
	for _, extension := range card.Get("capabilities").Get("extensions").Elements() {
		switch params := extension.Get("params"); extension.Get("uri").Text() {
		case ExtensionURI:
			pointers = append(pointers, params)
		case identityURI:
			if aid := params.Get("aid"); isSet(aid) && did.IsKey(agent) && !isSameKey(aid.Text(), agent) {
				return fmt.Errorf("the Agent Card's AITP identity has another key than %s", agent)
			}
		}
	}
	if len(pointers) != 1 || acdp.CheckAuthority(pointers[0].Get("registry").Text()) != nil {
		return nil
	}
	if named := pointers[0].Get("agentId").Text(); acdp.IsDID(named) && named != agent {
		return fmt.Errorf("signed by %s, and the Agent Card names %s", agent, named)
	}
	return nil
}

// isSameKey compares an AITP agent id with a did:key (§3.1).
func isSameKey(aid, keyDID string) bool {
	key, err := did.ParseKey(keyDID)
	encoded, isKey := strings.CutPrefix(aid, "aid:pubkey:")
	if err != nil || !isKey {
		return false
	}
	if key.Algorithm() == did.Ed25519 {
		return strings.TrimPrefix(encoded, "ed25519:") == base64.RawURLEncoding.EncodeToString(key.Bytes())
	}
	encoded, isP256 := strings.CutPrefix(encoded, "p256:")
	point, err := base64.RawURLEncoding.Strict().DecodeString(encoded)
	return isP256 && err == nil && bytes.Equal(point, key.Bytes())
}
