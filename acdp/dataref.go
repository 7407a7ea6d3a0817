package acdp

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"strings"

	"github.com/kedge-acdp/kedge/canon"
)

// A DataRef is data that a record describes: at a Location, or Embedded.
type DataRef struct {
	// Type is primary_result (the default), raw_data, supporting_info or derived_data.
	Type          string
	Description   string
	Format        string
	SchemaVersion string
	Size          int64
	Hash          string // sha256:HEX of the data

	// Location is a URI. A structured locator goes in Extra, as "location".
	Location string

	// Embedded is the data itself, at most MaxEmbeddedBytes of it.
	Embedded []byte
	// Encoding is how Embedded is written: base64 (the default), utf8 or json.
	Encoding string

	// Extra holds any other members, for a draft. Read them from the Body.
	Extra map[string]any
}

// DataRefs returns the data references, with embedded data decoded.
func (f fields) DataRefs() []DataRef {
	var refs []DataRef
	for _, ref := range f.body.Get("data_refs").Elements() {
		embedded := ref.Get("embedded")
		data, _ := decodeEmbedded(embedded)
		refs = append(refs, DataRef{
			Type:          ref.Get("type").Text(),
			Description:   ref.Get("description").Text(),
			Format:        ref.Get("format").Text(),
			SchemaVersion: ref.Get("schema_version").Text(),
			Size:          intOf(ref.Get("size_bytes")),
			Hash:          cmp.Or(ref.Get("content_hash").Text(), embedded.Get("content_hash").Text()),
			Location:      ref.Get("location").Text(),
			Embedded:      bytes.Clone(data),
			Encoding:      embedded.Get("encoding").Text(),
		})
	}
	return refs
}

func (r DataRef) members() (object, error) {
	members := withExtra(r.Extra, object{
		"type":           cmp.Or(r.Type, "primary_result"),
		"description":    r.Description,
		"format":         r.Format,
		"schema_version": r.SchemaVersion,
		"size_bytes":     r.Size,
		"content_hash":   r.Hash,
		"location":       r.Location,
	})
	if r.Embedded == nil {
		return members, nil
	}
	var content any
	switch r.Encoding {
	case "json":
		value, err := canon.Parse(r.Embedded)
		if err != nil {
			return nil, &Error{Code: SchemaViolation, Message: "embedded data is not JSON", Cause: err}
		}
		content = value
	case "utf8":
		content = string(r.Embedded)
	default:
		content = base64.StdEncoding.EncodeToString(r.Embedded)
	}
	members["embedded"] = object{"encoding": cmp.Or(r.Encoding, "base64"), "content": content}
	return members, nil
}

func decodeEmbedded(embedded canon.Value) (data []byte, ok bool) {
	switch content := embedded.Get("content"); embedded.Get("encoding").Text() {
	case "utf8":
		return []byte(content.Text()), true
	case "base64":
		// The decoder would skip line breaks, which other implementations refuse.
		data, err := base64.StdEncoding.DecodeString(content.Text())
		return data, err == nil && !strings.ContainsAny(content.Text(), "\r\n")
	default:
		return content.Raw(), true
	}
}

// checkEmbedded checks the size and the hashes of all embedded data.
func (f fields) checkEmbedded() error {
	for i, ref := range f.body.Get("data_refs").Elements() {
		embedded := ref.Get("embedded")
		if !embedded.Exists() {
			continue
		}
		data, ok := decodeEmbedded(embedded)
		if !ok {
			return Errorf(SchemaViolation, "data_refs[%d].embedded.content must be base64 with padding", i)
		}
		if len(data) > MaxEmbeddedBytes {
			return Errorf(EmbeddedTooLarge, "data_refs[%d].embedded.content must have at most %d bytes", i, MaxEmbeddedBytes)
		}
		for _, claim := range [...]canon.Value{embedded.Get("content_hash"), ref.Get("content_hash")} {
			if claim.Exists() && claim.Text() != hashOf(data) {
				return Errorf(DataRefHashMismatch, "data_refs[%d] has a content_hash that is not the hash of its embedded data", i)
			}
		}
	}
	return nil
}
