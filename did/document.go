package did

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
)

// MaxDocumentSize is the size of the largest DID document, in bytes.
const MaxDocumentSize = 64 << 10

// keylessPrefix starts the fragments of keyless signing, whose keys no document vouches for.
const keylessPrefix = "acdp-kl-"

var (
	// ErrKeyType marks a method whose type does not fit its key: invalid_signature.
	ErrKeyType = errors.New("the verification method's type does not fit its key")

	errKeyless = errors.New("key ids that start with " + keylessPrefix + " are for keyless signing, which is not supported")
)

// A Method is one key of an identity.
type Method struct {
	ID  string // a full DID URL
	Key PublicKey

	// Current is set for a key in assertionMethod. Any other key is retired, and
	// vouches only for what a receipt shows that it signed before.
	Current bool
}

// A Document lists the keys of a DID. It never changes.
type Document struct {
	id      string
	text    []byte
	entries []entry
}

// An entry keeps its own error, since one key of an unknown kind must not spoil the others.
type entry struct {
	fragment string
	method   Method
	err      error
}

// ParseDocument reads a did.json.
func ParseDocument(text []byte) (*Document, error) {
	if len(text) > MaxDocumentSize {
		return nil, fmt.Errorf("the DID document is larger than the limit of %d KiB", MaxDocumentSize>>10)
	}
	var root map[string]any
	if json.Unmarshal(text, &root) != nil {
		return nil, errors.New("the DID document is not a JSON object")
	}
	document := &Document{text: bytes.Clone(text)}
	document.id, _ = root["id"].(string)
	if !strings.HasPrefix(document.id, "did:") {
		return nil, errors.New("the DID document has no id")
	}
	asserted := map[string]bool{}
	references, _ := root["assertionMethod"].([]any)
	for _, reference := range references {
		if embedded, ok := reference.(map[string]any); ok {
			reference = embedded["id"]
		}
		id, _ := reference.(string)
		asserted[document.absolute(id)] = true
	}
	methods, _ := root["verificationMethod"].([]any)
	for _, method := range methods {
		method, _ := method.(map[string]any)
		id, _ := method["id"].(string)
		_, fragment, _ := strings.Cut(id, "#")
		key, err := methodKey(method)
		id = document.absolute(id)
		document.entries = append(document.entries, entry{fragment, Method{id, key, asserted[id]}, err})
	}
	return document, nil
}

func (d *Document) absolute(id string) string {
	if strings.HasPrefix(id, "#") {
		return d.id + id
	}
	return id
}

// ID returns the DID that the document describes.
func (d *Document) ID() string { return d.id }

// CheckID fails if the document describes another DID. A Resolver must call it.
func (d *Document) CheckID(did string) error {
	if d.id != did {
		return errors.New("the DID document describes another DID")
	}
	return nil
}

// JSON returns the document as it was received or built.
func (d *Document) JSON() []byte { return bytes.Clone(d.text) }

// Method returns the key that a DID URL names, current or retired.
func (d *Document) Method(keyID string) (Method, error) {
	did, fragment, _ := strings.Cut(keyID, "#")
	switch {
	case fragment == "":
		return Method{}, errors.New("the key id has no #fragment")
	case strings.HasPrefix(fragment, keylessPrefix):
		return Method{}, errKeyless
	case did != d.id:
		return Method{}, errors.New("the key id belongs to another DID")
	}
	for _, entry := range d.entries {
		if entry.fragment != fragment {
			continue
		}
		if entry.err != nil {
			return Method{}, entry.err
		}
		return entry.method, nil
	}
	return Method{}, errors.New("the DID document has no verification method with this key id")
}

// Methods returns the document's usable keys, in order.
func (d *Document) Methods() []Method {
	var methods []Method
	for _, entry := range d.entries {
		if entry.err == nil {
			methods = append(methods, entry.method)
		}
	}
	return methods
}
