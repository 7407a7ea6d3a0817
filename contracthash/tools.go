package contracthash

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"

	"github.com/kedge-acdp/kedge/canon"
)

// Tools returns the tools in a document, in its order. The document is one tool, an
// array of tools, a tools/list result, or the JSON-RPC response that holds one.
// Each tool is an object with a name; names may repeat.
func Tools[T JSON](document T) ([]canon.Value, error) {
	v, err := parsed(document)
	if err != nil {
		return nil, err
	}
	return appendTools([]canon.Value{}, v)
}

func appendTools(tools []canon.Value, v canon.Value) ([]canon.Value, error) {
	if v.Get("name").Exists() {
		return append(tools, v), checkNamed(v)
	}
	if failure := v.Get("error"); failure.Kind() == canon.Object {
		return nil, fmt.Errorf("this is an error response, not a list of tools: %.200q", failure.Get("message").Text())
	}
	for _, wrapper := range []string{"result", "tools"} {
		if inner := v.Get(wrapper); inner.Exists() {
			v = inner
		}
	}
	if v.Kind() != canon.Array {
		return nil, errors.New("expected a tool with a name, an array of tools, a tools/list result or its JSON-RPC response")
	}
	for i, tool := range v.Elements() {
		if err := checkNamed(tool); err != nil {
			return nil, fmt.Errorf("tool %d of %d: %w", i+1, v.Len(), err)
		}
		tools = append(tools, tool)
	}
	return tools, nil
}

// A ToolHash is a tool's name and its definition hash.
type ToolHash struct {
	Name           string          `json:"name"`
	DefinitionHash string          `json:"definition_hash"`
	HashAlg        canon.Algorithm `json:"hash_alg"`
}

// DefinitionHashes returns the [DefinitionHash] of each of a document's [Tools].
func DefinitionHashes[T JSON](document T, alg canon.Algorithm) ([]ToolHash, error) {
	const usualTools, usualNameLength = 32, 24
	return borrowed(document, func(v canon.Value) ([]ToolHash, error) {
		tools, err := appendTools(make([]canon.Value, 0, usualTools), v)
		if err != nil {
			return nil, err
		}
		sums, err := appendSums(make([][sha256.Size]byte, 0, usualTools), tools, alg, IsHashedField)
		if err != nil {
			return nil, err
		}
		hashes := make([]ToolHash, len(tools))
		var texts strings.Builder // one allocation for all names and hashes
		texts.Grow(len(tools) * (2*sha256.Size + usualNameLength))
		var digits [2 * sha256.Size]byte
		for i, tool := range tools {
			hex.Encode(digits[:], sums[i][:])
			start := texts.Len()
			texts.Write(digits[:])
			texts.WriteString(tool.Get("name").Text())
			text, hash := texts.String()[start:], &hashes[i]
			hash.Name, hash.DefinitionHash, hash.HashAlg = text[len(digits):], text[:len(digits)], alg
		}
		return hashes, nil
	})
}

func checkNamed(tool canon.Value) error {
	if tool.Get("name").Text() != "" {
		return nil
	}
	return cmp.Or(checkTool(tool), errors.New("a tool's name must be a string that is not empty"))
}

// ToolsByName indexes tools. It refuses a name that occurs twice, since a call
// could then mean either definition.
func ToolsByName(tools []canon.Value) (map[string]canon.Value, error) {
	byName := make(map[string]canon.Value, len(tools))
	for _, tool := range tools {
		if err := checkNamed(tool); err != nil {
			return nil, err
		}
		name := tool.Get("name").Text()
		if byName[name].Exists() {
			return nil, fmt.Errorf("two tools are named %q", name)
		}
		byName[name] = tool
	}
	return byName, nil
}
