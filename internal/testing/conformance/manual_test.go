package conformance

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/aymanbagabas/go-udiff"
)

var update = flag.Bool("update", false, "write the tables of docs/conformance.md")

const generatedMark = "<!-- The rest is generated. -->\n"

// TestManual holds the manual's tables equal to what TestFixtures runs.
func TestManual(t *testing.T) {
	page := filepath.Join("..", "..", "..", "docs", "conformance.md")
	written := strings.ReplaceAll(string(must(os.ReadFile(page))), "\r\n", "\n")
	head, _, _ := strings.Cut(written, generatedMark)
	want := head + generatedMark + totalsTable(t) + profilesTable(t) + fixturesTable(t)
	if *update {
		fixture{T: t}.check(os.WriteFile(page, []byte(want), 0o644))
	} else if written != want {
		t.Errorf("run go test ./internal/testing/conformance -update:\n%s", udiff.Unified("written", "generated", written, want))
	}
}

func (e entry) result() string {
	switch {
	case e.run == nil && e.elsewhere == "":
		return "Not run"
	case e.scope != whole:
		return "Consumer's half passes"
	case e.elsewhere != "":
		return "Passes in another package"
	}
	return "Passes"
}

func table(title, columns string, rows []string) string {
	rule := strings.Repeat("|---", strings.Count(columns, "|")+1)
	return fmt.Sprintf("\n## %s\n\n| %s |\n%s|\n| %s |\n", title, columns, rule, strings.Join(rows, " |\n| "))
}

func totalsTable(t *testing.T) string {
	totals := map[string]int{}
	for _, entry := range catalogue() {
		totals[entry.result()]++
	}
	var rows []string
	for _, result := range []string{"Passes", "Passes in another package", "Consumer's half passes", "Not run"} {
		rows = append(rows, fmt.Sprintf("%s | %d", result, totals[result]))
	}
	return table("Totals", "Result | Fixtures", append(rows, fmt.Sprintf("All | %d", len(fixtureFiles(t)))))
}

func profilesTable(t *testing.T) string {
	capabilities, entries := advertised(t), catalogue()
	required := requiredFixtures(t, capabilities)
	var rows []string
	for _, profile := range slices.Sorted(maps.Keys(required)) {
		isRegistry, claim := strings.HasPrefix(profile, registryProfile), "Not a registry's profile"
		if isRegistry {
			claim = map[bool]string{true: "Yes", false: "No"}[slices.Contains(textsOf(capabilities.Get("profiles"), ""), profile)]
		}
		partial := slices.DeleteFunc(slices.Clone(required[profile]), func(id string) bool {
			return entries[id].result() != "Not run" && (!isRegistry || entries[id].scope == whole)
		})
		rows = append(rows, fmt.Sprintf("`%s` | %s | %d | %s", profile, claim, len(required[profile]), strings.Join(partial, ", ")))
	}
	return table("Profiles", "Profile | Advertised | Fixtures required | Of those, not run in that role", rows)
}

func fixturesTable(t *testing.T) string {
	files, entries := fixtureFiles(t), catalogue()
	var rows []string
	for _, id := range slices.Sorted(maps.Keys(files)) {
		entry := entries[id]
		note := entry.note
		if folder, functions, ok := strings.Cut(entry.elsewhere, "."); ok {
			note = fmt.Sprintf("`%s` in `%s`. %s", strings.ReplaceAll(functions, " ", "`, `"), folder, note)
		}
		rows = append(rows, fmt.Sprintf("`%s` | %s | %s", strings.TrimSuffix(filepath.Base(files[id]), ".json"), entry.result(), strings.TrimSpace(note)))
	}
	return table("Fixtures", "Fixture | Result | Note", rows)
}
