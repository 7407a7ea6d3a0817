package conformance

import (
	"bytes"
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"strconv"
	"strings"

	"github.com/google/uuid"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/did"
)

// Documents are built and signed here without acdp.Draft, which would refuse the
// broken ones.

// The names that the fixtures share.
const (
	home       = "registry.example.com"
	producer   = "did:web:agents.example.com:test-producer"
	key1       = producer + "#key-1"
	key2       = producer + "#key-2"
	receiptKey = "#receipt-key-1"
	homeKey    = "did:web:" + home + receiptKey

	key2Multibase = "z6MkghLt1e8m1fmANsdJJco3aCLV8Xnigr5UWwC3u5iZFPd3"
	keyOfKeyDID   = "did:key:" + key2Multibase + "#" + key2Multibase
)

type object = map[string]any

// absent, as the value of a member, leaves the member out.
var absent canon.Value

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func encode(value any) []byte       { return must(canon.Marshal(value)) }
func parse(text []byte) canon.Value { return must(canon.Parse(text)) }
func hashOf(data []byte) string     { return acdp.FormatHash(sha256.Sum256(data)) }

func decode(value any) (document object) {
	err := json.Unmarshal(encode(value), &document)
	return must(document, err)
}

func intOf(number canon.Value) int {
	n, _ := number.Int()
	return int(n)
}

func descend(value canon.Value, path string) canon.Value {
	for step := range strings.SplitSeq(path, ".") {
		if index, err := strconv.Atoi(step); err == nil {
			value = value.Index(index)
		} else {
			value = value.Get(step)
		}
	}
	return value
}

func textAt(document any, path string) string { return descend(parse(encode(document)), path).Text() }

// textsOf returns the text at a path in each element, or for "" the elements.
func textsOf(array canon.Value, path string) []string {
	texts := []string{}
	for _, element := range array.Elements() {
		if path != "" {
			element = descend(element, path)
		}
		texts = append(texts, element.Text())
	}
	return texts
}

// with returns a copy of a document in which the members at some paths are changed.
func with(document any, changes object) object {
	result := decode(document)
	for path, value := range changes {
		parent, steps := result, strings.Split(path, ".")
		for _, step := range steps[:len(steps)-1] {
			parent = parent[step].(object)
		}
		parent[steps[len(steps)-1]] = value
	}
	return decode(result)
}

// privateKey returns the key behind a key id: the specification's published test
// key where it has one, and otherwise one that follows from the fragment.
func privateKey(keyID string) ed25519.PrivateKey {
	_, fragment, _ := strings.Cut(keyID, "#")
	seed := sha256.Sum256([]byte(fragment))
	if fill, ok := publishedSeeds[fragment]; ok {
		copy(seed[:], bytes.Repeat([]byte{fill}, len(seed)))
	}
	return ed25519.NewKeyFromSeed(seed[:])
}

var publishedSeeds = map[string]byte{"key-1": 0x00, "receipt-key-1": 0x11, "key-2": 0x42, key2Multibase: 0x42}

func didOf(keyID string) string {
	owner, _, _ := strings.Cut(keyID, "#")
	return owner
}

func signerOf(keyID string) *did.Signer {
	return must(must(did.NewSigner(privateKey(keyID))).As(didOf(keyID), keyID))
}

func current(keyID string) did.Method { return signerOf(keyID).Method() }
func retired(keyID string) did.Method { return did.Method{ID: keyID, Key: current(keyID).Key} }

func signatureOver(hash, keyID string) object {
	value := base64.StdEncoding.EncodeToString(ed25519.Sign(privateKey(keyID), []byte(hash)))
	return object{"algorithm": "ed25519", "key_id": keyID, "value": value}
}

// signed gives a body its true hash and signature, in place of any that it has.
func signed(body any, keyID string) object {
	hash := must(acdp.ContentHash(parse(encode(body))))
	return with(body, object{"content_hash": hash, "signature": signatureOver(hash, keyID)})
}

// statement signs a receipt, an event or a checkpoint.
func statement(members any, keyID string) object {
	unsigned := with(members, object{"signature": absent})
	return with(unsigned, object{"signature": signatureOver(hashOf(encode(unsigned)), keyID)})
}

// request returns a public first version by the key's owner, with some changes.
func request(keyID string, changes object) object {
	return signed(with(object{
		"acdp_version": acdp.Version, "agent_id": didOf(keyID), "title": "A record", "type": "analysis", "visibility": "public",
		"version": 1, "supersedes": nil, "contributors": []any{}, "data_refs": []any{}, "derived_from": []any{},
	}, changes), keyID)
}

func newID(authority string) acdp.ID { return acdp.ID("acdp://" + authority + "/" + uuid.NewString()) }

func idOf(envelope object) acdp.ID { return acdp.ID(textAt(envelope, "body.ctx_id")) }

func lineageOf(envelope object) acdp.LineageID {
	return acdp.LineageID(textAt(envelope, "body.lineage_id"))
}

// stored returns the envelope, without a receipt, of a request under an id.
func stored(request any, id acdp.ID) object {
	return object{"registry_state": object{"status": "active"}, "body": with(request, object{
		"ctx_id": id, "lineage_id": id.Lineage(), "origin_registry": id.Authority(), "created_at": acdp.FormatTime(today),
	})}
}

// receipted adds the receipt that the envelope's registry would give.
func receipted(envelope object) object {
	registry := acdp.RegistryDID(idOf(envelope).Authority())
	signer := must(did.NewPublicKey(privateKey(textAt(envelope, "body.signature.key_id")).Public()))
	receipt := object{"registry_did": registry, "key_fingerprint": signer.Fingerprint()}
	for _, name := range []string{"ctx_id", "lineage_id", "origin_registry", "created_at", "content_hash"} {
		receipt[name] = textAt(envelope, "body."+name)
	}
	return with(envelope, object{"registry_receipt": statement(receipt, registry+receiptKey)})
}

// goldenEnvelope returns the record that a fixture's first vector pins.
func (f fixture) goldenEnvelope(id string) object {
	vector := loadFixture(f.T, id).in("vectors.0")
	assigned := with(vector.at("registry_assigned"), object{"note": absent})
	return object{"body": with(vector.at("expected.publish_request_body"), assigned), "registry_state": object{"status": "active"}}
}

// golden returns the record of sig-001 with the receipt of rcpt-001, which many
// other fixtures build on.
func (f fixture) golden() object {
	return with(f.goldenEnvelope("sig-001"), object{"registry_receipt": loadFixture(f.T, "rcpt-001").at("vectors.0.expected.registry_receipt")})
}
