package guard

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/internal/mcp"
	"github.com/kedge-acdp/kedge/toollock"
)

// A listedTool is a definition in a listing, with the last approval found for it.
type listedTool struct {
	definition  canon.Value
	isDuplicate bool

	approvedBy *toollock.Entry
	pin        toollock.Tool
}

// approve returns the pin under which a tool may be called. It needs mu.
func (g *guard) approve(name string, listing *listing) (toollock.Tool, error) {
	blocked := func(format string, args ...any) (toollock.Tool, error) {
		return toollock.Tool{}, fmt.Errorf("the tool %q is blocked: %s", name, fmt.Sprintf(format, args...))
	}
	entry, err := g.Approvals.current()
	if err != nil {
		return blocked("no approval stands: %v", err)
	}
	if entry.Denies(toollock.Subject{Category: toollock.Tools, Name: name}) {
		return blocked(isDenied)
	}
	if listing.err != nil {
		return blocked("the server's tools cannot be checked: %v", listing.err)
	}
	if shown, ok := g.tools.removed[name]; ok {
		if _, ok := entry.Approves(shown); !ok {
			return blocked("%s. %s", describeDrift(entry, shown), g.HowToApprove)
		}
	}
	switch tool := listing.tools[name]; {
	case tool == nil:
		return blocked("the server does not list it; it may have been removed or renamed. %s", g.HowToApprove)
	case tool.isDuplicate:
		return blocked("the server lists two tools of that name")
	case tool.approvedBy == entry:
		return tool.pin, nil
	default:
		pin, ok := entry.Approves(tool.definition)
		if !ok {
			return blocked("%s. %s", describeDrift(entry, tool.definition), g.HowToApprove)
		}
		tool.approvedBy, tool.pin = entry, pin
		return pin, nil
	}
}

const (
	maxDescribed = 5
	isDenied     = "it is denied"
)

// keywords are the names that the protocol and JSON Schema chose, and not a server.
var keywords = strings.Fields(`title description icons execution _meta inputSchema outputSchema
	annotations readOnlyHint destructiveHint idempotentHint openWorldHint
	type properties required items enum default additionalProperties`)

// approvedField returns as much of path as is approved text: what the pin has, and keywords.
func approvedField(pin canon.Value, path []string) string {
	for i, name := range path {
		if pin = pin.Get(name); !pin.Exists() && !slices.Contains(keywords, name) {
			path = path[:i]
			break
		}
	}
	return cmp.Or(strings.Join(path, "."), "a field")
}

// describeDrift says where a definition differs from its pin. A model reads this,
// so it never quotes the text that was not approved.
func describeDrift(entry *toollock.Entry, definition canon.Value) string {
	item, err := toollock.NewItem(toollock.Tools, definition)
	switch {
	case entry.Denies(item.Subject):
		return isDenied
	case !entry.HasTool(item.Name):
		return "it is new, and not approved"
	case err != nil:
		return "it changed since it was approved, and is past a limit"
	}
	nearest := entry.Nearest(item)
	changes := item.ChangesFrom(nearest)
	var parts []string
	for _, change := range changes[:min(len(changes), maxDescribed)] {
		parts = append(parts, approvedField(nearest, change.Path)+": "+change.Kind.Summary())
	}
	if more := len(changes) - len(parts); more > 0 {
		parts = append(parts, fmt.Sprintf("and %d more", more))
	}
	return "it changed since it was approved (" + strings.Join(parts, "; ") + ")"
}

// filterList returns a response to tools/list without the tools that are not approved.
func (g *guard) filterList(request, response mcp.Message) []byte {
	tools := response.Result.Get("tools")
	if !tools.Exists() {
		return response.Raw()
	}
	if tools.Kind() != canon.Array {
		return refusal(response, mcp.CodeInternal, errors.New(`the server's "tools" is not an array`))
	}
	reasons := g.judgeList(request, tools)
	g.keepBlocked(toollock.Tools, elementsOf(tools)...)
	if !slices.ContainsFunc(reasons, func(reason string) bool { return reason != "" }) {
		return response.Raw()
	}
	return mcp.Replace(response.Value, tools, mcp.KeepElements(tools, func(i int, tool canon.Value) bool {
		if reasons[i] != "" {
			g.logf("removed the tool %q from a list: %s", tool.Get("name").Text(), reasons[i])
		}
		return reasons[i] == ""
	}))
}

// judgeList returns for each tool why it must go, or "".
func (g *guard) judgeList(request mcp.Message, tools canon.Value) []string {
	entry, err := g.Approvals.current()
	count := map[string]int{}
	for _, tool := range tools.Elements() {
		count[tool.Get("name").Text()]++
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.tools.listing = nil // this list may differ from it in any way
	if g.tools.removed == nil {
		g.tools.removed = map[string]canon.Value{}
	}
	reasons := make([]string, tools.Len())
	for i, tool := range tools.Elements() {
		name := tool.Get("name").Text()
		_, isApproved := entry.Approves(tool)
		switch {
		case err != nil:
			reasons[i] = "no approval stands: " + err.Error()
		case !isApproved:
			reasons[i] = describeDrift(entry, tool)
			if len(entry.Named(name)) > 0 {
				g.tools.removed[name] = tool
			}
		case count[name] > 1:
			reasons[i] = "the server lists two tools of that name"
		default:
			delete(g.tools.removed, name)
			if err := g.checkHeaders(request, tool); err != nil {
				reasons[i] = err.Error()
			}
		}
	}
	return reasons
}

// filterInstructions returns a server's greeting without instructions that are not approved.
func (g *guard) filterInstructions(response mcp.Message) []byte {
	instructions := response.Result.Get("instructions")
	entry, _ := g.Approvals.current()
	if instructions.Kind() <= canon.Null || (instructions.Kind() == canon.String && entry.ApprovesInstructions(instructions.Text())) {
		return response.Raw()
	}
	g.keepBlocked(toollock.Instructions, instructions)
	g.logf("withheld the server's instructions, which are not approved. %s", g.HowToApprove)
	return mcp.Replace(response.Value, response.Result, mcp.WithoutMember(response.Result, "instructions"))
}
