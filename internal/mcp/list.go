package mcp

import (
	"errors"
	"fmt"

	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/toollock"
)

// maxPages ends a list whose cursors never do.
const maxPages = 10_000

// List gathers all pages of a server's tools, prompts or templates. Each page comes
// from ask, which sends the request with the given parameters and returns the result.
func List(category toollock.Category, ask func(params map[string]any) (canon.Value, error)) ([]canon.Value, error) {
	var definitions []canon.Value
	params, seen, size := map[string]any{}, map[string]bool{}, 0
	for range maxPages {
		page, err := ask(params)
		if err != nil {
			return nil, err
		}
		// Servers without prompts or templates write the empty list as null, too.
		list := page.Get(string(category))
		if list.Kind() != canon.Array && (category == toollock.Tools || list.Kind() > canon.Null) {
			return nil, fmt.Errorf("the result has no array %q", category)
		}
		if size += len(page.Raw()); size > MaxMessage {
			return nil, fmt.Errorf("the list is larger than the limit of %d MiB", MaxMessage>>20)
		}
		for _, definition := range list.Elements() {
			definitions = append(definitions, definition)
		}
		cursor := page.Get("nextCursor")
		if cursor.Kind() <= canon.Null { // "" is a cursor like any other
			return definitions, nil
		}
		if seen[Key(cursor)] {
			return nil, errors.New("the list never ends: the server repeats a cursor")
		}
		seen[Key(cursor)] = true
		params = map[string]any{"cursor": cursor}
	}
	return nil, fmt.Errorf("the list is longer than the limit of %d pages", maxPages)
}
