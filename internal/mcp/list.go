package mcp

import (
	"errors"
	"fmt"

	"github.com/kedge-acdp/kedge/canon"
)

// maxPages ends a list whose cursors never do.
const maxPages = 10_000

// ListTools gathers all pages of a server's tools. Each page comes from ask,
// which sends tools/list with the given parameters and returns the result.
func ListTools(ask func(params map[string]any) (canon.Value, error)) ([]canon.Value, error) {
	var tools []canon.Value
	params, seen, size := map[string]any{}, map[string]bool{}, 0
	for range maxPages {
		page, err := ask(params)
		if err != nil {
			return nil, err
		}
		if page.Get("tools").Kind() != canon.Array {
			return nil, errors.New(`the result has no array "tools"`)
		}
		if size += len(page.Raw()); size > MaxMessage {
			return nil, fmt.Errorf("the list is larger than the limit of %d MiB", MaxMessage>>20)
		}
		for _, tool := range page.Get("tools").Elements() {
			tools = append(tools, tool)
		}
		cursor := page.Get("nextCursor")
		if cursor.Kind() <= canon.Null { // "" is a cursor like any other
			return tools, nil
		}
		if seen[Key(cursor)] {
			return nil, errors.New("the list never ends: the server repeats a cursor")
		}
		seen[Key(cursor)] = true
		params = map[string]any{"cursor": cursor}
	}
	return nil, fmt.Errorf("the list is longer than the limit of %d pages", maxPages)
}
