package toollock

import (
	"bytes"
	"slices"
	"strings"

	"github.com/kedge-acdp/kedge/canon"
)

// A place says what a value within a tool is, and so whether its order matters.
// Some servers build "required" from a hash set, in another order at each start.
type place int

const (
	inData place = iota // all order matters, as in "default" and "const"
	inTool
	inSchema       // a schema, or a list of them by position
	inSchemasNamed // such as "properties"
	inSchemaSet    // such as "anyOf"
	inValueSet     // such as "required"
	inValueSetsNamed
)

var keywords = map[string]place{
	"required": inValueSet, "enum": inValueSet, "type": inValueSet, "dependentRequired": inValueSetsNamed,
	"allOf": inSchemaSet, "anyOf": inSchemaSet, "oneOf": inSchemaSet,

	"properties": inSchemasNamed, "patternProperties": inSchemasNamed, "dependentSchemas": inSchemasNamed,
	"$defs": inSchemasNamed, "definitions": inSchemasNamed,

	"items": inSchema, "prefixItems": inSchema, "additionalItems": inSchema, "unevaluatedItems": inSchema,
	"additionalProperties": inSchema, "unevaluatedProperties": inSchema, "propertyNames": inSchema,
	"contains": inSchema, "contentSchema": inSchema, "not": inSchema, "if": inSchema, "then": inSchema, "else": inSchema,
}

// member returns the place of a member of object, which is at p.
func (p place) member(name string, object canon.Value) place {
	switch {
	case p == inTool && (name == "inputSchema" || name == "outputSchema"), p == inSchemasNamed:
		return inSchema
	case p == inValueSetsNamed:
		return inValueSet
	case p == inSchema && (name != "enum" || !labelsItsEnum(object)):
		return keywords[name]
	}
	return inData
}

// labelsItsEnum finds an array such as "enumNames", which goes by position.
func labelsItsEnum(schema canon.Value) bool {
	for name, value := range schema.Members() {
		if name != "enum" && value.Kind() == canon.Array && strings.Contains(strings.ToLower(name), "enum") {
			return true
		}
	}
	return false
}

func (p place) element() place {
	if p == inSchema || p == inSchemaSet {
		return inSchema
	}
	return inData
}

// same reports whether two values at p differ in nothing but the order of sets.
func (p place) same(a, b canon.Value) bool { return bytes.Equal(p.sorted(a), p.sorted(b)) }

// rootOf returns the place of a pinned definition.
func rootOf(pinned canon.Value) place {
	if refersByPosition(pinned) {
		return inData
	}
	return inTool
}

func sameTool(pinned, current canon.Value) bool { return rootOf(pinned).same(pinned, current) }

// refersByPosition finds a reference such as "#/anyOf/0", which another order would redirect.
func refersByPosition(value canon.Value) bool {
	return sumOver(value, func(value canon.Value) int {
		for segment := range strings.SplitSeq(value.Get("$ref").Text(), "/") {
			if keywords[segment] == inSchemaSet {
				return 1
			}
		}
		return 0
	}) > 0
}

// sorted is canonical with each set in order.
func (p place) sorted(value canon.Value) []byte {
	if p == inData || value.Len() == 0 {
		return canonical(value)
	}
	var parts [][]byte
	for name, member := range value.Members() {
		parts = append(parts, slices.Concat(canon.AppendString(nil, name), []byte(":"), p.member(name, value).sorted(member)))
	}
	for _, element := range value.Elements() {
		parts = append(parts, p.element().sorted(element))
	}
	if value.Kind() == canon.Object || p == inValueSet || p == inSchemaSet {
		slices.SortFunc(parts, bytes.Compare)
	}
	return slices.Concat([]byte("["), bytes.Join(parts, []byte(",")), []byte("]"))
}
