package explorer

import (
	"cmp"
	"maps"
	"slices"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/internal/registry"
)

// newestVersions is how many versions a timeline has from the end of a lineage,
// besides the page's own and the one before that.
const newestVersions = 5

type timeline struct {
	Steps    []step // newest first
	Newest   *card  // if that is not the page's own version
	HasMore  bool
	IsUnread bool // the other versions could not be listed
}

// A step is one of: a version, an event of the page's own version, or a gap.
type step struct {
	Version *card
	IsOwn   bool
	Event   *acdp.Event
	Gap     int64 // versions that are not shown, whatever the reason
}

func (v *visit) timeline(record entry, events []acdp.Event) timeline {
	found, err := v.search(registry.Query{Lineage: record.Lineage(), Status: registry.AnyStatus, Limit: newestVersions})
	versions := map[int64]*card{}
	for _, match := range append(found.Matches, record) {
		if match.Agent() == record.Agent() { // a lineage_id is only its registry's claim
			versions[match.Version()] = v.card(match)
		}
	}
	if id := record.Supersedes(); id != "" && versions[record.Version()-1] == nil {
		if previous, err := v.get(id); err == nil {
			versions[previous.Version()] = v.card(previous)
		}
	}

	t := timeline{HasMore: found.Next != "" || err != nil, IsUnread: err != nil}
	numbers := slices.SortedFunc(maps.Keys(versions), func(a, b int64) int { return cmp.Compare(b, a) })
	if numbers[0] != record.Version() {
		t.Newest = versions[numbers[0]]
	}
	for i, n := range numbers {
		if n == record.Version() {
			t.Steps = append(t.Steps, eventSteps(events)...)
		}
		t.Steps = append(t.Steps, step{Version: versions[n], IsOwn: n == record.Version()})
		below := int64(0)
		if i+1 < len(numbers) {
			below = numbers[i+1]
		}
		if gap := n - below - 1; gap > 0 {
			t.Steps = append(t.Steps, step{Gap: gap})
		}
	}
	return t
}

func eventSteps(events []acdp.Event) (steps []step) {
	for _, event := range slices.Backward(events) {
		steps = append(steps, step{Event: &event})
	}
	return steps
}
