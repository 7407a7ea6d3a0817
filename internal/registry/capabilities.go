package registry

import (
	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/did"
	"github.com/kedge-acdp/kedge/internal/format/bulk"
	"github.com/kedge-acdp/kedge/internal/registry/feed"
)

// Capabilities returns the document for /.well-known/acdp.json.
func (r *Registry) Capabilities() []byte { return r.policy.Load().capabilities }

func (r *Registry) describe(hasStaticTokens bool) ([]byte, error) {
	limits := object{
		"max_payload_bytes":           acdp.MaxRequestBytes,
		"max_embedded_bytes":          acdp.MaxEmbeddedBytes,
		"idempotency_key_ttl_seconds": idempotencyLifetime.Seconds(),

		"change_retention_seconds":        feed.Retention.Seconds(),
		"max_change_filters":              feed.MaxFilterValues,
		"max_changes_page":                feed.MaxPage,
		"max_change_bucket_length":        acdp.MaxBucketLength,
		"max_subscriptions_per_requester": feed.MaxSubscriptions,
	}
	if r.publishRate > 0 {
		limits["max_publish_per_minute"] = r.publishRate
	}
	methods := []string{"bearer_jwt"}
	if hasStaticTokens {
		methods = append(methods, "bearer_static")
	}
	members := object{
		"acdp_version":                   acdp.Version,
		"registry_did":                   r.DID(),
		"supported_signature_algorithms": []did.Algorithm{did.Ed25519, did.P256},
		"supported_did_methods":          []string{"did:web", "did:key"},
		"read_authentication_methods":    methods,
		"anonymous_public_reads":         !r.requireLogin,
		"supports_idempotency_key":       true,
		"kedge_anchor_lookup":            true,
		bulk.Capability:                  true,
		bulk.DerivedCapability:           true,
		"kedge_copy_lookup":              true,
		"kedge_key_lookup":               true,
		"kedge_prefix_search":            true,
		"kedge_withhold":                 true,
		"limits":                         limits,
		"profiles": []string{
			acdp.ProfileCore, acdp.ProfileDiscovery, acdp.ProfileReceipts,
			acdp.ProfileHeadReceipts, acdp.ProfileLog, acdp.ProfileLifecycle, acdp.ProfileChanges, acdp.ProfileEvents,
		},
	}
	if r.AttestsKeys() {
		members["keyless"], members["profiles"] = r.issuers.Capability(), append(members["profiles"].([]string), acdp.ProfileKeyless)
	}
	document, err := canon.Marshal(members)
	if err != nil {
		return nil, err
	}
	_, err = acdp.ParseCapabilities(document, r.authority)
	return document, err
}
