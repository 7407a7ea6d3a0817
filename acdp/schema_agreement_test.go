package acdp

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/internal/testing/vectors/schemas"
)

// The seeds are valid, and between them have every member that a schema names.
var seedParts = strings.NewReplacer(
	"$ID", `"acdp://r.example/00000000-0000-4000-8000-00000000000a"`, "$UUID", `"00000000-0000-7000-8000-00000000000a"`,
	"$HASH", `"sha256:`+strings.Repeat("a0", 32)+`"`, "$LINEAGE", `"lin:sha256:`+strings.Repeat("0b", 32)+`"`,
	"$DID", `"did:web:a.example"`, "$TIME", `"2024-02-29T23:59:50.120Z"`, "$LOG", `"did:web:r.example/log/a"`,
	"$SIGNATURE", `{"algorithm":"ed25519","key_id":"did:web:a.example#k","value":"`+strings.Repeat("A", 86)+`=="}`,
)

const (
	seedRequired = `"agent_id":$DID,"contributors":[],"content_hash":$HASH,"signature":$SIGNATURE,"title":"T","type":"acme:note",
		"derived_from":[],"data_refs":[],"version":1,"supersedes":null,"visibility":"public"`
	seedAssigned = `"ctx_id":$ID,"origin_registry":"r.example","created_at":$TIME`
	seedReceipt  = `{"registry_did":$DID,"lineage_id":$LINEAGE,"content_hash":$HASH,"key_fingerprint":$HASH,"signature":$SIGNATURE,` + seedAssigned + `}`
	seedEvent    = `{"event_id":$UUID,"ctx_id":$ID,"event_type":"retracted","occurred_at":$TIME,"actor":$DID,"reason":"R","signature":$SIGNATURE}`
	seedAccepted = `{"receipt_type":"acdp-event-receipt/1","registry_did":$DID,"ctx_id":$ID,"event_id":$UUID,"event_hash":$HASH,"index":0,
		"accepted_at":$TIME,"signature":$SIGNATURE}`
	seedCheckpoint = `{"checkpoint_version":"acdp-log/1","log_id":$LOG,"tree_size":1,"root_hash":$HASH,"timestamp":$TIME,"signature":$SIGNATURE}`
)

// recordSeeds returns small records, which are quick to validate. Of two members
// with one name the later counts.
func recordSeeds(assigned string) (seeds []string) {
	for _, more := range []string{
		`"version":2,"supersedes":$ID,"lineage_id":$LINEAGE,"visibility":"restricted","audience":[$DID]`,
		`"acdp_version":"0.5.0","summary":"S","description":"D","domain":"D","schema_uri":"https://a.example/s","metadata":{"a":1}`,
		`"contributors":[$DID],"tags":["t"],"derived_from":[$ID]`,
		`"expires_at":$TIME,"data_period":{"start":$TIME,"end":$TIME}`,
		`"anchors":[{"scheme":"kedge.file","content_hash":$HASH,"uri":"urn:a:b"}],"key_attestation":{"ctx_id":$ID,"content_hash":$HASH}`,
		`"data_refs":[{"type":"raw_data","description":"D","size_bytes":1,"format":"f","schema_version":"1","content_hash":$HASH,"location":"s3://b/k"}]`,
		`"data_refs":[{"type":"raw_data","location":{"scheme":"a.b"}}]`,
		`"data_refs":[{"type":"raw_data","embedded":{"encoding":"utf8","content":"c","content_hash":$HASH}}]`,
	} {
		seeds = append(seeds, `{`+assigned+seedRequired+`,`+more+`}`)
	}
	return seeds
}

// Receipts have a verdict of their own, so their shapes are joined to their holders' here.
var schemaPairs = []struct {
	schema string
	shape  shape
	seeds  []string
}{
	{"publish-request", requestSchema, recordSeeds("")},
	{"context-body", bodySchema, recordSeeds(seedAssigned + `,"lineage_id":$LINEAGE,`)},
	{"publish-response", allOf(acceptanceShape, open(members{"registry_receipt?": receiptShape})), []string{
		`{"ctx_id":$ID,"lineage_id":$LINEAGE,"version":1,"created_at":$TIME,"status":"active","registry_receipt":` + seedReceipt + `}`,
	}},
	{"registry-state", allOf(stateShape, open(members{"event_receipts?": list(eventReceiptShape, 1, unbounded)})), []string{
		`{"status":"active","lifecycle_events":[` + seedEvent + `],"event_receipts":[` + seedAccepted + `]}`,
	}},
	{"lineage-head-receipt", headReceiptShape, []string{`{"receipt_version":"acdp-lhr/1","registry_did":$DID,"lineage_id":$LINEAGE,
		"head_ctx_id":$ID,"head_version":1,"head_status":"active","as_of":$TIME,"signature":$SIGNATURE}`}},
	{"log-inclusion", inclusionShape, []string{
		`{"log_id":$LOG,"leaf_index":0,"tree_size":1,"inclusion_path":[$HASH],"log_checkpoint":` + seedCheckpoint + `}`,
	}},
	{"search-response", pageShape, []string{`{"next_cursor":"c","total_estimate":1,"matches":[{"ctx_id":$ID,"lineage_id":$LINEAGE,"agent_id":$DID,
		"title":"T","summary":"S","type":"alert","domain":"D","created_at":$TIME,"status":"active","visibility":"public"}]}`}},
	{"error", errorShape, []string{`{"error":{"code":"not_found","message":"m","details":{"reason":"r"}}}`}},
	{"capabilities", capabilitiesShape, []string{`{"acdp_version":"0.2.0","registry_did":$DID,"supported_signature_algorithms":["ed25519","ecdsa-p256"],
		"supported_did_methods":["did:web","did:key"],"profiles":["acdp-registry-core","acdp-x"],"read_authentication_methods":["mtls"],
		"anonymous_public_reads":true,"supports_idempotency_key":true,"limits":{"max_payload_bytes":1024,"max_embedded_bytes":65536,
		"idempotency_key_ttl_seconds":86400,"max_publish_per_minute":1,"max_reads_per_minute":1,"max_anonymous_reads_per_minute":1}}`}},
}

// unreadMembers are those that no verdict of Kedge's depends on.
var unreadMembers = regexp.MustCompile(`^\.(leaf|keyless|limits\.(\w*change\w*|max_subscriptions_per_requester))\b`)

// isIntended reports whether a disagreement over a value is a documented one.
func isIntended(member string, value any, found *violation) bool {
	text, _ := value.(string)
	if found == nil {
		return member == ".error.code" && isWord(text)
	}
	_, noSuchTime := time.Parse(time.RFC3339, text)
	return strings.Contains(found.rule, "exactly three decimals") && noSuchTime != nil ||
		strings.Contains(found.rule, "from ACDP 0.3.0 on") ||
		// The schema library takes characters that RFC 3986 does not.
		strings.Contains(found.rule, "absolute URI") && strings.ContainsFunc(text, func(c rune) bool { return c <= ' ' || c > '~' })
}

func TestTheValidatorAgreesWithTheOfficialSchemas(t *testing.T) {
	official := schemas.Load(t)
	for _, pair := range schemaPairs {
		t.Run(pair.schema, func(t *testing.T) {
			t.Parallel()
			c := comparison{t, official[pair.schema], pair.shape, rand.New(rand.NewPCG(1, 2)), map[string]map[bool]int{}, map[string]bool{}}
			for _, seed := range pair.seeds {
				var document any
				if err := json.Unmarshal([]byte(seedParts.Replace(seed)), &document); err != nil || !c.compare(document, "", nil) {
					t.Fatal("the seed is not valid", err)
				}
				c.mutateEachMember(document)
				c.wander(document)
			}
			c.wantBothVerdicts(c.schema, "")
		})
	}
}

type comparison struct {
	*testing.T
	schema   *jsonschema.Schema
	shape    shape
	random   *rand.Rand
	verdicts map[string]map[bool]int // by the member that was changed
	mutated  map[string]bool         // members and values that an earlier seed had too
}

// compare reports whether both accept a document in which a member has a new value.
func (c comparison) compare(document any, member string, value any) bool {
	parsed, err := canon.From(document)
	if err != nil {
		c.Fatal(err)
	}
	found, refusal := c.shape(parsed), c.schema.Validate(document)
	if (found == nil) != (refusal == nil) {
		if !isIntended(member, value, found) {
			c.Errorf("%s = %.100q: the validator says %v, and the schema %.300v", member, fmt.Sprint(value), found, refusal)
		}
		return false
	}
	if c.verdicts[member] == nil {
		c.verdicts[member] = map[bool]int{}
	}
	c.verdicts[member][found == nil]++
	return found == nil
}

func (c comparison) mutateEachMember(document any) {
	for _, site := range sitesIn(document) {
		seen := fmt.Sprint(site.member, site.value)
		if c.mutated[seen] {
			continue
		}
		c.mutated[seen] = true
		for _, value := range c.mutations(site) {
			c.try(site, value)
		}
		for _, limit := range lengthLimits {
			if c.try(site, grown(site.value, limit)); !c.try(site, grown(site.value, limit+1)) && limit >= 100 {
				break
			}
		}
	}
}

// try leaves out a value that changes nothing, so that it counts for no verdict.
func (c comparison) try(site mutationSite, value any) bool {
	return !reflect.DeepEqual(value, site.value) && c.compare(site.put(value), site.member, value)
}

// wander piles up valid changes, to reach the rules that join several members.
func (c comparison) wander(seed any) {
	for range 4 {
		document := seed
		for range 50 {
			sites := sitesIn(document)
			site := sites[c.random.IntN(len(sites))]
			values := c.mutations(site)
			value := values[c.random.IntN(len(values))]
			if c.try(site, value) {
				document = site.put(value)
			}
		}
	}
}

// wantBothVerdicts demands that changes of each member in a schema were both
// refused and, unless it is a constant, accepted.
func (c comparison) wantBothVerdicts(schema *jsonschema.Schema, member string) {
	if schema == nil || unreadMembers.MatchString(member) {
		return
	}
	for name, inner := range schema.Properties {
		path := member + "." + name
		verdicts := c.verdicts[path]
		// An object's own valid changes are those of its members.
		accepted := verdicts[true] > 0 || inner.Const != nil || slices.ContainsFunc(slices.Collect(maps.Keys(c.verdicts)), func(other string) bool {
			return strings.HasPrefix(other, path+".") && c.verdicts[other][true] > 0
		})
		if !unreadMembers.MatchString(path) && (!accepted || verdicts[false] == 0) {
			c.Errorf("changes of %s reached only the verdicts %v", path, verdicts)
		}
		c.wantBothVerdicts(inner, path)
	}
	c.wantBothVerdicts(schema.Items2020, member+"[]")
	for _, same := range append(slices.Clone(schema.OneOf), schema.Ref) {
		c.wantBothVerdicts(same, member)
	}
}
