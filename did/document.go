package did

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	"github.com/kedge-acdp/kedge/canon"
)

// MaxDocumentSize is the size of the largest DID document, in bytes.
const MaxDocumentSize = 64 << 10

// maxDID is the length of the longest DID that a record may hold.
const maxDID = 2048

// keylessPrefix starts the fragments of keyless signing, whose keys no document vouches for.
const keylessPrefix = "acdp-kl-"

// ErrKeyType marks a method whose type does not fit its key: invalid_signature.
var ErrKeyType = errors.New("the verification method's type does not fit its key")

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

type entry struct {
	fragment string
	key      PublicKey
	current  bool
}

// ParseDocument reads a did.json. A key of an unknown kind fails only when it is asked for.
func ParseDocument(text []byte) (*Document, error) {
	if len(text) > MaxDocumentSize {
		return nil, fmt.Errorf("the DID document is larger than the limit of %d KiB", MaxDocumentSize>>10)
	}
	text = bytes.Clone(text)
	root, err := canon.Parse(text)
	if syntax, ok := errors.AsType[*canon.Error](err); ok {
		return nil, fmt.Errorf("the DID document is not valid JSON at line %d, column %d", syntax.Line, syntax.Column)
	}
	document := &Document{id: root.Get("id").Text(), text: text}
	if !strings.HasPrefix(document.id, "did:") || len(document.id) > maxDID {
		return nil, errors.New("the DID document is not an object with a DID as its id")
	}
	asserted := map[string]bool{}
	for _, reference := range root.Get("assertionMethod").Elements() {
		asserted[document.relative(reference)] = true
	}
	seen := map[string]bool{}
	for _, method := range root.Get("verificationMethod").Elements() {
		fragment := fragmentOf(method)
		if key, err := methodKey(method); err == nil && !seen[fragment] && checkFragment(fragment) == nil {
			document.entries = append(document.entries, entry{fragment, key, asserted["#"+fragment]})
		}
		seen[fragment] = true
	}
	return document, nil
}

// relative returns the id of a method or a reference, from its # on if it is under this DID.
func (d *Document) relative(method canon.Value) string {
	if method.Kind() == canon.Object {
		method = method.Get("id")
	}
	if rest, ok := strings.CutPrefix(method.Text(), d.id); ok && strings.HasPrefix(rest, "#") {
		return rest
	}
	return method.Text()
}

func fragmentOf(method canon.Value) string {
	_, fragment, _ := strings.Cut(method.Get("id").Text(), "#")
	return fragment
}

func checkFragment(fragment string) error {
	switch {
	case fragment == "":
		return errors.New("the key id has no #fragment")
	case strings.HasPrefix(fragment, keylessPrefix):
		return errors.New("key ids that start with " + keylessPrefix + " are for attested keys, which no DID document lists")
	}
	return nil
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
	if err := checkFragment(fragment); err != nil {
		return Method{}, err
	}
	if did != d.id {
		return Method{}, errors.New("the key id belongs to another DID")
	}
	for _, entry := range d.entries {
		if entry.fragment == fragment {
			return Method{ID: keyID, Key: entry.key, Current: entry.current}, nil
		}
	}
	return Method{}, d.whyUnusable(fragment)
}

// root parses the text again, which keeps a cached document small.
func (d *Document) root() canon.Value {
	root, _ := canon.Parse(d.text) // it parsed before
	return root
}

func (d *Document) whyUnusable(fragment string) error {
	for _, method := range d.root().Get("verificationMethod").Elements() {
		if fragmentOf(method) == fragment {
			_, err := methodKey(method)
			return fmt.Errorf("in the DID document: %w", err)
		}
	}
	for _, method := range d.root().Get("assertionMethod").Elements() {
		if fragmentOf(method) == fragment {
			return errors.New("the DID document has this key only inside assertionMethod, and ACDP looks for it in verificationMethod")
		}
	}
	return errors.New("the DID document has no verification method with this key id")
}

// Methods returns the document's usable keys, in order.
func (d *Document) Methods() []Method {
	methods := make([]Method, len(d.entries))
	for i, entry := range d.entries {
		methods[i] = Method{ID: d.id + "#" + entry.fragment, Key: entry.key, Current: entry.current}
	}
	return methods
}
