// Package conformance runs the fixtures of the ACDP specification against the real
// registry and the real client. It has only tests, one file for each family of
// fixtures, and writes the tables of docs/conformance.md.
package conformance

import (
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"sync"
	"testing"

	"github.com/kedge-acdp/kedge/internal/testing/vectors"
)

// An entry says how one fixture is dealt with. It needs run or elsewhere, or else
// a note that says why neither can apply.
type entry struct {
	run func(fixture)
	// elsewhere names the tests of another package that run it: "FOLDER.TestA TestB".
	elsewhere string
	scope     scope
	// note says what the test does other than follow the fixture's text.
	note string
}

// A scope is how much of a fixture applies to Kedge.
type scope int

const (
	whole         scope = iota
	otherRegistry       // its registry has other capabilities than Kedge's
	federating          // its registry resolves other registries' records
)

type family map[string]entry

func catalogue() family {
	all := family{}
	for _, f := range []family{
		anchorFixtures, bodyFixtures, canonFixtures, capabilityFixtures, dataRefFixtures, didFixtures,
		errorFixtures, federationFixtures, headFixtures, idempotencyFixtures, lifecycleFixtures,
		logFixtures, publishFixtures, receiptFixtures, retrievalFixtures, revocationFixtures,
		rotationFixtures, schemaFixtures, searchFixtures, signatureFixtures, ssrfFixtures,
		visibilityFixtures, foreignFixtures,
	} {
		maps.Copy(all, f)
	}
	return all
}

var fixtureID = regexp.MustCompile(`^[a-z-]+-\d{3}`)

// fixtureFiles returns the path of each fixture, by its id.
func fixtureFiles(t *testing.T) map[string]string {
	files := map[string]string{}
	for _, file := range must(filepath.Glob(vectors.Path(t, "acdp", "schemas", "conformance", "*.json"))) {
		id := fixtureID.FindString(filepath.Base(file))
		if id == "" || files[id] != "" {
			t.Fatalf("%s has no id of its own", file)
		}
		files[id] = file
	}
	return files
}

func TestFixtures(t *testing.T) {
	files, entries := fixtureFiles(t), catalogue()
	for id := range entries {
		if files[id] == "" {
			t.Errorf("%s is listed, and there is no such fixture", id)
		}
	}
	var passed sync.Map
	capabilities := advertised(t)
	// This runs after the parallel tests.
	t.Cleanup(func() { checkProfiles(t, capabilities, entries, &passed) })
	for _, id := range slices.Sorted(maps.Keys(files)) {
		t.Run(id, func(t *testing.T) {
			t.Parallel()
			defer func() { passed.Store(id, !t.Failed() && !t.Skipped()) }()
			switch entry := entries[id]; {
			case entry.run != nil:
				f := loadFixture(t, id)
				entry.run(f)
				f.wantEveryCaseRun()
			case entry.elsewhere != "":
				wantPassedElsewhere(t, entry.elsewhere)
			case entry.note != "":
				t.Skip(entry.note)
			default:
				t.Error("the fixture is neither run nor listed with a reason")
			}
		})
	}
}
