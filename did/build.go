package did

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/kedge-acdp/kedge/canon"
)

// NewDocument builds the did.json that lists the given keys. A method's ID is
// completed by [PublicKey.KeyID], so it may be a fragment or empty.
func NewDocument(did string, methods ...Method) (*Document, error) {
	empty, err := writeDocument(map[string]any{
		"@context": []string{"https://www.w3.org/ns/did/v1", "https://w3id.org/security/suites/jws-2020/v1"},
		"id":       did,
	})
	if err != nil {
		return nil, err
	}
	return empty.Rotate(methods...)
}

// Rotate returns a document that also lists the given methods, and in which
// only the current ones among them are current. Earlier keys stay as retired,
// and whatever else the document holds is kept.
func (d *Document) Rotate(methods ...Method) (*Document, error) {
	current := map[PublicKey]bool{}
	for _, method := range methods {
		current[method.Key] = current[method.Key] || method.Current
	}
	edit := d.edit(func(Method) bool { return true }, func(old Method) bool { return current[old.Key] })
	for _, method := range methods {
		if method.Key == (PublicKey{}) {
			return nil, errors.New("a verification method has no key")
		}
		id, err := method.Key.KeyID(d.id, method.ID)
		if err != nil {
			return nil, err
		}
		method.ID = id
		if err := edit.add(method); err != nil {
			return nil, err
		}
	}
	return edit.finish()
}

// Drop returns the document without a stolen key. Nothing that this key
// signed verifies any longer, not even with a receipt.
func (d *Document) Drop(fingerprint string) (*Document, error) {
	stolen := func(method Method) bool { return method.Key.Fingerprint() == fingerprint }
	if !slices.ContainsFunc(d.Methods(), stolen) {
		return nil, errors.New("the DID document has no key with this fingerprint")
	}
	keep := func(method Method) bool { return !stolen(method) }
	return d.edit(keep, keep).finish()
}

// Unsupported returns the entries of assertionMethod that name no usable key.
// Other software may accept them, and [Document.Rotate] leaves them as they are.
func (d *Document) Unsupported() []string {
	var ids []string
	known := d.methodsByID()
	for _, element := range d.root().Get("assertionMethod").Elements() {
		id := d.relative(element)
		if _, usable := known[d.id+id]; !usable {
			ids = append(ids, id)
		}
	}
	return ids
}

func (d *Document) methodsByID() map[string]Method {
	known := map[string]Method{}
	for _, method := range d.Methods() {
		known[method.ID] = method
	}
	return known
}

// An edit holds the two lists of a document that is being rewritten.
type edit struct {
	did                 string
	members             map[string]any
	methods, assertions []any
	listed              map[string]PublicKey // by id; the zero key for one of an unknown kind
	asserted            map[string]bool
}

// edit copies the lists, without the usable keys that the two functions reject.
func (d *Document) edit(keepListed, keepAsserted func(Method) bool) *edit {
	root, known := d.root(), d.methodsByID()
	e := &edit{did: d.id, members: d.members(), methods: []any{}, assertions: []any{}, listed: map[string]PublicKey{}, asserted: map[string]bool{}}
	for _, element := range root.Get("verificationMethod").Elements() {
		id := d.id + "#" + fragmentOf(element)
		if method, usable := known[id]; !usable || keepListed(method) {
			e.methods, e.listed[id] = append(e.methods, element), method.Key
		}
	}
	for _, element := range root.Get("assertionMethod").Elements() {
		id := d.id + d.relative(element)
		if method, usable := known[id]; !usable || keepAsserted(method) {
			e.assertions, e.asserted[id] = append(e.assertions, element), true
		}
	}
	return e
}

func (e *edit) add(method Method) error {
	key, listed := e.listed[method.ID]
	if listed && key != method.Key {
		return fmt.Errorf("the key id %s already names another key, whose records would stop verifying", method.ID)
	}
	if !listed {
		e.listed[method.ID] = method.Key
		e.methods = append(e.methods, map[string]any{
			"id": method.ID, "type": "JsonWebKey2020", "controller": e.did, "publicKeyJwk": method.Key.JWK(),
		})
	}
	if method.Current && !e.asserted[method.ID] {
		e.assertions, e.asserted[method.ID] = append(e.assertions, method.ID), true
	}
	return nil
}

func (e *edit) finish() (*Document, error) {
	members := e.members
	members["verificationMethod"], members["assertionMethod"] = e.methods, e.assertions
	return writeDocument(members)
}

func (d *Document) members() map[string]any {
	members := map[string]any{}
	for name, value := range d.root().Members() {
		members[name] = value
	}
	return members
}

func writeDocument(members map[string]any) (*Document, error) {
	compact, err := canon.Marshal(members)
	if err != nil {
		return nil, err
	}
	var text bytes.Buffer
	if err := json.Indent(&text, append(compact, '\n'), "", "  "); err != nil {
		return nil, err
	}
	return ParseDocument(text.Bytes())
}
