package registry

import (
	"database/sql"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/internal/registry/store"
)

// AnyStatus in a Query matches records of every status.
const AnyStatus acdp.Status = "any"

const (
	defaultMatches = 20
	maxMatches     = 100
	maxQueryWords  = 32
	maxQueryBytes  = 4096
	maxQueryTags   = 200
)

// A Query selects records by the filters of RFC-ACDP-0005 §2.1 and by anchor.
// The zero value selects the newest active records.
type Query struct {
	Words       string
	Prefix      bool // each of Words need only start a word; not a filter of the protocol
	Type        string
	Domain      string
	Tags        []string
	Agent       string
	SchemaURI   string
	DerivedFrom acdp.ID
	Lineage     acdp.LineageID // not a filter of the protocol
	// AnchorScheme narrows AnchorHash to one scheme.
	AnchorHash, AnchorScheme string

	// A bound is exclusive, and leaves out the records that lack its field.
	CreatedAfter, CreatedBefore       *time.Time
	ExpiresAfter, ExpiresBefore       *time.Time
	PeriodStartAfter, PeriodEndBefore *time.Time

	Status acdp.Status // by default acdp.Active
	Limit  int         // by default 20, and at most 100
	Cursor string
}

var searchableStatuses = []acdp.Status{"", acdp.Active, acdp.Expired, acdp.Superseded, acdp.Retracted, AnyStatus}

func (q *Query) check() error {
	_, parentErr := acdp.ParseID(string(q.DerivedFrom))
	_, lineageErr := acdp.ParseLineageID(string(q.Lineage))
	switch {
	case len(q.Words) > maxQueryBytes || len(strings.Fields(q.Words)) > maxQueryWords:
		return malformed("q must have at most %d words and %d bytes", maxQueryWords, maxQueryBytes)
	case !utf8.ValidString(q.Words) || !utf8.ValidString(q.Domain) || !utf8.ValidString(q.SchemaURI):
		return malformed("q, domain and schema_uri must be UTF-8")
	case q.Type != "" && !acdp.IsType(q.Type):
		return malformed("type must be a standard type or namespace:name")
	case len(q.Tags) > maxQueryTags || slices.ContainsFunc(q.Tags, func(tag string) bool { return !acdp.IsTag(tag) }):
		return malformed("tags must be at most %d tags, separated by commas", maxQueryTags)
	case q.Agent != "" && !acdp.IsDID(q.Agent):
		return malformed("agent_id must be a DID")
	case q.DerivedFrom != "" && parentErr != nil:
		return malformed("derived_from must be a ctx_id")
	case q.Lineage != "" && lineageErr != nil:
		return lineageErr
	case (q.AnchorHash != "" || q.AnchorScheme != "") && !acdp.IsHash(q.AnchorHash):
		return malformed("an anchor's content_hash must be sha256: and 64 lower-case hex digits")
	case q.AnchorScheme != "" && !acdp.IsScheme(q.AnchorScheme):
		return malformed("scheme must be a dotted lower-case name, such as kedge.file")
	case !slices.Contains(searchableStatuses, q.Status):
		return malformed("status must be active, expired, superseded, retracted or any")
	case q.Limit < 0:
		return malformed("limit must be at least 1")
	}
	return nil
}

func malformed(format string, args ...any) error {
	return acdp.Errorf(acdp.SchemaViolation, format, args...)
}

// keeps applies the filters that are not terms.
func (q *Query) keeps(row *store.Row, now time.Time) bool {
	status := statusOf(row, now)
	return (status == q.Status || q.Status == AnyStatus || q.Status == "" && status == acdp.Active) &&
		isBetween(sql.NullInt64{Int64: row.CreatedAt, Valid: true}, q.CreatedAfter, q.CreatedBefore) &&
		isBetween(row.ExpiresAt, q.ExpiresAfter, q.ExpiresBefore) &&
		isBetween(row.PeriodStart, q.PeriodStartAfter, nil) &&
		isBetween(row.PeriodEnd, nil, q.PeriodEndBefore)
}

func isBetween(micros sql.NullInt64, after, before *time.Time) bool {
	t := time.UnixMicro(micros.Int64)
	return (after == nil || micros.Valid && t.After(*after)) && (before == nil || micros.Valid && t.Before(*before))
}
