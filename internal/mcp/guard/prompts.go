package guard

import (
	"fmt"

	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/internal/mcp"
	"github.com/kedge-acdp/kedge/toollock"
)

// filterCategory returns a list of prompts or of resource templates without those that
// are not approved.
func (g *guard) filterCategory(category toollock.Category, response mcp.Message) []byte {
	entry, err := g.Approvals.current()
	list := response.Result.Get(string(category))
	if err == nil && !entry.Covers(category) || list.Kind() <= canon.Null {
		return response.Raw()
	}
	if list.Kind() != canon.Array {
		return refusal(response, mcp.CodeInternal, fmt.Errorf("the server's %q is not an array", category))
	}
	var withheld []canon.Value
	kept := mcp.KeepElements(list, func(_ int, definition canon.Value) bool {
		item, invalid := toollock.NewItem(category, definition)
		isAllowed := err == nil && invalid == nil && entry.Allows(item)
		if !isAllowed {
			g.logf("removed the %s %q from a list: it is not approved. %s", category.Noun(), item.Name, g.HowToApprove)
			withheld = append(withheld, definition)
		}
		if category == toollock.Prompts && invalid == nil && len(entry.ItemsOf(item.Subject)) > 0 {
			g.listedPrompts.Store(item.Name, item)
		}
		return isAllowed
	})
	if withheld == nil {
		return response.Raw()
	}
	g.keepBlocked(category, withheld...)
	return mcp.Replace(response.Value, list, kept)
}

// approvePrompt refuses a prompt that is not pinned, or was last listed as another.
func (g *guard) approvePrompt(name string) error {
	entry, err := g.Approvals.current()
	listed, wasListed := g.listedPrompts.Load(name)
	switch {
	case err != nil:
		return fmt.Errorf("the prompt %q is blocked: no approval stands: %w", name, err)
	case !entry.Covers(toollock.Prompts):
		return nil
	case len(entry.ItemsOf(toollock.Subject{Category: toollock.Prompts, Name: name})) == 0:
		return fmt.Errorf("the prompt %q is blocked: it is new, and not approved. %s", name, g.HowToApprove)
	case wasListed && !entry.Allows(listed.(toollock.Item)):
		return fmt.Errorf("the prompt %q is blocked: it changed since it was approved. %s", name, g.HowToApprove)
	}
	return nil
}
