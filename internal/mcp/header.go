package mcp

import (
	"errors"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/kedge-acdp/kedge/canon"
)

// HeaderKeyword marks a parameter that a handshake-free call over HTTP repeats in a header.
const HeaderKeyword = "x-mcp-header"

// CheckHeaderParameters refuses an input schema that breaks the rules for
// HeaderKeyword. An HTTP client must leave such a tool out.
func CheckHeaderParameters(schema canon.Value) error {
	names := map[string]bool{}
	if err := collectHeaderNames(schema, names); err != nil {
		return err
	}
	if countHeaderKeywords(schema) > len(names) {
		return errors.New(HeaderKeyword + ` stands where no chain of "properties" leads`)
	}
	return nil
}

func collectHeaderNames(schema canon.Value, names map[string]bool) error {
	for _, property := range schema.Get("properties").Members() {
		if keyword := property.Get(HeaderKeyword); keyword.Exists() {
			name := strings.ToLower(keyword.Text())
			switch {
			case !httpguts.ValidHeaderFieldName(keyword.Text()):
				return errors.New(HeaderKeyword + " is no header name")
			case names[name]:
				return errors.New(HeaderKeyword + " gives two parameters one header")
			case !slices.Contains([]string{"string", "integer", "boolean"}, property.Get("type").Text()):
				return errors.New(HeaderKeyword + " marks a parameter that is no string, integer or boolean")
			}
			names[name] = true
		}
		if err := collectHeaderNames(property, names); err != nil {
			return err
		}
	}
	return nil
}

func countHeaderKeywords(value canon.Value) (count int) {
	for name, member := range value.Members() {
		switch {
		case name == HeaderKeyword && member.Kind() == canon.String:
			count++
		case member.Get("type").Exists() || !slices.Contains([]string{"default", "const", "enum", "examples"}, name):
			count += countHeaderKeywords(member)
		}
	}
	for _, element := range value.Elements() {
		count += countHeaderKeywords(element)
	}
	return count
}
