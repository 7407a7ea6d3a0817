package toolresult

import (
	"fmt"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/canon"
)

// CheckMetadata refuses metadata that is not of this Version.
func CheckMetadata(metadata canon.Value) error {
	if err := recordShape.check(metadata); err != nil {
		return fmt.Errorf("not an %s record: %w", Version, err)
	}
	return nil
}

// A shape is a closed object: it has a rule for each member that it allows.
type shape []rule

type rule struct {
	name    string
	accepts func(canon.Value) bool
}

var (
	linkShape = shape{
		{"ctx_id", isText(2048)}, {"content_hash", isHash}, {"registry", isText(253)},
		{"salt", func(canon.Value) bool { return true }}, // it has a step of its own
	}
	serverShape = shape{
		{"name", isText(MaxName)}, {"version", optional(isText(MaxVersion))},
		{"transport", isOneOf("stdio", "streamable-http", "sse")}, {"endpoint_hash", isHash},
	}
	recordShape = shape{
		{"record_version", isOneOf(Version)}, {"mcp_protocol_version", isText(MaxRevision)},
		{"server", func(v canon.Value) bool { return serverShape.check(v) == nil }}, {"tool", isText(MaxName)},
		{"arguments_hash", isHash}, {"result_hash", isHash}, {"request_id_hash", optional(isHash)},
		{"is_error", isBool}, {"salted", isBool}, {"embedded", isBool}, {"started_at", isTime}, {"completed_at", isTime},
	}
)

func (s shape) check(object canon.Value) error {
	for _, rule := range s {
		if !rule.accepts(object.Get(rule.name)) {
			return fmt.Errorf("%q is missing or not valid", rule.name)
		}
	}
	for name := range object.Members() {
		if !slices.ContainsFunc(s, func(r rule) bool { return r.name == name }) {
			return fmt.Errorf("unknown member %q", name)
		}
	}
	return nil
}

func isHash(v canon.Value) bool { return acdp.IsHash(v.Text()) }
func isBool(v canon.Value) bool { return v.Kind() == canon.Bool }

func isTime(v canon.Value) bool {
	t, err := time.Parse(time.RFC3339, v.Text())
	return err == nil && acdp.FormatTime(t) == v.Text()
}

func isText(most int) func(canon.Value) bool {
	return func(v canon.Value) bool { return v.Text() != "" && utf8.RuneCountInString(v.Text()) <= most }
}

func isOneOf(words ...string) func(canon.Value) bool {
	return func(v canon.Value) bool { return slices.Contains(words, v.Text()) }
}

func optional(accepts func(canon.Value) bool) func(canon.Value) bool {
	return func(v canon.Value) bool { return !v.Exists() || accepts(v) }
}
