package acdp

import (
	"crypto/sha256"
	"encoding/hex"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/kedge-acdp/kedge/canon"
)

// FeedHead takes the place of a cursor, to ask for no entries and a cursor at the present.
const FeedHead = "head"

// MaxBucketLength is the most hex digits that a bucket can have.
const MaxBucketLength = 16

// A ChangeQuery asks for one page of a feed.
type ChangeQuery struct {
	ChangeFilter
	// Since is a page's cursor, FeedHead, or "" for the oldest entry.
	Since string
	// Limit is the most entries. Zero leaves it to the registry.
	Limit int
}

// A ChangeFilter selects the entries that have one of its Kinds and fit any one of
// its other values (RFC-ACDP-0018 §6). Without either, it selects by the other alone.
type ChangeFilter struct {
	// IDs also select the revocations of their producers' keys.
	IDs      []ID         `json:"ctx_id,omitempty"`
	Lineages []LineageID  `json:"lineage_id,omitempty"`
	Agents   []string     `json:"agent_id,omitempty"`
	Kinds    []ChangeKind `json:"kind,omitempty"`
	// Buckets tell a registry less of what is watched: see Bucket. A subscription has none.
	LineageBuckets []string `json:"lineage_bucket,omitempty"`
	AgentBuckets   []string `json:"agent_bucket,omitempty"`
}

// Bucket returns the first hex digits of the SHA-256 of a lineage_id or a DID.
func Bucket[T ~string](value T, length int) string {
	digest := sha256.Sum256([]byte(value))
	return hex.EncodeToString(digest[:])[:length]
}

func convert[To, From ~string](values []From) (converted []To) {
	for _, value := range values {
		converted = append(converted, To(value))
	}
	return converted
}

// ChangeFilterIn returns the filter in a query string, unchecked.
func ChangeFilterIn(values url.Values) ChangeFilter {
	return ChangeFilter{
		convert[ID](values["ctx_id"]), convert[LineageID](values["lineage_id"]), values["agent_id"],
		convert[ChangeKind](values["kind"]), values["lineage_bucket"], values["agent_bucket"],
	}
}

func (f ChangeFilter) values() url.Values {
	return url.Values{
		"ctx_id": convert[string](f.IDs), "lineage_id": convert[string](f.Lineages), "agent_id": f.Agents,
		"kind": convert[string](f.Kinds), "lineage_bucket": f.LineageBuckets, "agent_bucket": f.AgentBuckets,
	}
}

// Encode returns the query string.
func (q ChangeQuery) Encode() string {
	values := q.values()
	if q.Since != "" {
		values.Set("since", q.Since)
	}
	if q.Limit != 0 {
		values.Set("limit", strconv.Itoa(q.Limit))
	}
	return values.Encode()
}

// Len returns the number of values, which a registry limits.
func (f ChangeFilter) Len() int {
	return len(f.IDs) + len(f.Lineages) + len(f.Agents) + len(f.Kinds) + len(f.LineageBuckets) + len(f.AgentBuckets)
}

var (
	bucketText = matching(`^[0-9a-f]{1,16}$`, "must be 1 to 16 lower-case hex digits")

	changeFilterShape = open(members{
		"ctx_id": list(idText, 0, unbounded), "lineage_id": list(lineageText, 0, unbounded),
		"agent_id": list(didText, 0, unbounded), "kind": list(changeKindText, 0, unbounded),
		"lineage_bucket": list(bucketText, 0, unbounded), "agent_bucket": list(bucketText, 0, unbounded),
	})
)

// Check refuses a malformed value, which would select nothing without a sign.
func (f ChangeFilter) Check() error {
	lists := object{}
	for name, values := range f.values() {
		lists[name] = append([]string{}, values...)
	}
	filter, err := canon.From(lists)
	if err != nil {
		return Errorf(SchemaViolation, "the filter must be UTF-8")
	}
	return changeFilterShape.check(filter)
}

// Selects reports whether an entry with these members fits. The filter must have passed
// Check. signedOneOfIDs is asked only about a revocation that nothing else selects.
func (f ChangeFilter) Selects(kind ChangeKind, id ID, lineage LineageID, agent string, signedOneOfIDs func(agent string) bool) bool {
	if len(f.Kinds) > 0 && !slices.Contains(f.Kinds, kind) {
		return false
	}
	return f.Len() == len(f.Kinds) ||
		slices.Contains(f.IDs, id) || slices.Contains(f.Lineages, lineage) || slices.Contains(f.Agents, agent) ||
		isInBucket(string(lineage), f.LineageBuckets) || isInBucket(agent, f.AgentBuckets) ||
		kind == RevocationChange && len(f.IDs) > 0 && signedOneOfIDs(agent)
}

func isInBucket(value string, buckets []string) bool {
	if len(buckets) == 0 {
		return false
	}
	own := Bucket(value, MaxBucketLength)
	return slices.ContainsFunc(buckets, func(bucket string) bool { return strings.HasPrefix(own, bucket) })
}
