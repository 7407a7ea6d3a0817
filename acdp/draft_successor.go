package acdp

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// An OmittedError refuses a new version whose draft is silent about something that
// the old version has. State it, or use Draft.Keep or Draft.Drop.
type OmittedError struct {
	// Members are named as in a body, such as "expires_at". The member "visibility"
	// stands for the audience too.
	Members []string
}

// An OmittedError is each of these that applies.
var (
	ErrVisibilityOmitted = errors.New("the new version does not say who may read it, and the old one has other readers than its producer")
	ErrAnchorsOmitted    = errors.New("the new version says nothing about anchors, and the old one has some")
)

func (e *OmittedError) Error() string {
	return "the new version says nothing about what the old one has: " + strings.Join(e.Members, ", ")
}

// Is reports whether target is the error of one of the members.
func (e *OmittedError) Is(target error) bool {
	return target == ErrVisibilityOmitted && slices.Contains(e.Members, "visibility") ||
		target == ErrAnchorsOmitted && slices.Contains(e.Members, "anchors")
}

// The members that a record can go without. Leaving out one of the claims changes what
// a record asserts. The labels only present it, so a new version may be silent on them.
var (
	optionalClaims  = []string{"anchors", "expires_at", "derived_from", "data_refs", "data_period", "metadata", "schema_uri"}
	optionalLabels  = []string{"tags", "contributors", "domain", "summary", "description"}
	optionalContent = slices.Concat(optionalClaims, optionalLabels)
)

// succeed places the draft after the version that it supersedes.
func (d Draft) succeed(changes object, agent string) error {
	previous := d.Supersedes
	switch {
	case previous == nil && (d.Keep || len(d.Drop) > 0):
		return errors.New("there is no old version to keep or drop anything of")
	case previous == nil:
		return nil
	case previous.Agent() != agent:
		return Errorf(NotAuthorized, "only its producer, %s, may supersede the record", previous.Agent())
	}
	if err := d.checkDrop(changes); err != nil {
		return err
	}
	omitted := slices.DeleteFunc(contentOf(previous), func(name string) bool {
		return d.states(changes, name) || slices.Contains(d.Drop, name)
	})
	if d.Keep {
		d.inherit(changes, omitted)
	} else if claims := slices.DeleteFunc(omitted, isLabel); len(claims) > 0 {
		return &OmittedError{claims}
	}
	changes["supersedes"], changes["version"] = string(previous.ID()), previous.Version()+1
	return nil
}

func isLabel(name string) bool { return slices.Contains(optionalLabels, name) }

func (d Draft) checkDrop(changes object) error {
	for _, name := range d.Drop {
		switch {
		case !slices.Contains(optionalContent, name):
			return fmt.Errorf("%q cannot be dropped: only %s can", name, strings.Join(optionalContent, ", "))
		case d.states(changes, name):
			return fmt.Errorf("%s is both given and dropped", name)
		}
	}
	return nil
}

// keepsVisibility reports whether a new audience only replaces the old version's.
func (d Draft) keepsVisibility() bool {
	return d.Keep && d.Supersedes != nil && len(d.Supersedes.Audience()) > 0
}

func (d Draft) inherit(changes object, omitted []string) {
	if slices.Contains(omitted, "visibility") || changes["visibility"] == string(Restricted) {
		omitted = append(omitted, "audience")
	}
	for _, name := range append(omitted, "title") {
		if !d.states(changes, name) {
			changes[name] = d.Supersedes.body.Get(name)
		}
	}
}

// contentOf names the members in which a record has more than a draft's defaults.
func contentOf(record *Record) (names []string) {
	if record.Visibility() != Private || len(record.Audience()) > 0 {
		names = append(names, "visibility")
	}
	if record.Type() != TypeAnalysis {
		names = append(names, "type")
	}
	for _, name := range optionalContent {
		if member := record.body.Get(name); member.Len() > 0 || member.Text() != "" {
			names = append(names, name)
		}
	}
	return names
}
