package trust

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/canon"
)

// A listRank is one of the outcomes of RFC-ACDP-0020 §6, from best to worst.
type listRank int

const (
	trusted listRank = iota + 1
	expired
	outOfScope
	untrustedRegistry
	listInvalid
)

func (r listRank) String() string {
	return [...]string{"", "trusted", "expired", "out_of_scope", "untrusted_registry", "list_invalid"}[r]
}

type listOutcome struct {
	rank   listRank
	reason string
}

var reasonsInWords = map[string]string{
	"origin_mismatch":      "the record names two registries",
	"receipt_required":     "its entry demands a verified receipt",
	"receipt_key_unpinned": "the receipt is signed with a key that its entry does not list",
	"profile_missing":      "it lacks a profile that its entry demands",
	"entry_window":         "its entry is not valid at this time",
	"scope_agent":          "its entry does not cover this signer",
	"scope_did_method":     "its entry does not cover this kind of DID",
	"scope_type":           "its entry does not cover this type",
	"no_entry":             "no list has it",
	"list_window":          "the list is not valid at this time",
	"equivocation":         "the issuer's key has signed two lists with one serial",
	"retracted":            "the issuer has retracted the list",
}

// A listSubject is a record as trust lists see it.
type listSubject struct {
	body canon.Value
	// receiptKey is the fingerprint of the key that signed a verified receipt, or "". The
	// verifier refuses a receipt by another registry, so no outcome is registry_mismatch.
	receiptKey   string
	capabilities *acdp.Capabilities // or nil
	// isServed says that the record came from its own registry.
	isServed bool
}

func (s listSubject) id() acdp.ID { return acdp.ID(s.body.Get("ctx_id").Text()) }

// A listRuling is the outcome for one record, with the entry that decided it, if one did.
type listRuling struct {
	listOutcome
	pin   ListPin
	entry canon.Value
	index int
}

// rule returns the best outcome under any list, the first of equals (RFC-ACDP-0020 §6.2).
func rule(lists []listSelection, subject listSubject, at time.Time) listRuling {
	origin := strings.ToLower(subject.body.Get("origin_registry").Text())
	if origin != strings.ToLower(subject.id().Authority()) {
		return listRuling{listOutcome: listOutcome{untrustedRegistry, "origin_mismatch"}}
	}
	var rulings []listRuling
	for _, list := range lists {
		if list.unusable.rank != 0 {
			rulings = append(rulings, listRuling{listOutcome: list.unusable})
			continue
		}
		for i, entry := range list.top.Metadata().Get("entries").Elements() {
			if entry.Get("origin").Text() == origin {
				rulings = append(rulings, listRuling{subject.outcomeUnder(entry, at), list.pin, entry, i})
			}
		}
		rulings = append(rulings, listRuling{listOutcome: listOutcome{untrustedRegistry, "no_entry"}})
	}
	rulings = append(rulings, listRuling{listOutcome: listOutcome{listInvalid, "no_valid_version"}})
	return slices.MinFunc(rulings, func(a, b listRuling) int { return cmp.Compare(a.rank, b.rank) })
}

func (s listSubject) outcomeUnder(entry canon.Value, at time.Time) listOutcome {
	keys, profiles := textsIn(entry, "receipt_key_fingerprints"), textsIn(entry, "required_profiles")
	switch {
	case s.receiptKey == "" && (keys != nil || slices.Contains(profiles, acdp.ProfileReceipts)):
		return listOutcome{untrustedRegistry, "receipt_required"}
	case !admits(keys, s.receiptKey):
		return listOutcome{untrustedRegistry, "receipt_key_unpinned"}
	case s.capabilities != nil && slices.ContainsFunc(profiles, func(profile string) bool { return !s.capabilities.Has(profile) }):
		return listOutcome{untrustedRegistry, "profile_missing"}
	case !isInWindow(entry, at):
		return listOutcome{expired, "entry_window"}
	}
	return s.outcomeIn(entry.Get("scope"))
}

func (s listSubject) outcomeIn(scope canon.Value) listOutcome {
	agent, agents, prefixes := s.body.Get("agent_id").Text(), textsIn(scope, "agent_ids"), textsIn(scope, "agent_id_prefixes")
	isListed := slices.Contains(agents, agent) || slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(agent, prefix) })
	method, _, _ := strings.Cut(strings.TrimPrefix(agent, "did:"), ":")
	switch {
	case len(agents)+len(prefixes) > 0 && !isListed:
		return listOutcome{outOfScope, "scope_agent"}
	case !admits(textsIn(scope, "did_methods"), "did:"+method):
		return listOutcome{outOfScope, "scope_did_method"}
	case !admits(textsIn(scope, "types"), s.body.Get("type").Text()):
		return listOutcome{outOfScope, "scope_type"}
	}
	return listOutcome{rank: trusted}
}

func admits(constraint []string, value string) bool {
	return constraint == nil || slices.Contains(constraint, value)
}

func textsIn(object canon.Value, name string) (texts []string) {
	for _, element := range object.Get(name).Elements() {
		texts = append(texts, element.Text())
	}
	return texts
}

// judgeByLists makes a decision of the protocol's outcome, which knows no doubt. A yes
// needs a list that is surely the newest, and proof of which registry has the record.
func judgeByLists(lists []listSelection, subject listSubject, at time.Time) (detail string, err error) {
	var doubt error
	sure := slices.DeleteFunc(slices.Clone(lists), func(list listSelection) bool {
		doubt = cmp.Or(doubt, list.uncertainty())
		return list.uncertainty() != nil
	})
	registry, ruling := subject.id().Authority(), rule(sure, subject, at)
	isUnchecked := func(profile string) bool { return subject.capabilities == nil && profile != acdp.ProfileReceipts }
	switch {
	case registry == "":
		return "", undecided("the record is not published, so it has no registry to trust")
	case subject.receiptKey == "" && !subject.isServed:
		// A ctx_id is outside the signature.
		return "", undecided("no verified receipt shows that the record is from %s", registry)
	case ruling.rank != trusted:
		return "", cmp.Or(doubt, refused("%s is not trusted: %s (%s)", registry, reasonsInWords[ruling.reason], ruling.reason))
	case slices.ContainsFunc(textsIn(ruling.entry, "required_profiles"), isUnchecked):
		return "", undecided("%v demands profiles that only %s can show, and it was not reached", ruling.pin, registry)
	}
	return fmt.Sprintf("%s is in %v", registry, ruling.pin), nil
}
