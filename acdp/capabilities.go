package acdp

import (
	"errors"
	"slices"

	"github.com/kedge-acdp/kedge/canon"
)

// The profiles that a registry can advertise.
const (
	ProfileChanges      = "acdp-registry-changes"
	ProfileCore         = "acdp-registry-core"
	ProfileDiscovery    = "acdp-registry-discovery"
	ProfileEvents       = "acdp-registry-events"
	ProfileHeadReceipts = "acdp-registry-head-receipts"
	ProfileLifecycle    = "acdp-registry-lifecycle"
	ProfileLog          = "acdp-registry-transparency-log"
	ProfileReceipts     = "acdp-registry-receipts"
)

// MediaType is the content type of ACDP's requests and answers.
const MediaType = "application/acdp+json"

// Capabilities is what a registry advertises at /.well-known/acdp.json. A nil
// *Capabilities advertises nothing.
type Capabilities struct{ json canon.Value }

// ErrOtherRegistry marks a registry that is reached under a name not its own.
var ErrOtherRegistry = errors.New("a registry must be reached under its own name")

// ParseCapabilities checks the capabilities of the registry at authority
// (RFC-ACDP-0007 §3.5).
func ParseCapabilities(text []byte, authority string) (*Capabilities, error) {
	document, err := parseAs(capabilitiesShape, text)
	if err != nil {
		return nil, recode(SchemaViolation, "the registry's capabilities", err)
	}
	if claimed := document.Get("registry_did").Text(); claimed != RegistryDID(authority) {
		return nil, &Error{
			Code: CrossRegistryResolutionFailed, Message: "the registry at " + authority + " says that it is " + claimed, Cause: ErrOtherRegistry,
		}
	}
	return &Capabilities{document}, nil
}

// Has reports whether the registry advertises a profile.
func (c *Capabilities) Has(profile string) bool {
	return slices.Contains(textsOf[string](c.Get("profiles")), profile)
}

// Implements reports whether the registry's acdp_version is version or later.
func (c *Capabilities) Implements(version string) bool {
	return c != nil && declares(c.json, version)
}

// JSON returns the document in canonical form.
func (c *Capabilities) JSON() []byte { return slices.Clone(c.json.Raw()) }

// Get returns any member of the document.
func (c *Capabilities) Get(name string) canon.Value {
	if c == nil {
		return canon.Value{}
	}
	return c.json.Get(name)
}

// CheckRequest refuses a request that the registry says it cannot take. One
// older than ACDP 0.5.0 must not be sent anchors (RFC-ACDP-0016 §10).
func (c *Capabilities) CheckRequest(request *Request) error {
	if request.body.Get("anchors").Exists() && !c.Implements("0.5.0") {
		return Errorf(SchemaViolation, "anchors need ACDP 0.5.0, and the registry implements %s", c.Get("acdp_version").Text())
	}
	if limit := intOf(c.Get("limits").Get("max_payload_bytes")); int64(len(request.body.Raw())) > limit {
		return Errorf(PayloadTooLarge, "the registry takes requests of at most %d bytes", limit)
	}
	return nil
}
