package recorder

import (
	"errors"
	"fmt"
	"regexp"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/internal/format/provenance"
	"github.com/kedge-acdp/kedge/internal/mcp"
)

// A Link is what a result's holder is told of its record.
type Link struct {
	Err error // why it says "failed"

	value    []byte // for provenance.LinkKey
	tool     string
	withhold bool
}

var errorCode = regexp.MustCompile(`^[a-z][a-z0-9_]*$`)

// Failure returns the link of a result whose record is not published. If the tool is not
// known, and so "", it may be any that fails closed.
func (r *Recorder) Failure(tool string, cause error) Link {
	link := []byte(`{"failed":true}`)
	if refusal, ok := errors.AsType[*acdp.Error](cause); ok && errorCode.MatchString(string(refusal.Code)) {
		link = fmt.Appendf(nil, `{"failed":true,"error":%q}`, refusal.Code)
	}
	withhold := lists(r.FailClosed, tool) || (tool == "" && len(r.FailClosed) > 0)
	return Link{Err: cause, value: link, tool: tool, withhold: withhold}
}

// Apply returns the text of a result as its client gets it.
func (l Link) Apply(result canon.Value) []byte {
	onlyLink := fmt.Appendf(nil, `{%q:%s}`, provenance.LinkKey, l.value)
	switch meta := result.Get("_meta"); {
	case l.withhold:
		return l.withheld(result, onlyLink)
	case !meta.Exists():
		return mcp.WithMember(result, "_meta", onlyLink)
	case meta.Kind() != canon.Object:
		return mcp.Replace(result, meta, onlyLink)
	case meta.Get(provenance.LinkKey).Exists():
		return result.Raw() // the server's own link stands
	default:
		return mcp.Replace(result, meta, mcp.WithMember(meta, provenance.LinkKey, l.value))
	}
}

func (l Link) withheld(result canon.Value, meta canon.Raw) []byte {
	tool := "The tool"
	if l.tool != "" {
		tool += " " + l.tool
	}
	text, _ := canon.Marshal(map[string]any{ // the tool's name has been through mcp.Parse
		"content":    []any{map[string]any{"type": "text", "text": tool + " ran, but its result is withheld: provenance publishing failed."}},
		"isError":    true,
		"resultType": result.Get("resultType"),
		"_meta":      meta,
	})
	return text
}
