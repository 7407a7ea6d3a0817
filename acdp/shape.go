package acdp

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/kedge-acdp/kedge/canon"
)

// A shape is one rule of the protocol's schemas. It returns nil for a value that
// keeps it. Shapes look at canonical JSON, where equal values have equal text.
type shape func(canon.Value) *violation

// A violation is a broken rule, and where. Its path holds only names that the
// protocol defines, so that it is safe to send.
type violation struct {
	path, rule  string
	unknownName string // of a member; it is not safe to send
	code        Code   // if not SchemaViolation
}

func broken(format string, args ...any) *violation {
	return &violation{rule: fmt.Sprintf(format, args...)}
}

// within puts a member's name or an [index] in front of the path.
func (v *violation) within(step string) *violation {
	if v.path != "" && v.path[0] != '[' {
		step += "."
	}
	v.path = step + v.path
	return v
}

// check returns the first violation in value as a SchemaViolation.
func (s shape) check(value canon.Value) error {
	if found := s(value); found != nil {
		return found.error()
	}
	return nil
}

func (v *violation) error() *Error {
	err := Errorf(cmp.Or(v.code, SchemaViolation), "%s %s", cmp.Or(v.path, "the document"), v.rule)
	if v.unknownName != "" {
		err.Cause = fmt.Errorf("%.100q", v.unknownName)
	}
	return err
}

func allOf(shapes ...shape) shape {
	return func(value canon.Value) *violation {
		for _, s := range shapes {
			if found := s(value); found != nil {
				return found
			}
		}
		return nil
	}
}

func anything(canon.Value) *violation { return nil }

func forbidden(why string) shape {
	return func(canon.Value) *violation { return broken("%s", why) }
}

func nullOr(s shape) shape {
	return func(value canon.Value) *violation {
		if value.Kind() == canon.Null {
			return nil
		}
		return s(value)
	}
}

func boolean(value canon.Value) *violation {
	if value.Kind() != canon.Bool {
		return broken("must be true or false")
	}
	return nil
}

const unbounded = math.MaxInt32

func integer(least, most int64) shape {
	return func(value canon.Value) *violation {
		n, ok := value.Int()
		switch {
		case !ok:
			return broken("must be a whole number below 2^53")
		case n < least:
			return broken("must be at least %d", least)
		case n > most:
			return broken("must be at most %d", most)
		}
		return nil
	}
}

func atLeast(least int64) shape { return integer(least, math.MaxInt64) }

// text counts characters, not bytes.
func text(least, most int) shape {
	return func(value canon.Value) *violation {
		if value.Kind() != canon.String {
			return broken("must be a string")
		}
		// Most strings are so short that their size in bytes settles it.
		if size := len(value.Raw()) - len(`""`); least <= min(size, 1) && size <= most {
			return nil
		}
		switch length := utf8.RuneCountInString(value.Text()); {
		case length == 0 && least > 0:
			return broken("must not be empty")
		case length < least:
			return broken("must have at least %d characters", least)
		case length > most:
			return broken("must have at most %d characters", most)
		}
		return nil
	}
}

func anyText(value canon.Value) *violation {
	if value.Kind() != canon.String {
		return broken("must be a string")
	}
	return nil
}

func formatted(matches func(string) bool, rule string) shape {
	return func(value canon.Value) *violation {
		if found := anyText(value); found != nil || matches(value.Text()) {
			return found
		}
		return broken("%s", rule)
	}
}

func oneOf[T ~string](choices ...T) shape {
	names := make([]string, len(choices))
	for i, choice := range choices {
		names[i] = string(choice)
	}
	return formatted(func(s string) bool { return slices.Contains(names, s) }, "must be "+strings.Join(names, " or "))
}

func list(item shape, least, most int) shape {
	return func(value canon.Value) *violation {
		switch {
		case value.Kind() != canon.Array:
			return broken("must be an array")
		case value.Len() < least:
			return broken("must not be empty")
		case value.Len() > most:
			return broken("must have at most %d items", most)
		}
		return item.inEach(value)
	}
}

// Loops stand in named functions: in a closure that is made at start-up, the
// compiler would allocate their iterators.
func (s shape) inEach(array canon.Value) *violation {
	for i, element := range array.Elements() {
		if found := s(element); found != nil {
			return found.within(fmt.Sprintf("[%d]", i))
		}
	}
	return nil
}

// set is a list without repeats.
func set(item shape, least, most int) shape { return allOf(list(item, least, most), withoutRepeats) }

// withoutRepeats takes an array whose items are all of one kind.
func withoutRepeats(array canon.Value) *violation {
	if array.Len() < 2 {
		return nil
	}
	first := map[string]int{}
	for i, element := range array.Elements() {
		key := element.Text() // which needs no copy
		if element.Kind() != canon.String {
			key = string(element.Raw())
		}
		if earlier, repeated := first[key]; repeated {
			return broken("repeats item %d", earlier).within(fmt.Sprintf("[%d]", i))
		}
		first[key] = i
	}
	return nil
}

func including(wanted string) shape {
	return func(value canon.Value) *violation {
		if !slices.Contains(textsOf[string](value), wanted) {
			return broken("must include %s", wanted)
		}
		return nil
	}
}

// members gives the shape of each member of an object. A name that ends in "?"
// is optional.
type members map[string]shape

// open allows members that m does not name, and closed refuses them.
func open(m members) shape   { return objectOf(m, true) }
func closed(m members) shape { return objectOf(m, false) }

type memberRule struct {
	name     string
	shape    shape
	optional bool
}

// memberRules groups rules by the length and first letter of their names, which
// finds one sooner than a map does.
type memberRules [32][]memberRule

func (r *memberRules) group(name string) *[]memberRule {
	if name == "" {
		return &r[0]
	}
	return &r[(len(name)+int(name[0]))%len(r)]
}

func (r *memberRules) find(name string) *memberRule {
	group := *r.group(name)
	for i := range group {
		if group[i].name == name {
			return &group[i]
		}
	}
	return nil
}

func objectOf(m members, allowUnknown bool) shape {
	known := new(memberRules)
	var required []string
	for name, s := range m {
		name, optional := strings.CutSuffix(name, "?")
		group := known.group(name)
		*group = append(*group, memberRule{name, s, optional})
		if !optional {
			required = append(required, name)
		}
	}
	slices.Sort(required)

	return func(value canon.Value) *violation {
		if value.Kind() != canon.Object {
			return broken("must be an object")
		}
		missing := len(required)
		for name, content := range value.Members() {
			member := known.find(name)
			if member == nil {
				if allowUnknown {
					continue
				}
				return &violation{rule: "has a member that ACDP does not define", unknownName: name}
			}
			if found := member.shape(content); found != nil {
				return found.within(name)
			}
			if !member.optional {
				missing--
			}
		}
		for i := 0; missing > 0; i++ {
			if !value.Get(required[i]).Exists() {
				return broken("is required").within(required[i])
			}
		}
		return nil
	}
}
