package provenance

import (
	"fmt"
	"maps"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/canon"
)

// A Shape is a closed object: it has a rule for each member that it allows.
type Shape map[string]Rule

// A Rule reports whether a member, which may be missing, is acceptable.
type Rule func(canon.Value) bool

// Check names a member that does not fit.
func (s Shape) Check(object canon.Value) error {
	for _, name := range slices.Sorted(maps.Keys(s)) {
		if !s[name](object.Get(name)) {
			return fmt.Errorf("%q is missing or not valid", name)
		}
	}
	for name := range object.Members() {
		if s[name] == nil {
			return fmt.Errorf("unknown member %q", name)
		}
	}
	return nil
}

// IsHash accepts sha256:HEX.
func IsHash(v canon.Value) bool { return acdp.IsHash(v.Text()) }

// IsBool accepts true and false.
func IsBool(v canon.Value) bool { return v.Kind() == canon.Bool }

// IsTime accepts a time in its canonical form.
func IsTime(v canon.Value) bool {
	t, err := time.Parse(time.RFC3339, v.Text())
	return err == nil && acdp.FormatTime(t) == v.Text()
}

// IsText accepts from one to most characters.
func IsText(most int) Rule {
	return func(v canon.Value) bool { return v.Text() != "" && utf8.RuneCountInString(v.Text()) <= most }
}

// IsOneOf accepts each of the words.
func IsOneOf(words ...string) Rule {
	return func(v canon.Value) bool { return slices.Contains(words, v.Text()) }
}

// Optional accepts a missing member too.
func Optional(accepts Rule) Rule {
	return func(v canon.Value) bool { return !v.Exists() || accepts(v) }
}
