package anchor_test

import (
	"encoding/hex"
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/kedge-acdp/kedge/anchor"
	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/internal/testing/vectors"
)

func TestMACPVectors(t *testing.T) {
	files := must(os.ReadDir(vectors.Path(t, "macp")))
	if len(files) < 10 {
		t.Fatalf("found %d vectors, want ten", len(files))
	}
	for _, file := range files {
		v := must(canon.Parse(vectors.Read(t, "macp", file.Name())))
		if payload := v.Get("payload"); payload.Exists() {
			wantVerdict(t, anchorOf("macp.commitment", v.Get("hash").Text()), string(payload.Raw()), anchor.Match)
			continue
		}
		wire := must(hex.DecodeString(v.Get("wire_hex").Text()))
		wantVerdict(t, anchorOf("macp.commitment", v.Get("claimed_hash").Text()), string(wire), anchor.Verdict(v.Get("expected_outcome").Text()))
	}
}

// commitment is the anchor of a commitment with an id, a positive outcome and more members.
func commitment(id, more string) canon.Value {
	return anchorOf("macp.commitment", hashOf(`macp-commitment-hash/1:{"action":"","authority_scope":"","commitment_id":"`+id+
		`","configuration_version":"","mode_version":"","outcome_positive":true,"policy_version":"","reason":""`+more+`}`))
}

const commitmentWire = "\x0a\x02k7\x40\x01"

func TestMACPCommitment(t *testing.T) {
	plain := commitment("k7", "")
	for artifact, want := range map[string]anchor.Verdict{
		commitmentWire: anchor.Match,
		"\x0a\x03old\x40\x00\x22\x00" + commitmentWire:                      anchor.Match, // the last scalar wins
		"\n{\"commitment_id\":\"k7\",\"outcome_positive\":true}":            anchor.Match,
		`{"commitmentId":"k7","outcomePositive":true,"supersedes":null}`:    anchor.Match,
		commitmentWire + "\x4a\x00":                                         anchor.Mismatch,     // an empty supersedes is not an absent one
		commitmentWire + "\x50\x01":                                         anchor.CannotVerify, // field 10
		commitmentWire + "\x4a\x02\x1a\x00":                                 anchor.CannotVerify, // field 3 of supersedes
		commitmentWire + "\x10\x01":                                         anchor.CannotVerify, // a number for a string
		commitmentWire + "\x12\x01\xff":                                     anchor.CannotVerify,
		commitmentWire + "\x12\x05cut":                                      anchor.CannotVerify,
		commitmentWire + "\x00\x00":                                         anchor.CannotVerify,
		`{"commitment_id":"k7","outcome_positive":true,"amount":5}`:         anchor.CannotVerify,
		`{"commitment_id":"k7","outcome_positive":"true"}`:                  anchor.CannotVerify,
		`{"commitmentId":"x","commitment_id":"k7","outcome_positive":true}`: anchor.CannotVerify,
		`[]`: anchor.CannotVerify,
		"\n{\"reason\":\"" + strings.Repeat("x", 111) + `"}`: anchor.CannotVerify, // also a protobuf id of 123 bytes
	} {
		wantVerdict(t, plain, artifact, want)
	}

	merged := commitment("k7", `,"supersedes":{"commitment_hash":"h","session_id":"s"}`)
	wantVerdict(t, merged, "\x4a\x03\x0a\x01s"+commitmentWire+"\x4a\x03\x12\x01h", anchor.Match)

	id := strings.Repeat("k", '{') // its protobuf starts as JSON does
	wantVerdict(t, commitment(id, ""), "\n{"+id+"\x40\x01", anchor.Match)
}

// FuzzSchemes demands of any content a digest that matches its own anchor, or an
// error of a known kind.
func FuzzSchemes(f *testing.F) {
	f.Add(commitmentWire + "\x4a\x03\x0a\x01s")
	f.Add(`{"commitment_id":"k7","supersedes":{}}`)
	f.Add(`{"tools":[{"name":"a","inputSchema":{"10":0,"9":0}}]}`)
	f.Add(seamRecord)
	f.Fuzz(func(t *testing.T, artifact string) {
		for _, scheme := range anchor.Builtin() {
			digest, err := scheme.Digest(strings.NewReader(artifact))
			if errors.Is(err, anchor.ErrCannotVerify) || errors.Is(err, anchor.ErrAmbiguous) {
				continue
			}
			wantVerdict(t, must(canon.From(must(digest, err).Anchor())), artifact, anchor.Match)
		}
	})
}
