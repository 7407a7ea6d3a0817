package did

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/kedge-acdp/kedge/canon"
)

// In keyless signing (RFC-ACDP-0021) a did:web lists workloads instead of their keys, and
// a registry attests a key that such a workload has just made.

const (
	keylessService = "AcdpKeylessSigning"
	spiffePrefix   = "spiffe://"
	maxSPIFFEID    = 2048
	maxOIDCName    = 512
)

// A Workload is a CI job or a service, as its platform's tokens name it. One with a
// SPIFFE ID as its Subject has no Issuer. Workloads compare with ==.
type Workload struct{ Issuer, Subject string }

// ParseWorkload reads ISSUER=SUBJECT, or a SPIFFE ID.
func ParseWorkload(text string) (Workload, error) {
	w := Workload{Subject: text}
	if !strings.HasPrefix(text, spiffePrefix) {
		w.Issuer, w.Subject, _ = strings.Cut(text, "=")
	}
	if !w.isValid() {
		return Workload{}, fmt.Errorf("%q is neither https://ISSUER=SUBJECT nor spiffe://DOMAIN/PATH", text)
	}
	return w, nil
}

// WorkloadOf returns the workload that a token's iss and sub name.
func WorkloadOf(issuer, subject string) Workload {
	if isSPIFFEID(subject) {
		issuer = ""
	}
	return Workload{issuer, subject}
}

// ReadWorkload reads the protocol's object {type, issuer, subject}.
func ReadWorkload(identity canon.Value) (_ Workload, ok bool) {
	w := Workload{identity.Get("issuer").Text(), identity.Get("subject").Text()}
	return w, w.isValid() && identity.Get("type").Text() == w.Members()["type"] && identity.Get("issuer").Exists() == (w.Issuer != "")
}

var (
	isSPIFFEID = regexp.MustCompile(`^spiffe://[a-z0-9._-]+(/[A-Za-z0-9._-]+)*$`).MatchString
	isIssuer   = regexp.MustCompile(`^https://[^\s#?]+$`).MatchString
)

func (w Workload) isValid() bool {
	if w.Issuer == "" {
		return isSPIFFEID(w.Subject) && len(w.Subject) <= maxSPIFFEID
	}
	return isIssuer(w.Issuer) && w.Subject != "" && max(len(w.Issuer), len(w.Subject)) <= maxOIDCName
}

// TrustDomain returns the domain of a SPIFFE workload, and "" for any other.
func (w Workload) TrustDomain() string {
	if w.Issuer != "" {
		return ""
	}
	domain, _, _ := strings.Cut(strings.TrimPrefix(w.Subject, spiffePrefix), "/")
	return domain
}

// Members returns the object that ReadWorkload reads.
func (w Workload) Members() map[string]any {
	if w.Issuer == "" {
		return map[string]any{"type": "spiffe", "subject": w.Subject}
	}
	return map[string]any{"type": "oidc", "issuer": w.Issuer, "subject": w.Subject}
}

// String returns what ParseWorkload reads.
func (w Workload) String() string { return strings.TrimPrefix(w.Issuer+"="+w.Subject, "=") }

// A Grant lets a workload sign as a DID.
type Grant struct {
	Workload
	// OrgWide also lets it supersede any of the DID's records, and revoke the DID's keys.
	OrgWide bool
}

// Grant returns what the document lets a workload do, if it lists it.
func (d *Document) Grant(w Workload) (_ Grant, isListed bool) {
	own, _ := d.services()
	if len(own) != 1 {
		return Grant{}, false
	}
	for _, entry := range own[0].Get("serviceEndpoint").Get("identities").Elements() {
		if grant, ok := readGrant(entry); ok && grant.Workload == w {
			return grant, true
		}
	}
	return Grant{}, false
}

// readGrant passes over an entry with an unknown member, which may be meant to narrow it.
func readGrant(entry canon.Value) (_ Grant, ok bool) {
	w, ok := ReadWorkload(entry)
	known, orgWide := len(w.Members()), entry.Get("org_wide")
	if orgWide.Kind() == canon.Bool {
		known++
	}
	return Grant{w, orgWide.Bool()}, ok && entry.Len() == known
}

func (d *Document) services() (keyless, others []canon.Value) {
	for _, service := range d.root().Get("service").Elements() {
		if service.Get("type").Text() == keylessService {
			keyless = append(keyless, service)
		} else {
			others = append(others, service)
		}
	}
	return keyless, others
}

// Allow returns the document with a grant, in place of any earlier one for its workload.
func (d *Document) Allow(grant Grant) (*Document, error) {
	if !IsWeb(d.id) || !grant.isValid() {
		return nil, errors.New("only a did:web can list workloads, each with an issuer's URL and a subject, or with a SPIFFE ID")
	}
	entry := grant.Members()
	if grant.OrgWide {
		entry["org_wide"] = true
	}
	return d.replaceGrant(grant.Workload, entry)
}

// Disallow returns the document without a workload. What that has signed still verifies.
func (d *Document) Disallow(w Workload) (*Document, error) {
	if _, isListed := d.Grant(w); !isListed {
		return nil, fmt.Errorf("the DID document does not list %v", w)
	}
	return d.replaceGrant(w)
}

func (d *Document) replaceGrant(w Workload, added ...any) (*Document, error) {
	own, services := d.services()
	if len(own) > 1 {
		return nil, errors.New("the DID document has more than one " + keylessService + " service, so none counts: remove all but one")
	}
	entries := []any{}
	for _, service := range own {
		for _, entry := range service.Get("serviceEndpoint").Get("identities").Elements() {
			if listed, ok := ReadWorkload(entry); !ok || listed != w {
				entries = append(entries, entry)
			}
		}
	}
	service, err := canon.From(map[string]any{
		"id": d.id + "#acdp-keyless", "type": keylessService, "serviceEndpoint": map[string]any{"identities": slices.Concat(entries, added)},
	})
	if err != nil {
		return nil, err
	}
	members := d.members()
	members["service"] = append(services, service)
	return writeDocument(members)
}

// IsKeyless reports whether a key id names an attested key, which no document lists.
func IsKeyless(keyID string) bool {
	_, fragment, _ := strings.Cut(keyID, "#")
	return strings.HasPrefix(fragment, keylessPrefix)
}

// KeylessID returns the key's id where a registry has attested it for a DID.
func (k PublicKey) KeylessID(did string) string {
	return did + "#" + keylessPrefix + strings.TrimPrefix(k.Fingerprint(), "sha256:")
}

// Attested returns a signer of the same key under a did:web, on the strength of the key
// attestation with this ctx_id and content hash. It can sign only records.
func (s *Signer) Attested(did, ctxID, contentHash string) *Signer {
	return &Signer{private: s.private, public: s.public, did: did, keyID: s.public.KeylessID(did), attestation: [2]string{ctxID, contentHash}}
}

// KeyAttestation returns what Attested was given, and empty texts for any other signer.
func (s *Signer) KeyAttestation() (ctxID, contentHash string) {
	return s.attestation[0], s.attestation[1]
}
