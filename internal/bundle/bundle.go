// Package bundle holds what the gatherer of an evidence bundle and its verifier must
// agree on (RFC-ACDP-0017): its format's constants, and the walk over derived_from.
package bundle

const (
	// Version is a bundle's evidence_version.
	Version = "acdp-evidence/1"
	// MaxBytes is the size of the largest bundle that is read.
	MaxBytes = 256 << 20
)

// A Discovery is how a search for a producer's revocations ended.
type Discovery string

// The outcomes of a search.
const (
	DiscoveryRevoked    Discovery = "revoked"
	DiscoveryNotRevoked Discovery = "not-revoked-complete"
	DiscoveryUnknown    Discovery = "unknown"
)
