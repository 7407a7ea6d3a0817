package contracthash

import (
	"fmt"
	"slices"

	"github.com/kedge-acdp/kedge/canon"
)

// A Status says how a server's tool compares with a manifest.
type Status string

// The statuses. Only Attested and Ungoverned agree with the manifest.
const (
	Attested   Status = "attested"   // the observed hash equals the entry's
	Changed    Status = "changed"    // it does not
	Missing    Status = "missing"    // the manifest lists the tool and the server does not
	Unlisted   Status = "unlisted"   // the tool is governed and the manifest does not list it
	Ungoverned Status = "ungoverned" // the tool has no contract, so no manifest lists it
)

// OK reports whether the status agrees with the manifest.
func (s Status) OK() bool { return s == Attested || s == Ungoverned }

// An Attestation is the result of [Manifest.Check] for one tool.
type Attestation struct {
	Tool     string          `json:"tool"`
	Status   Status          `json:"status"`
	HashAlg  canon.Algorithm `json:"hash_alg"`
	Expected string          `json:"expected,omitempty"`
	Observed string          `json:"observed,omitempty"`
}

// Check compares a server's tools with the manifest, each under its entry's own
// algorithm. The result covers the tools of both, sorted by name.
func (m *Manifest) Check(tools []canon.Value) ([]Attestation, error) {
	byName, err := ToolsByName(tools)
	if err != nil {
		return nil, err
	}
	var results []Attestation
	entries := make(map[string]Entry, len(m.Tools))
	for _, entry := range m.Tools {
		entries[entry.ToolName] = entry
		if !byName[entry.ToolName].Exists() {
			results = append(results, Attestation{Tool: entry.ToolName, Status: Missing, HashAlg: entry.Algorithm(), Expected: entry.DefinitionHash})
		}
	}
	for _, tool := range tools {
		name := tool.Get("name").Text()
		entry, listed := entries[name]
		result := Attestation{Tool: name, HashAlg: entry.Algorithm(), Expected: entry.DefinitionHash}
		if result.Observed, err = DefinitionHash(tool, result.HashAlg); err != nil {
			return nil, fmt.Errorf("tool %q: %w", name, err)
		}
		switch {
		case listed && result.Observed == result.Expected:
			result.Status = Attested
		case listed:
			result.Status = Changed
		case Governed(tool):
			result.Status = Unlisted
		default:
			result.Status = Ungoverned
		}
		results = append(results, result)
	}
	slices.SortFunc(results, func(a, b Attestation) int { return canon.CompareNames(a.Tool, b.Tool) })
	return results, nil
}
