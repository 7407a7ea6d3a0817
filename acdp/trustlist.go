package acdp

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/kedge-acdp/kedge/canon"
)

// TypeTrustList is the type of a record whose metadata says which registries its signer
// relies on (RFC-ACDP-0020). Package trust applies it.
const TypeTrustList = "acdp:trust-list"

const trustListVersion = "acdp-trust-list/1"

var (
	listIDText = matching(`^[a-z0-9][a-z0-9._-]{0,127}$`, "must be 1 to 128 lower-case letters, digits and . _ - that begin with a letter or a digit")

	trustScopeShape = allOf(closed(members{
		"agent_ids?":         set(didText, 1, 1000),
		"agent_id_prefixes?": set(allOf(text(1, 512), matching(`^did:[a-z0-9]+:`, "must begin as a DID does")), 1, 100),
		"did_methods?":       set(matching(`^did:[a-z0-9]+$`, "must be a DID method, such as did:web"), 1, 16),
		"types?":             set(typeText, 1, 100),
	}), func(scope canon.Value) *violation {
		if scope.Len() == 0 {
			return broken("must not be empty")
		}
		return nil
	})

	trustEntryShape = allOf(closed(members{
		"registry_did":              anyText,
		"origin":                    hostnameText,
		"receipt_key_fingerprints?": set(hashText, 1, 16),
		"required_profiles?":        set(allOf(text(1, 64), matching(`^acdp-[a-z][a-z0-9-]*$`, "must be the name of a profile")), 1, 32),
		"scope?":                    trustScopeShape,
		"valid_from?":               exactTimeText,
		"valid_until?":              exactTimeText,
	}), func(entry canon.Value) *violation {
		if entry.Get("registry_did").Text() != RegistryDID(entry.Get("origin").Text()) {
			return broken("must be did:web: and the origin").within("registry_did")
		}
		return nil
	})

	trustListShape = allOf(closed(members{
		"trust_list_version": oneOf(trustListVersion),
		"list_id":            listIDText,
		"serial":             atLeast(1),
		"issued_at":          exactTimeText,
		"valid_from":         exactTimeText,
		"valid_until":        exactTimeText,
		"entries":            list(trustEntryShape, 0, 1000),
	}), func(list canon.Value) *violation {
		if list.Get("valid_from").Text() >= list.Get("valid_until").Text() {
			return broken("must be after valid_from").within("valid_until")
		}
		return nil
	})
)

// CheckTrustList reports how a record's metadata fails to be a trust list.
func CheckTrustList(metadata canon.Value) error { return trustListShape.check(metadata) }

// IsListID reports whether text can name a series of trust lists.
func IsListID(text string) bool {
	value, err := canon.From(text)
	return err == nil && listIDText(value) == nil
}

// TrustListDraft returns the draft of a trust list. The list, in any form that
// canon.Marshal takes, needs only its list_id and the origin of each entry. Unless it
// says otherwise it is valid from now for lifetime, and its serial is now in milliseconds.
func TrustListDraft(list any, now time.Time, lifetime time.Duration) (Draft, error) {
	given, err := canon.From(list)
	if err := cmp.Or(err, open(members{"entries": listOfObjects}).check(given)); err != nil {
		return Draft{}, err
	}
	entries := []object{}
	for _, entry := range given.Get("entries").Elements() {
		entries = append(entries, withDefaults(entry, object{"registry_did": RegistryDID(entry.Get("origin").Text())}))
	}
	whole := withDefaults(given, object{
		"trust_list_version": trustListVersion, "serial": now.UnixMilli(),
		"issued_at": FormatTime(now), "valid_from": FormatTime(now), "valid_until": FormatTime(now.Add(lifetime)),
	})
	whole["entries"] = entries
	metadata, err := canon.From(whole)
	if err := cmp.Or(err, CheckTrustList(metadata)); err != nil {
		return Draft{}, err
	}
	return Draft{
		Title: fmt.Sprintf("Trust list %s, serial %s", metadata.Get("list_id").Text(), metadata.Get("serial").Raw()),
		Type:  TypeTrustList, Metadata: metadata,
		SchemaURI: "https://schemas.agentcontextdistributionprotocol.io/v0.1.0/acdp-trust-list.schema.json",
	}, nil
}

var listOfObjects = list(open(nil), 0, unbounded)

// withDefaults also writes each RFC 3339 time in the one form that a list may have.
func withDefaults(given canon.Value, defaults object) object {
	for name, value := range given.Members() {
		defaults[name] = value
		at, err := time.Parse(time.RFC3339, strings.Replace(value.Text(), " ", "T", 1))
		if err == nil && (name == "issued_at" || name == "valid_from" || name == "valid_until") {
			defaults[name] = FormatTime(at)
		}
	}
	return defaults
}
