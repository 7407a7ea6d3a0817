// Package hashvectors holds the known answers of package contracthash, and checks files
// of them, for kedge mcp selftest.
package hashvectors

import (
	"bytes"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/contracthash"
)

//go:embed vectors.json
var frozenVectors []byte

// Frozen returns the known answers that freeze both algorithms, as JSON that
// [Check] reads.
func Frozen() []byte { return bytes.Clone(frozenVectors) }

// A vector is an input and its results by algorithm; nil means that it is refused.
type vector struct {
	Label     string                      `json:"label"`
	Kind      string                      `json:"kind"`
	Input     *string                     `json:"input"`
	Exclude   []string                    `json:"exclude"`
	Canonical map[canon.Algorithm]*string `json:"canonical"`
	SHA256    map[canon.Algorithm]*string `json:"sha256"`
}

// A Disagreement is one result in a file of vectors that this build does not share.
type Disagreement struct {
	Label     string          `json:"label"`
	Algorithm canon.Algorithm `json:"hash_alg"`
	Field     string          `json:"field"`    // "canonical" or "sha256"
	Stated    *string         `json:"stated"`   // nil for a refusal
	Computed  *string         `json:"computed"` // nil for a refusal
}

// Check recomputes each result in a file of vectors, and returns how many it
// compared and those that differ.
//
// The file is an array of {label, kind, input, exclude, canonical, sha256}. The input
// is JSON text in a string. The kind is "value", "definition" or "args". The last two
// members map an algorithm to its result, or to null if the input is refused.
func Check(file []byte) (compared int, differing []Disagreement, err error) {
	if _, err := canon.Parse(file); err != nil {
		return 0, nil, err
	}
	var vectors []vector
	if err := json.Unmarshal(file, &vectors); err != nil || len(vectors) == 0 {
		return 0, nil, errors.Join(errors.New("expected an array of one or more vectors"), err)
	}
	for i, v := range vectors {
		if err := v.validate(); err != nil {
			return 0, nil, fmt.Errorf("vector %d of %d: %w", i+1, len(vectors), err)
		}
		compared += len(v.Canonical) + len(v.SHA256)
		differing = append(differing, v.compare("canonical", v.Canonical, v.canonical)...)
		differing = append(differing, v.compare("sha256", v.SHA256, v.hash)...)
	}
	return compared, differing, nil
}

func (v vector) validate() error {
	switch {
	case v.Kind != "value" && v.Kind != "definition" && v.Kind != "args":
		return errors.New("kind must be value, definition or args")
	case v.Input == nil:
		return errors.New("it has no input")
	case len(v.Canonical)+len(v.SHA256) == 0:
		return errors.New("it states no result")
	}
	for _, alg := range slices.AppendSeq(slices.Collect(maps.Keys(v.Canonical)), maps.Keys(v.SHA256)) {
		if _, err := canon.ParseAlgorithm(string(alg)); err != nil {
			return err
		}
	}
	return nil
}

func (v vector) compare(field string, stated map[canon.Algorithm]*string, compute func(canon.Algorithm) (string, error)) (differing []Disagreement) {
	for _, alg := range slices.Sorted(maps.Keys(stated)) {
		switch result, err := compute(alg); {
		case err != nil && stated[alg] != nil:
			differing = append(differing, Disagreement{v.Label, alg, field, stated[alg], nil})
		case err == nil && (stated[alg] == nil || *stated[alg] != result):
			differing = append(differing, Disagreement{v.Label, alg, field, stated[alg], &result})
		}
	}
	return differing
}

// hashed returns the part of the input that the vector's kind hashes.
func (v vector) hashed() (canon.Value, error) {
	input, err := canon.Parse([]byte(*v.Input))
	switch {
	case err != nil || v.Kind == "value":
		return input, err
	case v.Kind == "args":
		return contracthash.ExecutableArgs(input, v.Exclude)
	}
	_, err = contracthash.DefinitionHash(input, canon.RFC8785) // it refuses what is not a tool
	return input.Filter(contracthash.IsHashedField), err
}

func (v vector) canonical(alg canon.Algorithm) (string, error) {
	part, err := v.hashed()
	if err != nil {
		return "", err
	}
	text, err := contracthash.Canonical(part, alg)
	return string(text), err
}

func (v vector) hash(alg canon.Algorithm) (string, error) {
	if v.Kind == "definition" {
		return contracthash.DefinitionHash([]byte(*v.Input), alg)
	}
	part, err := v.hashed()
	if err != nil {
		return "", err
	}
	return contracthash.ActionHash(part, alg)
}
