package toollock

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kedge-acdp/kedge/canon"
)

// A Change is one difference between what was pinned and what is declared.
type Change struct {
	Tool     string      // "" for the server's instructions
	Path     []string    // of member names within the tool; empty for the whole of it
	Old, New canon.Value // one of them is missing if something was added or removed
	Clients  []Client    // those that see the change; nil from DiffViews and DiffTool
	Kind     Kind
}

// Field returns Path joined by dots.
func (c Change) Field() string { return strings.Join(c.Path, ".") }

// Diff returns what differs between two pins of a server: the instructions first,
// then by tool and field. The order of tools and of members is no difference.
// Neither is the order within a schema's sets, such as "required" and "enum", nor
// the algorithm of the definition hashes.
func Diff(pinned, current *Entry) []Change {
	var changes []Change
	position := map[string]int{}
	for _, client := range clients {
		for _, change := range DiffViews(pinned.View(client), current.View(client)) {
			key := fmt.Sprintf("%q %q %q %q", change.Tool, change.Path, canonical(change.Old), canonical(change.New))
			if _, seen := position[key]; !seen {
				position[key] = len(changes)
				changes = append(changes, change)
			}
			merged := &changes[position[key]]
			merged.Clients = append(merged.Clients, client)
		}
	}
	slices.SortStableFunc(changes, func(a, b Change) int {
		return cmp.Or(strings.Compare(a.Tool, b.Tool), slices.Compare(a.Path, b.Path))
	})
	return changes
}

// DiffViews is Diff for what one client sees.
func DiffViews(pinned, current View) []Change {
	var changes []Change
	if pinned.Instructions != current.Instructions {
		changes = append(changes, classified(Change{Old: optionalText(pinned.Instructions), New: optionalText(current.Instructions)}))
	}
	before, after := byName(pinned.Tools), byName(current.Tools)
	for _, name := range namesOfBoth(before, after) {
		changes = append(changes, DiffTool(before[name], after[name])...)
	}
	return changes
}

// DiffTool is Diff for one tool. Either definition may be missing.
func DiffTool(pinned, current canon.Value) []Change {
	name := cmp.Or(pinned.Get("name").Text(), current.Get("name").Text())
	return appendChanges(nil, Change{Tool: name, Old: pinned, New: current}, rootOf(pinned))
}

func appendChanges(changes []Change, at Change, where place) []Change {
	if !comparesByMember(at) {
		if !where.same(at.Old, at.New) {
			changes = append(changes, classified(at))
		}
		return changes
	}
	before, after := maps.Collect(at.Old.Members()), maps.Collect(at.New.Members())
	for _, name := range namesOfBoth(before, after) {
		path := append(slices.Clip(at.Path), name)
		changes = appendChanges(changes, Change{Tool: at.Tool, Path: path, Old: before[name], New: after[name]}, where.member(name, at.Old))
	}
	return changes
}

// maxSharedPath bounds what each change repeats of its parent's path. An object
// under longer names is one change, so a diff stays linear in the size of a tool.
const maxSharedPath = 256

// comparesByMember holds for two objects. It also holds where an object of hints
// or of parameters comes or goes as a whole, so that each is judged by itself.
func comparesByMember(at Change) bool {
	if len(at.Field()) > maxSharedPath {
		return false
	}
	if at.Old.Kind() == canon.Object && at.New.Kind() == canon.Object {
		return true
	}
	present := at.Old
	if !present.Exists() {
		present = at.New
	} else if at.New.Exists() {
		return false
	}
	isGroup := at.Field() == "annotations" || at.Field() == "inputSchema" || isParameterList(at.Path)
	return isGroup && present.Kind() == canon.Object && present.Len() > 0
}

func byName(tools []canon.Value) map[string]canon.Value {
	named := make(map[string]canon.Value, len(tools))
	for _, tool := range tools {
		named[tool.Get("name").Text()] = tool
	}
	return named
}

func namesOfBoth(a, b map[string]canon.Value) []string {
	names := slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b))
	slices.Sort(names)
	return slices.Compact(names)
}

// canonical returns a spelling that is equal exactly for equal values, and nil
// for a missing one.
func canonical(value canon.Value) []byte {
	text, err := value.Append(nil, canon.RFC8785)
	if err != nil || !value.Exists() {
		return value.Raw()
	}
	return text
}

func optionalText(text string) canon.Value {
	if text == "" {
		return canon.Value{}
	}
	value, _ := canon.From(strings.ToValidUTF8(text, "\uFFFD"))
	return value
}
