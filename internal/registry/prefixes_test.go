package registry_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/internal/registry"
	"github.com/kedge-acdp/kedge/internal/testing/testregistry"
)

func TestSearchByPrefix(t *testing.T) {
	n, owner := start(t, options{ScanBudget: 4}), testregistry.NewSigner(t)
	for i, title := range []string{"Liegeplatzprognose Nord", "Liegeplatz frei", "Liegeplätze", "YAĞIŞ", "ılık", "C++ port", "C port", "東京都の天気"} {
		n.Publish(t, owner, acdp.Draft{Title: title, Visibility: acdp.Public})
		n.Publish(t, owner, acdp.Draft{Title: fmt.Sprint("Liegeplatzplan ", i)})
	}
	for words, want := range map[string][]string{
		"LIEGEPLATZ": {"Liegeplatz frei", "Liegeplatzprognose Nord"}, "no liege": {"Liegeplatzprognose Nord"}, "prognose": nil,
		"yağış": {"YAĞIŞ"}, "ILI": {"ılık"}, "c++": {"C++ port"}, "京都": {"東京都の天気"},
	} {
		var got []string
		for query := (registry.Query{Words: words, Prefix: true, Limit: 1}); ; {
			page, err := n.Search(t.Context(), registry.Anonymous, query)
			if err != nil || len(page.Matches) > 1 {
				t.Fatal(page, err)
			}
			for _, match := range page.Matches {
				got = append(got, match.Title())
			}
			if query.Cursor = page.Next; page.Next == "" {
				break
			}
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s finds %q, want %q", words, got, want)
		}
	}
}
