package anchor

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"slices"
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/internal/textfile"
)

// MACPCommitment is the scheme macp.commitment, the commitment hash of
// RFC-MACP-0013. The artifact is a CommitmentPayload as JSON or as protobuf bytes.
// One with a field that the hash does not cover cannot be verified.
type MACPCommitment struct{}

// Name implements [Scheme].
func (MACPCommitment) Name() string { return "macp.commitment" }

// Digest implements [Scheme].
func (s MACPCommitment) Digest(artifact io.Reader) (Digest, error) {
	content, err := io.ReadAll(io.LimitReader(artifact, textfile.MaxDocument+1))
	if err != nil {
		return Digest{}, err
	}
	if len(content) > textfile.MaxDocument {
		return Digest{}, textfile.ErrTooLarge
	}
	projection, err := readCommitment(content)
	if err != nil {
		return Digest{}, contentError{err}
	}
	text, err := canon.Marshal(projection)
	if err != nil {
		return Digest{}, contentError{err}
	}
	return NewDigest(s.Name(), sha256.Sum256(append([]byte("macp-commitment-hash/1:"), text...))), nil
}

// readCommitment tries both encodings, since the first byte does not tell them
// apart: protobuf's field 1 starts with a newline.
func readCommitment(content []byte) (map[string]any, error) {
	fromWire := commitmentPayload.defaults()
	wireErr := commitmentPayload.mergeWire(fromWire, content)
	document, jsonErr := readJSON(bytes.NewReader(content))
	switch {
	case jsonErr == nil && wireErr == nil:
		return nil, errors.New("the commitment is valid both as JSON and as protobuf")
	case jsonErr == nil:
		return commitmentPayload.fromJSON(document)
	case wireErr == nil:
		return fromWire, nil
	}
	return nil, fmt.Errorf("not a commitment as protobuf (%w) or as JSON (%w)", wireErr, jsonErr)
}

// A message lists a protobuf message's fields, numbered from 1.
type message []field

type field struct {
	name, jsonName string
	kind           canon.Kind
	fields         message // of an Object
}

var commitmentPayload = message{
	{"commitment_id", "commitmentId", canon.String, nil},
	{"action", "action", canon.String, nil},
	{"authority_scope", "authorityScope", canon.String, nil},
	{"reason", "reason", canon.String, nil},
	{"mode_version", "modeVersion", canon.String, nil},
	{"policy_version", "policyVersion", canon.String, nil},
	{"configuration_version", "configurationVersion", canon.String, nil},
	{"outcome_positive", "outcomePositive", canon.Bool, nil},
	{"supersedes", "supersedes", canon.Object, message{
		{"session_id", "sessionId", canon.String, nil},
		{"commitment_hash", "commitmentHash", canon.String, nil},
	}},
}

// defaults returns the projection of an empty message: every scalar, no message.
func (m message) defaults() map[string]any {
	projection := make(map[string]any, len(m))
	for _, f := range m {
		switch f.kind {
		case canon.String:
			projection[f.name] = ""
		case canon.Bool:
			projection[f.name] = false
		}
	}
	return projection
}

func (m message) fromJSON(object canon.Value) (map[string]any, error) {
	if object.Kind() != canon.Object {
		return nil, fmt.Errorf("a commitment must be an object, not %s", object.Kind())
	}
	projection := m.defaults()
	for name, value := range object.Members() {
		i := slices.IndexFunc(m, func(f field) bool { return name == f.name || name == f.jsonName })
		if i < 0 {
			return nil, fmt.Errorf("the commitment hash does not cover the field %.64q", name)
		}
		var err error
		switch f := m[i]; {
		case name != f.name && object.Get(f.name).Exists():
			err = fmt.Errorf("%s and %s are the same field", f.name, name)
		case value.Kind() == canon.Null: // unset
		case value.Kind() != f.kind:
			err = fmt.Errorf("%s: expected %s, found %s", name, f.kind, value.Kind())
		case f.kind == canon.Object:
			projection[f.name], err = f.fields.fromJSON(value)
		default:
			projection[f.name] = value
		}
		if err != nil {
			return nil, err
		}
	}
	return projection, nil
}

// mergeWire reads protobuf bytes into a projection: the last scalar wins, and
// messages merge.
func (m message) mergeWire(projection map[string]any, wire []byte) error {
	for len(wire) > 0 {
		number, wireType, size := protowire.ConsumeField(wire)
		if size < 0 {
			return errors.New("the bytes do not parse")
		}
		if int(number) > len(m) {
			return fmt.Errorf("the commitment hash does not cover field %d", number)
		}
		_, _, tagSize := protowire.ConsumeTag(wire)
		if err := m[number-1].mergeWire(projection, wireType, wire[tagSize:size]); err != nil {
			return err
		}
		wire = wire[size:]
	}
	return nil
}

func (f field) mergeWire(projection map[string]any, wireType protowire.Type, wire []byte) error {
	if f.kind == canon.Bool && wireType == protowire.VarintType {
		value, _ := protowire.ConsumeVarint(wire)
		projection[f.name] = value != 0
		return nil
	}
	if f.kind == canon.Bool || wireType != protowire.BytesType {
		return fmt.Errorf("%s has the wrong wire type", f.name)
	}
	value, _ := protowire.ConsumeBytes(wire)
	if f.kind == canon.Object {
		inner, seen := projection[f.name].(map[string]any)
		if !seen {
			inner = f.fields.defaults()
			projection[f.name] = inner
		}
		return f.fields.mergeWire(inner, value)
	}
	if !utf8.Valid(value) {
		return fmt.Errorf("%s is not valid UTF-8", f.name)
	}
	projection[f.name] = string(value)
	return nil
}
