package registry

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/internal/registry/store"
)

// MaxGroupsPerReader bounds the work of a search, which looks under each group of its reader.
const MaxGroupsPerReader = 64

// Access says who may do what. It can change while the registry runs.
type Access struct {
	// Producers lists the DIDs that may publish. If it is empty, anyone may.
	Producers []string
	// TokenHolders lists the DIDs that may have static tokens.
	TokenHolders []string
	// Readers lists the DIDs and groups that a registry which requires a login admits,
	// beside producers and token holders. With AnyReader it admits everyone.
	Readers   []string
	AnyReader bool
	// Groups maps a DID to its members, who read and find what has it in its audience.
	Groups map[string][]string
}

// A policy is an Access in the form for look-ups, with the capabilities that announce it.
type policy struct {
	producers, tokenHolders, readers map[string]bool
	anyReader                        bool
	groupsOf                         map[string][]string
	capabilities                     []byte
}

// SetAccess replaces the node's Access for the requests that follow. After an error the old one stays.
func (r *Registry) SetAccess(access Access) (err error) {
	p := &policy{
		producers: setOf(access.Producers), tokenHolders: setOf(access.TokenHolders),
		readers:   setOf(slices.Concat(access.Readers, access.Producers, access.TokenHolders, []string{r.DID()})),
		anyReader: access.AnyReader,
	}
	if len(p.producers) > 0 {
		p.producers[r.DID()] = true
	}
	if p.groupsOf, err = GroupsByMember(access.Groups); err != nil {
		return err
	}
	for _, reader := range access.Readers {
		maps.Copy(p.readers, setOf(access.Groups[reader]))
	}
	if p.capabilities, err = r.describe(len(p.tokenHolders) > 0); err == nil {
		r.policy.Store(p)
	}
	return err
}

func setOf(list []string) map[string]bool {
	set := make(map[string]bool, len(list))
	for _, item := range list {
		set[item] = true
	}
	return set
}

// A GroupError reports a group that cannot be used.
type GroupError struct{ Group, Problem string }

func (e *GroupError) Error() string { return fmt.Sprintf("the group %q: %s", e.Group, e.Problem) }

// GroupsByMember checks groups, and returns those of each member.
func GroupsByMember(groups map[string][]string) (map[string][]string, error) {
	groupsOf := map[string][]string{}
	for _, group := range slices.Sorted(maps.Keys(groups)) {
		if !acdp.IsDID(group) {
			return nil, &GroupError{group, "its name must be a DID"}
		}
		for member := range setOf(groups[group]) {
			_, isGroup := groups[member]
			switch groupsOf[member] = append(groupsOf[member], group); {
			case !acdp.IsDID(member):
				return nil, &GroupError{group, fmt.Sprintf("%q is not a DID", member)}
			case isGroup:
				return nil, &GroupError{group, member + " is a group itself: list its members instead"}
			case len(groupsOf[member]) > MaxGroupsPerReader:
				return nil, &GroupError{group, fmt.Sprintf("%s is in more than %d groups", member, MaxGroupsPerReader)}
			}
		}
	}
	return groupsOf, nil
}

var errLoginRequired = acdp.Errorf(acdp.NotAuthorized, "this registry serves only readers who have logged in")

// checkReader refuses a reader whom the registry does not serve at all.
func (r *Registry) checkReader(reader string) error {
	switch p := r.policy.Load(); {
	case !r.requireLogin:
		return nil
	case reader == Anonymous:
		return errLoginRequired
	case !p.anyReader && !p.readers[reader]:
		return acdp.Errorf(acdp.NotAuthorized, "%s is not among this registry's allowed readers", reader)
	}
	return nil
}

func (r *Registry) checkProducer(agent string) error {
	if p := r.policy.Load(); len(p.producers) > 0 && !p.producers[agent] {
		// A DID has few kinds of characters and a bounded length, so it is safe to quote.
		return acdp.Errorf(acdp.NotAuthorized, "%s is not among this registry's allowed producers", agent)
	}
	return nil
}

func (r *Registry) isListedProducer(agent string) bool { return r.policy.Load().producers[agent] }

func (r *Registry) isTokenHolder(reader string) bool { return r.policy.Load().tokenHolders[reader] }

func (r *Registry) groupsOf(reader string) []string { return r.policy.Load().groupsOf[reader] }

// mayRead is the rule of retrieval (RFC-ACDP-0008 §4.5). A member of a group stands in
// for it in an audience, and not as a producer, which is the last of the readers.
func (r *Registry) mayRead(reader string, record *store.Record) bool {
	if record.Readers == "" {
		return true
	}
	readers := strings.Split(record.Readers, " ")
	audience := readers[:len(readers)-1]
	return slices.Contains(readers, reader) ||
		slices.ContainsFunc(r.groupsOf(reader), func(group string) bool { return slices.Contains(audience, group) })
}
