package contracthash

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"time"

	"github.com/kedge-acdp/kedge/canon"
)

// A Manifest lists the definition hashes of one release's governed tools: the file
// dist/cesteral-manifest.json. It has no signature of its own.
type Manifest struct {
	PackageName    string  `json:"packageName"`
	PackageVersion string  `json:"packageVersion"`
	GeneratedAt    string  `json:"generatedAt"`
	Tools          []Entry `json:"tools"`
}

// An Entry is one tool in a [Manifest].
type Entry struct {
	ToolName       string          `json:"toolName"`
	PlatformSlug   string          `json:"contractPlatformSlug"`
	ToolSlug       string          `json:"contractToolSlug"`
	SchemaVersion  string          `json:"schemaVersion"`
	DefinitionHash string          `json:"definitionHash"`
	HashAlg        canon.Algorithm `json:"hashAlg,omitempty"`     // empty means Default
	Verification   canon.Value     `json:"verification,omitzero"` // kept, never read
}

// Algorithm returns the algorithm of e's definition hash.
func (e Entry) Algorithm() canon.Algorithm { return cmp.Or(e.HashAlg, Default) }

// ContractID returns the contract that a decision token for this tool names.
func (e Entry) ContractID() string {
	return e.PlatformSlug + "." + e.ToolSlug + ".v" + e.SchemaVersion
}

// A Release names what a manifest describes.
type Release struct {
	PackageName, PackageVersion string
	GeneratedAt                 time.Time
}

// NewManifest lists the [Governed] tools by name, hashed under alg. A contract that
// contradicts itself is an error, and so is a list without a governed tool.
func NewManifest(release Release, tools []canon.Value, alg canon.Algorithm) (*Manifest, error) {
	byName, err := ToolsByName(tools)
	if err != nil {
		return nil, err
	}
	m := &Manifest{
		PackageName:    release.PackageName,
		PackageVersion: release.PackageVersion,
		GeneratedAt:    release.GeneratedAt.UTC().Format("2006-01-02T15:04:05.000Z"),
	}
	for _, name := range slices.SortedFunc(maps.Keys(byName), canon.CompareNames) {
		if !Governed(byName[name]) {
			continue
		}
		entry, err := newEntry(byName[name], alg)
		if err != nil {
			return nil, fmt.Errorf("tool %q: %w", name, err)
		}
		m.Tools = append(m.Tools, entry)
	}
	if len(m.Tools) == 0 {
		return nil, ErrNoGovernedTools
	}
	if err := m.validate(); err != nil {
		return nil, err
	}
	return m, nil
}

// ErrNoGovernedTools reports a server that a manifest cannot describe.
var ErrNoGovernedTools = errors.New("no tool has annotations.cesteral, and a manifest lists only those that do")

// ParseManifest reads a manifest. It ignores members that it does not know, and
// keeps text, which must not change afterwards.
func ParseManifest(text []byte) (*Manifest, error) {
	v, err := canon.Parse(text)
	if err != nil {
		return nil, err
	}
	if version, _ := v.Get("manifestVersion").Int(); version != 1 {
		return nil, errors.New("not an attestation manifest: manifestVersion must be 1")
	}
	m := &Manifest{
		PackageName:    v.Get("packageName").Text(),
		PackageVersion: v.Get("packageVersion").Text(),
		GeneratedAt:    v.Get("generatedAt").Text(),
	}
	for i, tool := range v.Get("tools").Elements() {
		entry := Entry{
			ToolName:       tool.Get("toolName").Text(),
			PlatformSlug:   tool.Get("contractPlatformSlug").Text(),
			ToolSlug:       tool.Get("contractToolSlug").Text(),
			SchemaVersion:  tool.Get("schemaVersion").Text(),
			DefinitionHash: tool.Get("definitionHash").Text(),
			Verification:   tool.Get("verification"),
		}
		if alg := tool.Get("hashAlg"); alg.Exists() {
			if entry.HashAlg, err = canon.ParseAlgorithm(alg.Text()); err != nil {
				return nil, fmt.Errorf("tools[%d].hashAlg: %w", i, err)
			}
		}
		m.Tools = append(m.Tools, entry)
		if err := entry.validate(); err != nil {
			return nil, fmt.Errorf("tools[%d]: %w", i, err)
		}
	}
	if err := m.validate(); err != nil {
		return nil, err
	}
	return m, nil
}

func (m *Manifest) validate() error {
	switch {
	case m.PackageName == "" || m.PackageVersion == "" || m.GeneratedAt == "":
		return errors.New("a manifest needs packageName, packageVersion and generatedAt, as strings")
	case len(m.Tools) == 0:
		return errors.New("a manifest needs an array of one or more tools")
	}
	seen := make(map[string]bool, len(m.Tools))
	for _, entry := range m.Tools {
		if seen[entry.ToolName] {
			return fmt.Errorf("the manifest lists %q twice", entry.ToolName)
		}
		seen[entry.ToolName] = true
	}
	return nil
}

var hashPattern = regexp.MustCompile(`^[0-9a-f]{64}$`)

func (e Entry) validate() error {
	switch {
	case e.ToolName == "" || e.SchemaVersion == "":
		return errors.New("toolName and schemaVersion must be strings that are not empty")
	case !slugPattern.MatchString(e.PlatformSlug) || !slugPattern.MatchString(e.ToolSlug):
		return errors.New("contractPlatformSlug and contractToolSlug must be 1 to 40 of a-z, 0-9 and _")
	case !hashPattern.MatchString(e.DefinitionHash):
		return errors.New("definitionHash must be 64 lower-case hexadecimal digits")
	}
	return nil
}

// Marshal returns the manifest's file: indented JSON and a final newline.
func (m *Manifest) Marshal() ([]byte, error) {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	err := encoder.Encode(struct {
		Version int `json:"manifestVersion"`
		*Manifest
	}{1, m})
	return text.Bytes(), err
}

// KeepVerification copies from an earlier manifest the verification member of
// each tool whose definition hash is unchanged.
func (m *Manifest) KeepVerification(earlier *Manifest) {
	byHash := make(map[string]canon.Value, len(earlier.Tools))
	for _, entry := range earlier.Tools {
		byHash[entry.DefinitionHash] = entry.Verification
	}
	for i, entry := range m.Tools {
		m.Tools[i].Verification = cmp.Or(entry.Verification, byHash[entry.DefinitionHash])
	}
}
