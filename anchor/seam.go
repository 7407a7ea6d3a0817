package anchor

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"io"
	"unicode/utf8"

	"github.com/kedge-acdp/kedge/canon"
)

// SeamDecision is the scheme seam.decision: version 4 of Seam's record digest. The
// artifact is the disclosed record as JSON. It may give its ciphertext and its
// participants, their digests, or both. A record of another schema_version, or with
// a member that the digest does not cover, cannot be verified.
type SeamDecision struct{}

// Name implements [Scheme].
func (SeamDecision) Name() string { return "seam.decision" }

const (
	seamVersion            = 4
	seamRecordDomain       = "seam.audit.record-digest.v4"
	seamParticipantsDomain = "seam.audit.participants.v4"
)

// Digest implements [Scheme].
func (s SeamDecision) Digest(artifact io.Reader) (Digest, error) {
	document, err := readJSON(artifact)
	if err != nil {
		return Digest{}, err
	}
	r := &seamRecord{object: document, read: make(map[string]bool)}
	if version, _ := r.get("schema_version").Int(); version != seamVersion {
		return Digest{}, cannotVerify("only a Seam record with schema_version %d has a known digest", seamVersion)
	}
	if r.has("domain") && string(r.text("domain")) != seamRecordDomain {
		r.fail("domain", "must be "+seamRecordDomain)
	}
	preimage := r.preimage()
	for name := range document.Members() {
		if !r.read[name] {
			r.fail(name, "is not covered by the record digest")
		}
	}
	if r.err != nil {
		return Digest{}, r.err
	}
	return NewDigest(s.Name(), sha256.Sum256(preimage)), nil
}

// A seamRecord reads a record's members, and keeps the first fault.
type seamRecord struct {
	object canon.Value
	read   map[string]bool
	err    error
}

func (r *seamRecord) preimage() []byte {
	return bytes.Join([][]byte{
		frame([]byte(seamRecordDomain)),
		frame(r.text("decision_id")),
		frame(r.text("tenant")),
		frame(r.text("namespace")),
		frame(r.digestOf("ciphertext_hex", r.hex, "ciphertext_digest_hex")),
		frame(r.timestamp("sealed_at")),
		frame(r.text("outcome")),
		r.optional("mode", r.text),
		r.optional("policy_version", r.text),
		r.optional("supersedes", r.text),
		frame(r.digest("context_digest_hex")),
		frame(r.digest("participation_digest_hex")),
		r.optional("policy_rules_digest_hex", r.digest),
		frame(r.text("classification")),
		frame(r.digestOf("participants", r.participants, "participants_digest_hex")),
		frame(r.text("trust_basis_commitment")),
		frame(r.text("auth_method")),
		frame(le32(seamVersion)),
	}, nil)
}

func le32(n int) []byte     { return binary.LittleEndian.AppendUint32(nil, uint32(n)) }
func frame(x []byte) []byte { return append(le32(len(x)), x...) }

func (r *seamRecord) fail(name, rule string) {
	if r.err == nil {
		r.err = cannotVerify("the Seam record's %.64q %s", name, rule)
	}
}

func (r *seamRecord) get(name string) canon.Value {
	r.read[name] = true
	return r.object.Get(name)
}

func (r *seamRecord) has(name string) bool {
	kind := r.get(name).Kind()
	return kind != canon.Missing && kind != canon.Null
}

func (r *seamRecord) optional(name string, read func(string) []byte) []byte {
	if !r.has(name) {
		return []byte{0}
	}
	return append([]byte{1}, frame(read(name))...)
}

func isText(v canon.Value) bool { return v.Kind() == canon.String && utf8.ValidString(v.Text()) }

func (r *seamRecord) text(name string) []byte {
	v := r.get(name)
	if !isText(v) {
		r.fail(name, "must be a string")
	}
	return []byte(v.Text())
}

func (r *seamRecord) hex(name string) []byte {
	decoded, err := hex.AppendDecode(nil, r.text(name))
	if err != nil {
		r.fail(name, "must be hexadecimal")
	}
	return decoded
}

func (r *seamRecord) digest(name string) []byte {
	sum := r.hex(name)
	if len(sum) != sha256.Size {
		r.fail(name, "must be 64 hexadecimal digits")
	}
	return sum
}

func (r *seamRecord) timestamp(name string) []byte {
	n, ok := r.get(name).Int()
	if !ok || n < 0 {
		r.fail(name, "must be an integer from 0 to 2^53")
	}
	return binary.LittleEndian.AppendUint64(nil, uint64(n))
}

func (r *seamRecord) participants(name string) []byte {
	list := r.get(name)
	preimage := append(frame([]byte(seamParticipantsDomain)), le32(list.Len())...)
	valid := list.Kind() == canon.Array
	for _, id := range list.Elements() {
		valid = valid && isText(id)
		preimage = append(preimage, frame([]byte(id.Text()))...)
	}
	if !valid {
		r.fail(name, "must be an array of strings")
	}
	return preimage
}

// digestOf returns the digest of a part that the record discloses, states the
// digest of, or both. A stated digest never stands in for a part that differs.
func (r *seamRecord) digestOf(part string, read func(string) []byte, stated string) []byte {
	if !r.has(part) {
		return r.digest(stated)
	}
	sum := sha256.Sum256(read(part))
	if r.has(stated) && !bytes.Equal(r.digest(stated), sum[:]) {
		r.fail(stated, "is not the digest of its "+part)
	}
	return sum[:]
}
