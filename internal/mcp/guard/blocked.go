package guard

import (
	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/toollock"
)

// keepBlocked hands over those definitions that wait for a person's decision. It comes
// before the client's answer, since a client may end the guard on reading that. It
// writes a file, so mu must not be held.
func (g *guard) keepBlocked(category toollock.Category, definitions ...canon.Value) {
	entry, err := g.Approvals.current()
	if err != nil || g.KeepBlocked == nil {
		return
	}
	var blocked []toollock.Item
	for _, definition := range definitions {
		// What is not a valid item can never be approved.
		if item, err := toollock.NewItem(category, definition); err == nil && !entry.Allows(item) && !entry.Denies(item.Subject) {
			blocked = append(blocked, item)
		}
	}
	if err := g.KeepBlocked(g.ctx, entry, blocked); err != nil {
		g.logf("kedge mcp review will not show all that was blocked: %v", err)
	}
}

func elementsOf(array canon.Value) (elements []canon.Value) {
	for _, element := range array.Elements() {
		elements = append(elements, element)
	}
	return elements
}
