package conformance

import (
	"slices"
	"strings"
	"sync"
	"testing"

	"golang.org/x/mod/semver"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/internal/testing/testregistry"
	"github.com/kedge-acdp/kedge/internal/testing/vectors"
)

const registryProfile = "acdp-registry-"

func advertised(t *testing.T) canon.Value {
	return testregistry.Start(t, testregistry.Options{}).Read(t, "", capabilitiesPath).JSON
}

// requiredFixtures returns the ids that each profile demands of an implementation
// with the given capabilities.
func requiredFixtures(t *testing.T, capabilities canon.Value) map[string][]string {
	required := map[string][]string{}
	for _, profile := range parse(vectors.Read(t, "acdp", "registries", "profiles.json")).Get("profiles").Elements() {
		names := slices.Concat(textsOf(profile.Get("required_fixtures"), ""), textsOf(profile.Get("required_fixtures_added"), ""))
		names = append(names, required[profile.Get("inherits").Text()]...)
		for _, condition := range profile.Get("conditional_fixtures").Elements() {
			if matches(capabilities.Get(condition.Get("capability_key").Text()), condition.Get("capability_match")) {
				names = append(names, textsOf(condition.Get("fixtures"), "")...)
			}
		}
		for i, name := range names {
			names[i] = fixtureID.FindString(name)
		}
		slices.Sort(names)
		required[profile.Get("id").Text()] = slices.Compact(names)
	}
	return required
}

func matches(capability, condition canon.Value) bool {
	if condition.Kind() == canon.Bool {
		return capability.Bool() == condition.Bool()
	}
	if version, ok := strings.CutPrefix(condition.Text(), ">="); ok {
		return semver.Compare("v"+capability.Text(), "v"+version) >= 0
	}
	member, negated := strings.CutPrefix(condition.Text(), "!")
	return slices.Contains(textsOf(capability, ""), member) != negated
}

// checkProfiles demands that the registry advertises a profile exactly if all of
// its fixtures have just passed.
func checkProfiles(t *testing.T, capabilities canon.Value, entries family, passed *sync.Map) {
	// The published vectors end before these. TestRec001 to TestRec010 are their scenarios.
	earned := []string{acdp.ProfileChanges, acdp.ProfileEvents}
	for profile, ids := range requiredFixtures(t, capabilities) {
		complete := strings.HasPrefix(profile, registryProfile)
		for _, id := range ids {
			ok, ran := passed.Load(id)
			if _, listed := entries[id]; listed && !ran {
				return // -run has chosen some fixtures
			}
			complete = complete && ok == true && entries[id].scope != federating
		}
		if complete {
			earned = append(earned, profile)
		}
	}
	fixture{T: t}.equal("the advertised profiles", slices.Sorted(slices.Values(textsOf(capabilities.Get("profiles"), ""))), slices.Sorted(slices.Values(earned)))
}
