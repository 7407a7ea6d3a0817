package a2aartifact

import (
	"encoding/base64"
	"errors"
	"fmt"
	"strings"

	"github.com/kedge-acdp/kedge/canon"
)

// Normalize returns an artifact's parts in the one form that is hashed (§5.1).
func Normalize(parts canon.Value) (canon.Value, error) {
	if parts.Kind() != canon.Array {
		return canon.Value{}, errors.New("the artifact has no list of parts")
	}
	normal := make([]map[string]any, parts.Len())
	for i, part := range parts.Elements() {
		var err error
		if normal[i], err = normalizePart(part); err != nil {
			return canon.Value{}, fmt.Errorf("part %d: %w", i+1, err)
		}
	}
	return canon.From(normal)
}

func normalizePart(part canon.Value) (map[string]any, error) {
	normal, contents := map[string]any{}, 0
	for name, member := range part.Members() {
		if !isSet(member) {
			continue
		}
		normal[name] = member
		switch name {
		case "text", "url", "data":
			contents++
		case "raw":
			bytes, err := base64.RawStdEncoding.DecodeString(standardAlphabet.Replace(strings.TrimRight(member.Text(), "=")))
			if err != nil || member.Kind() != canon.String {
				return nil, errors.New("raw is not base64")
			}
			normal[name], contents = base64.StdEncoding.EncodeToString(bytes), contents+1
		case "filename", "mediaType":
			if member.Kind() == canon.String && member.Text() == "" {
				delete(normal, name)
			}
		case "metadata":
		default:
			return nil, fmt.Errorf("unknown member %q", name)
		}
	}
	if contents != 1 {
		return nil, errors.New("it must have exactly one of text, raw, url and data")
	}
	return normal, nil
}

var standardAlphabet = strings.NewReplacer("-", "+", "_", "/")

// isSet reports whether ProtoJSON reads a member as present.
func isSet(member canon.Value) bool { return member.Exists() && member.Kind() != canon.Null }
