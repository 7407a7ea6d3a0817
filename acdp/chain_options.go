package acdp

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/kedge-acdp/kedge/canon"
)

// ChainOptions are the choices in verifying a chain. The zero value is strict.
type ChainOptions struct {
	// AsOf adds a second pass, over only the evidence that provably existed then.
	AsOf time.Time
	// Limits may lower DefaultChainLimits.
	Limits *ChainLimits
	// Pinned is what the caller vouches for (RFC-ACDP-0017 §6.3): an object, in any
	// form that canon.Marshal takes, with the lists "registries" and "witnesses" of
	// DIDs, "vantages" of host names, and "snapshots" of {did, document, instant}.
	// It raises the basis of a result, and never overrides a failed check.
	Pinned any
	// KeyAttesters are as in a Verifier. They join the list "keyless_attesters" of Pinned.
	KeyAttesters []string
	// BelieveEventTimes lets the as-of pass go by the time that an event claims,
	// where no receipt dates it. A backdated retraction then counts.
	BelieveEventTimes bool
	// TimedOut states that time ran out in gathering the evidence, so that the
	// verdict says that it is incomplete.
	TimedOut bool
}

// ChainLimits bound the walk over derived_from. They cut it short, and never fail it.
type ChainLimits struct {
	Depth  int // of a record below a root
	Nodes  int // records in all
	Fanout int // sources followed from one record
}

// DefaultChainLimits returns the protocol's limits, which are also the highest.
func DefaultChainLimits() ChainLimits { return ChainLimits{Depth: 10, Nodes: 500, Fanout: 100} }

func (l ChainLimits) check() error {
	most := DefaultChainLimits()
	within := func(name string, value, least, most int) error {
		if value < least || value > most {
			return fmt.Errorf("the limit on %s must be from %d to %d", name, least, most)
		}
		return nil
	}
	return cmp.Or(within("depth", l.Depth, 0, most.Depth), within("nodes", l.Nodes, 1, most.Nodes), within("fanout", l.Fanout, 0, most.Fanout))
}

// chainSettings are options and roots that are valid, each in its one spelling.
type chainSettings struct {
	ChainOptions
	roots  []ID
	limits ChainLimits
	pinned canon.Value
}

func (o ChainOptions) settle(roots []ID) (s chainSettings, err error) {
	s = chainSettings{ChainOptions: o, roots: slices.Compact(slices.Sorted(slices.Values(roots))), limits: DefaultChainLimits()}
	s.AsOf = o.AsOf.Truncate(time.Millisecond)
	if o.Limits != nil {
		s.limits = *o.Limits
	}
	switch {
	case len(roots) == 0:
		return s, errors.New("a chain needs at least one root")
	case slices.ContainsFunc(roots, func(id ID) bool { return !isID(string(id)) }):
		return s, errors.New("a root " + idRule)
	case !isExactTime(FormatTime(s.AsOf)):
		return s, errors.New("the as-of time must have a year of four digits")
	}
	if s.pinned, err = normalPins(o.Pinned, o.KeyAttesters); err != nil {
		return s, fmt.Errorf("what is pinned: %w", err)
	}
	return s, s.limits.check()
}

var pinnedShape = nullOr(closed(members{
	"snapshots?":             list(closed(members{"did": hostedDIDText, "document": open(nil), "instant": exactTimeText}), 0, unbounded),
	"registries?":            list(didText, 0, unbounded),
	"witnesses?":             list(didText, 0, unbounded),
	pinnedKeyAttesters + "?": list(didText, 0, unbounded),
	"vantages?":              list(hostnameText, 0, unbounded),
}))

// normalPins sorts each list, and drops repeats and empty lists.
func normalPins(pins any, keyAttesters []string) (canon.Value, error) {
	given, err := canon.From(pins)
	if err == nil && len(keyAttesters) > 0 && pinnedShape(given) == nil {
		all := slices.Concat(textsOf[string](given.Get(pinnedKeyAttesters)), keyAttesters)
		if given.Kind() == canon.Null {
			given = canon.Value{}
		}
		given, err = canon.From(canon.Extended{Base: given, With: object{pinnedKeyAttesters: all}})
	}
	if err != nil {
		return canon.Value{}, err
	}
	if err := pinnedShape.check(given); err != nil {
		return canon.Value{}, err
	}
	order := func(a, b canon.Value) int {
		return cmp.Or(
			strings.Compare(a.Get("did").Text(), b.Get("did").Text()),
			strings.Compare(a.Get("instant").Text(), b.Get("instant").Text()),
			strings.Compare(a.Text(), b.Text()))
	}
	normal := object{}
	for name, array := range given.Members() {
		items := elementsOf(array)
		slices.SortFunc(items, order)
		items = slices.CompactFunc(items, func(a, b canon.Value) bool { return string(a.Raw()) == string(b.Raw()) })
		for i := 1; i < len(items); i++ {
			if order(items[i-1], items[i]) == 0 {
				return canon.Value{}, fmt.Errorf("%s has two documents at one instant", items[i].Get("did").Text())
			}
		}
		if len(items) > 0 {
			normal[name] = items
		}
	}
	return canon.From(normal)
}

func (s chainSettings) isPinned(list, name string) bool {
	return slices.Contains(textsOf[string](s.pinned.Get(list)), name)
}
