// Package provenance is what RFC-ACDP-0019 and RFC-ACDP-0022 share: a closed record of
// salted hashes, and the link to it that a tool's result or an agent's artifact carries.
package provenance

import (
	"encoding/base64"
	"errors"
	"fmt"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/canon"
)

// LinkKey is the key of the link, in a result's _meta or an artifact's metadata.
const LinkKey = "io.agentcontextdistributionprotocol/provenance"

var linkShape = Shape{
	"ctx_id": IsText(2048), "content_hash": IsHash, "registry": IsText(253),
	"salt": func(canon.Value) bool { return true }, // it has a step of its own
}

// EncodeLink returns the link to a record, which has no salt if that is empty.
func EncodeLink(id acdp.ID, contentHash string, salt []byte) []byte {
	link := map[string]any{"ctx_id": id, "content_hash": contentHash, "registry": id.Authority()}
	if len(salt) > 0 {
		link["salt"] = base64.RawURLEncoding.EncodeToString(salt)
	}
	text, _ := canon.Marshal(link) // all of it is ASCII text
	return text
}

// ParseLink returns the record that a link names.
func ParseLink(link canon.Value) (acdp.ID, error) {
	if err := linkShape.Check(link); err != nil {
		return "", err
	}
	id, err := acdp.ParseID(link.Get("ctx_id").Text())
	// Verification holds a record's origin_registry equal to this authority.
	if err == nil && id.Authority() != link.Get("registry").Text() {
		err = errors.New("its registry is not the authority of its ctx_id")
	}
	return id, err
}

// DecodeSalt reads the salt of a link to a record that is salted or not.
func DecodeSalt(text canon.Value, salted bool) ([]byte, error) {
	if text.Exists() != salted {
		return nil, errors.New("the link must have one exactly if the record is salted")
	}
	salt, _ := base64.RawURLEncoding.DecodeString(text.Text())
	if salted && (len(salt) != SaltSize || base64.RawURLEncoding.EncodeToString(salt) != text.Text()) {
		return nil, fmt.Errorf("not the canonical base64url of %d bytes", SaltSize)
	}
	return salt, nil
}
