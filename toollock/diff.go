package toollock

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/kedge-acdp/kedge/canon"
)

// A Change is one difference between what was pinned and what is declared.
type Change struct {
	Subject
	Tool     string      // the subject's name if it is a tool, and else ""
	Path     []string    // of member names within the definition; empty for the whole of it
	Old, New canon.Value // one of them is missing if something was added or removed
	Clients  []Client    // those that see the change; nil from DiffViews and DiffTool
	Kind     Kind
}

func changeOf(subject Subject, before, after canon.Value) Change {
	change := Change{Subject: subject, Old: before, New: after}
	if subject.Category == Tools {
		change.Tool = subject.Name
	}
	return change
}

// Field returns Path joined by dots.
func (c Change) Field() string { return strings.Join(c.Path, ".") }

// Diff returns what differs between two pins of a server, by subject and field, with
// the instructions first. The order of tools and of members is no difference.
// Neither is the order within a schema's sets, such as "required" and "enum", nor
// the algorithm of the definition hashes.
func Diff(pinned, current *Entry) []Change {
	return sortChanges(slices.Concat(diffClients(pinned.View, current.View), diffVariants(pinned, current), diffDenials(pinned, current)))
}

// Drift returns how a server, freshly pinned as current, departs from the entry. Unlike
// Diff it passes over approved variants, denied tools, and what the entry does not cover.
func (e *Entry) Drift(current *Entry) []Change {
	return slices.DeleteFunc(e.differences(current), func(c Change) bool { return e.Denies(c.Subject) || !e.Covers(c.Category) })
}

// differences compares the clients' views, in which a variant may take a pin's place.
func (e *Entry) differences(current *Entry) []Change {
	type sighting struct {
		Subject
		Client
	}
	isVariant := map[sighting]bool{}
	for _, p := range current.pins {
		known, _ := e.find(p.Item)
		for _, client := range p.clients {
			isVariant[sighting{p.Subject, client}] = known.isFor(Other)
		}
	}
	var changes []Change
	for _, change := range diffClients(e.View, current.View) {
		change.Clients = slices.DeleteFunc(change.Clients, func(client Client) bool { return isVariant[sighting{change.Subject, client}] })
		if len(change.Clients) > 0 && current.Covers(change.Category) {
			changes = append(changes, change)
		}
	}
	return sortChanges(changes)
}

func sortChanges(changes []Change) []Change {
	slices.SortStableFunc(changes, func(a, b Change) int { return cmp.Or(a.compare(b.Subject), slices.Compare(a.Path, b.Path)) })
	return changes
}

// diffClients makes one change of those that both clients see.
func diffClients(pinned, current func(Client) View) (changes []Change) {
	position := map[string]int{}
	for _, client := range viewers {
		for _, change := range DiffViews(pinned(client), current(client)) {
			key := fmt.Sprintf("%q %q %q %q", change.Subject, change.Path, canonical(change.Old), canonical(change.New))
			if _, seen := position[key]; !seen {
				position[key] = len(changes)
				changes = append(changes, change)
			}
			merged := &changes[position[key]]
			merged.Clients = append(merged.Clients, client)
		}
	}
	return changes
}

func diffVariants(pinned, current *Entry) (changes []Change) {
	for _, p := range current.pins {
		if p.isFor(Other) {
			changes = append(changes, p.ChangesFrom(pinned.Nearest(p.Item))...)
		}
	}
	for _, p := range pinned.pins {
		if _, stays := current.find(p.Item); p.isFor(Other) && !stays {
			change := changeOf(p.Subject, p.Definition, canon.Value{})
			change.Kind = VariantRemoved
			changes = append(changes, change)
		}
	}
	for i := range changes {
		changes[i].Clients = []Client{Other}
	}
	return changes
}

func diffDenials(pinned, current *Entry) (changes []Change) {
	for _, name := range slices.Concat(pinned.denied, current.denied) {
		change := changeOf(Subject{Tools, name}, canon.Value{}, canon.Value{})
		switch {
		case !pinned.Denies(change.Subject):
			change.Kind = ToolDenied
			changes = append(changes, change)
		case !current.Denies(change.Subject):
			for _, p := range current.pinsOf(change.Subject) {
				change.Kind, change.New = ToolUndenied, p.Definition
				changes = append(changes, change)
			}
		}
	}
	return changes
}

// Nearest returns the pinned definition from which the fewest changes lead to an item.
// It is missing if the item's subject is not pinned.
func (e *Entry) Nearest(item Item) (nearest canon.Value) {
	fewest := math.MaxInt
	for _, p := range e.pinsOf(item.Subject) {
		if count := len(item.ChangesFrom(p.Definition)); count < fewest {
			nearest, fewest = p.Definition, count
		}
	}
	return nearest
}

// ChangesFrom returns what leads to the item from another definition, which may be missing.
func (i Item) ChangesFrom(pinned canon.Value) []Change {
	return diffDefinitions(i.Subject, pinned, i.Definition)
}

// DiffViews is Diff for what one client sees.
func DiffViews(pinned, current View) (changes []Change) {
	for _, category := range categories {
		before, after := byName(category, pinned), byName(category, current)
		for _, name := range namesOfBoth(before, after) {
			changes = append(changes, diffDefinitions(Subject{category, name}, before[name], after[name])...)
		}
	}
	return changes
}

// DiffTool is Diff for one tool. Either definition may be missing.
func DiffTool(pinned, current canon.Value) []Change {
	return diffDefinitions(Subject{Tools, cmp.Or(Tools.NameOf(pinned), Tools.NameOf(current))}, pinned, current)
}

func diffDefinitions(subject Subject, pinned, current canon.Value) []Change {
	where := inData
	if subject.Category == Tools {
		where = rootOf(pinned)
	}
	return appendChanges(nil, changeOf(subject, pinned, current), where)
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
		changes = appendChanges(changes, Change{Subject: at.Subject, Tool: at.Tool, Path: path, Old: before[name], New: after[name]}, where.member(name, at.Old))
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

func byName(category Category, view View) map[string]canon.Value {
	named := map[string]canon.Value{}
	for _, definition := range view.definitions(category) {
		named[category.NameOf(definition)] = definition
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
