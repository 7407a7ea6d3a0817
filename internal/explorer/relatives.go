package explorer

import (
	"errors"
	"slices"
	"strings"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/internal/registry"
	"github.com/kedge-acdp/kedge/trust"
)

// maxRelatives is how many records a walk through derived_from reaches.
const maxRelatives = 200

// A relative without a Card is a record that the page has not got: it is at another
// registry, or hidden, or missing, or withheld, or was not read.
type relative struct {
	ID         acdp.ID
	Card       *card
	IsForeign  bool
	IsUnread   bool
	IsWithheld bool
	parents    []acdp.ID
}

// Title is the record's title, or why there is none.
func (r relative) Title() string {
	switch {
	case r.Card != nil:
		return r.Card.Title
	case r.IsForeign:
		return "At " + r.ID.Authority()
	case r.IsWithheld:
		return "Removed by policy"
	case r.IsUnread:
		return "Not looked up"
	}
	return "Hidden, or missing"
}

// IsLinked reports whether the record may have a page here.
func (r relative) IsLinked() bool { return r.Card != nil || r.IsWithheld || r.IsUnread }

// Standing is undecided for a record that the page has not got.
func (r relative) Standing() standing {
	switch {
	case r.Card != nil:
		return r.Card.Standing
	case r.IsWithheld:
		return standing(trust.Withheld)
	}
	return standing(trust.Unknown)
}

func (v *visit) remember(e entry) relative {
	r := relative{Card: v.card(e)}
	for _, id := range e.DerivedFrom() {
		// Its registry may have served anything.
		if parent, err := acdp.ParseID(strings.Clone(string(id))); err == nil {
			r.parents = append(r.parents, parent)
		}
	}
	r.ID = r.Card.ID
	v.relatives[r.ID] = r
	return r
}

// lookUp reads those of the records that the page does not know yet.
func (v *visit) lookUp(ids []acdp.ID) {
	ids = slices.DeleteFunc(slices.Clone(ids), func(id acdp.ID) bool { return !v.relative(id).IsUnread })
	v.fetch(ids, func(id acdp.ID, found entry, err error) {
		if err == nil {
			v.remember(found)
		} else if acdp.CodeOf(err) == acdp.NotFound && !errors.Is(err, trust.ErrLoginFailed) {
			v.relatives[id] = relative{ID: id, IsWithheld: errors.Is(err, acdp.ErrWithheld)}
		}
	})
}

// relative returns what the page knows of a record so far.
func (v *visit) relative(id acdp.ID) relative {
	if known, ok := v.relatives[id]; ok {
		return known
	}
	return relative{ID: id, IsForeign: !v.site.reaches(id), IsUnread: v.site.reaches(id)}
}

// A walk is the records that can be reached from one, the nearest first.
type walk struct {
	Reached []reached
	// Onward are the records, the first one included, beyond which the walk did not get.
	Onward []relative
	seen   map[acdp.ID]bool
}

type reached struct {
	relative
	Steps int
}

// admit returns the ids that are new and have room, and whether that is all the new ones.
func (w *walk) admit(ids []acdp.ID) (admitted []acdp.ID, areAll bool) {
	for _, id := range ids {
		if w.seen[id] {
			continue
		}
		if len(w.seen) > maxRelatives {
			return admitted, false
		}
		w.seen[id], admitted = true, append(admitted, id)
	}
	return admitted, true
}

// sourcesOf follows derived_from back from a record.
func (v *visit) sourcesOf(from relative) *walk {
	w := &walk{seen: map[acdp.ID]bool{from.ID: true}}
	for steps, level := 1, []relative{from}; len(level) > 0; steps++ {
		var ids []acdp.ID
		for _, r := range level {
			admitted, areAll := w.admit(r.parents)
			if ids = append(ids, admitted...); !areAll {
				w.Onward = append(w.Onward, r)
			}
		}
		v.lookUp(ids)
		level = nil
		for _, id := range ids {
			level, w.Reached = append(level, v.relative(id)), append(w.Reached, reached{v.relative(id), steps})
		}
	}
	return w
}

// impactOf lists what kedge impact does: the record's copies, and all that derives from any of them.
func (v *visit) impactOf(from relative) *walk {
	w, isCut := new(walk), false
	for dependent, err := range v.source.decider().Impact(v.ctx, trust.Origin{ID: from.ID}, maxRelatives+1) {
		if isCut = err != nil; isCut || dependent.ID == from.ID {
			continue
		}
		r := relative{ID: dependent.ID, IsUnread: true}
		if record := dependent.Authentic(); record != nil {
			r = relative{ID: dependent.ID, Card: newCard(record, standingOf(dependent.Report))}
		}
		w.Reached = append(w.Reached, reached{r, dependent.Depth})
		if errors.Is(dependent.Err(), errBudgetSpent) {
			isCut = true
			break
		}
	}
	if isCut {
		w.Onward = lastLevels(append([]reached{{from, 0}}, w.Reached...))
	}
	return w
}

// lastLevels returns the records beyond which a walk that was cut may have more: those
// of its last level, and those of the level before, of which that may be only a part.
func lastLevels(all []reached) (last []relative) {
	for _, r := range all {
		if r.Steps >= all[len(all)-1].Steps-1 {
			last = append(last, r.relative)
		}
	}
	return last
}

// childrenOf returns up to about limit records that are derived from one, newest first.
func (v *visit) childrenOf(parent relative, limit int) (ids []acdp.ID, areAll bool) {
	for query := (registry.Query{DerivedFrom: parent.ID, Status: registry.AnyStatus}); len(ids) < limit; {
		query.Limit = limit - len(ids)
		found, err := v.search(query)
		for _, child := range found.Matches {
			ids = append(ids, v.remember(child).ID)
		}
		if query.Cursor = found.Next; found.Next == "" {
			return ids, err == nil
		}
	}
	return ids, false
}

// Fallen returns the records that nothing should rest on. To be superseded or expired
// is no fault in a source.
func (w *walk) Fallen() []reached {
	return slices.DeleteFunc(slices.Clone(w.Reached), func(r reached) bool { return r.Standing().Tone() != "bad" })
}

// HasUnchecked reports whether Fallen may lack a record.
func (w *walk) HasUnchecked() bool {
	return len(w.Onward) > 0 || slices.ContainsFunc(w.Reached, func(r reached) bool { return r.Standing() == standing(trust.Unknown) })
}

type relativesPage struct {
	*walk
	Record   *card
	IsImpact bool // or else its sources
	Command  command
}

func (v *visit) sources() (page, error) {
	served, err := v.named()
	if err != nil {
		return page{}, err
	}
	own := v.remember(served)
	content := relativesPage{walk: v.sourcesOf(own), Record: own.Card, Command: v.command("trace", string(own.ID))}
	return page{template: "relatives", Title: "What this record rests on", Content: content}, nil
}

func (v *visit) impact() (page, error) {
	served, err := v.named()
	if err != nil {
		return page{}, err
	}
	own := v.remember(served)
	content := relativesPage{walk: v.impactOf(own), Record: own.Card, IsImpact: true, Command: v.command("impact", string(own.ID))}
	return page{template: "relatives", Title: "What rests on this record", Content: content}, nil
}
