// Package keylesstest makes the evidence on a keyless record, with twists that no honest
// registry would give it. Its own tests follow the kl scenarios of RFC-ACDP-0021.
package keylesstest

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/did"
	"github.com/kedge-acdp/kedge/internal/bundle"
	"github.com/kedge-acdp/kedge/internal/issuer"
	"github.com/kedge-acdp/kedge/internal/protocol"
)

// The parties.
const (
	Controller     = "did:web:ci.test"
	Authority      = "registry.test"
	Attester       = "did:web:" + Authority
	otherAuthority = "other.test"
)

// Start is when the key is attested, for ten minutes. The record is five minutes younger.
var Start = time.Date(2026, 3, 1, 9, 0, 0, 0, time.UTC)

// A Twist is one way in which a Case differs from the sound one.
type Twist int

// The twists.
const (
	Sound Twist = iota
	Unlisted
	ControllerMissing
	NotAccepted

	AttestationMissing
	AttestationUndated
	AttestationOtherHash
	AttestationByStranger
	AttestationTooLong
	AttestationOfOtherDID
	AttesterKeyRetired
	AttesterKeyDropped
	AttesterMissing
	Withdrawn
	Restored

	NamesNoAttestation
	OrdinaryKey
	BadSignature
	NoReceipt
	OtherRegistry
	ReceiptOfOtherKey
	ReceiptForged
	AtStart
	AtEnd
	BeforeStart

	RevokedLater
	RevokedThen
	RevokedByRegistry
	RevokedByOrgWide
	RevokedByNarrow
	RevokedByUnaccepted
	RevokedByUnavailable
	RevokedByWithdrawn

	Twists // how many there are
)

// A Case is a keyless record with all the evidence on it.
type Case struct {
	Record       *acdp.Unverified
	Envelopes    map[acdp.ID]*acdp.Unverified
	Documents    did.Documents
	KeyAttesters []string

	twists                  []Twist
	owner, attester, others *did.Signer
	grant                   did.Grant
}

type object = map[string]any

// New returns the case with these twists.
func New(twists ...Twist) *Case {
	c := &Case{
		Envelopes: map[acdp.ID]*acdp.Unverified{}, Documents: did.Documents{}, KeyAttesters: []string{Attester}, twists: twists,
		grant: did.Grant{Workload: did.Workload{Issuer: "https://tokens.test", Subject: "repo:acme/app:ref:main"}},
	}
	c.owner, c.attester, c.others = c.identity(Controller), c.identity(Attester), c.identity(acdp.RegistryDID(otherAuthority))
	key := newSigner()
	c.Record = c.publish(c.sign(key, c.attest(key)), key.PublicKey())
	c.revoke(key.PublicKey().Fingerprint())
	c.changeDocuments()
	return c
}

func (c *Case) has(twist Twist) bool { return slices.Contains(c.twists, twist) }

func pick[T any](c *Case, usual T, twisted map[Twist]T) T {
	for _, twist := range c.twists {
		if value, ok := twisted[twist]; ok {
			return value
		}
	}
	return usual
}

func (c *Case) identity(id string) *did.Signer {
	signer := must(newSigner().As(id, ""))
	c.Documents[id] = must(did.NewDocument(id, signer.Method()))
	return signer
}

func (c *Case) terms(key *did.Signer) acdp.KeyTerms {
	return acdp.KeyTerms{
		Grant: c.grant, Controller: Controller, Key: key.PublicKey(),
		NotBefore: Start, NotAfter: Start.Add(10 * time.Minute), TokenHash: acdp.KeyRequest{Token: "spent"}.TokenHash(),
	}
}

func (c *Case) attest(key *did.Signer) *acdp.Unverified {
	terms := c.terms(key)
	terms.Controller = pick(c, Controller, map[Twist]string{AttestationOfOtherDID: "did:web:elsewhere.test"})
	terms.NotAfter = pick(c, terms.NotAfter, map[Twist]time.Time{AttestationTooLong: Start.Add(time.Hour + time.Millisecond)})
	author := pick(c, c.attester, map[Twist]*did.Signer{AttestationByStranger: c.others})
	attestation := c.accept(c.attester, must(terms.Draft().Sign(author)).Body(), author.PublicKey(), Start)
	if c.has(Restored) {
		c.addEvents(attestation.ID(), acdp.Retraction, acdp.Republication)
	} else if c.has(Withdrawn) {
		c.addEvents(attestation.ID(), acdp.Retraction)
	}
	if c.has(AttestationUndated) {
		c.change(attestation.ID(), object{"registry_receipt": canon.Value{}})
	}
	if c.has(AttestationMissing) {
		delete(c.Envelopes, attestation.ID())
	}
	return attestation
}

func (c *Case) sign(key *did.Signer, attestation *acdp.Unverified) canon.Value {
	hash := pick(c, attestation.ContentHash(), map[Twist]string{AttestationOtherHash: c.terms(key).TokenHash})
	signer := key.Attested(Controller, string(attestation.ID()), hash)
	body := must(acdp.Draft{Title: "Built", Visibility: acdp.Public}.Sign(signer)).Body()
	if c.has(NamesNoAttestation) {
		body = with(body, object{"key_attestation": canon.Value{}})
	}
	hash, signer = must(acdp.ContentHash(body)), pick(c, signer, map[Twist]*did.Signer{OrdinaryKey: c.owner})
	return with(body, object{"content_hash": hash, "signature": must(protocol.SignHash(signer, pick(c, hash, map[Twist]string{BadSignature: "other"})))})
}

func (c *Case) publish(body canon.Value, key did.PublicKey) *acdp.Unverified {
	record := c.accept(
		pick(c, c.attester, map[Twist]*did.Signer{OtherRegistry: c.others, ReceiptForged: must(newSigner().As(Attester, c.attester.KeyID()))}), body,
		pick(c, key, map[Twist]did.PublicKey{ReceiptOfOtherKey: newSigner().PublicKey(), OrdinaryKey: c.owner.PublicKey()}),
		Start.Add(pick(c, 5*time.Minute, map[Twist]time.Duration{AtStart: 0, AtEnd: 10 * time.Minute, BeforeStart: -time.Millisecond})))
	if c.has(NoReceipt) {
		c.change(record.ID(), object{"registry_receipt": canon.Value{}})
	}
	return c.Envelopes[record.ID()]
}

func (c *Case) revoke(fingerprint string) {
	for _, twist := range c.twists {
		signer, registry, since, controller := c.owner, c.attester, 5*time.Minute, ""
		switch twist {
		case RevokedThen:
		case RevokedLater:
			since += time.Millisecond
		case RevokedByRegistry:
			signer, controller = c.attester, Controller
		case RevokedByUnaccepted:
			signer, registry = c.revoker(twist, c.others), c.others
		case RevokedByOrgWide, RevokedByNarrow, RevokedByUnavailable, RevokedByWithdrawn:
			signer = c.revoker(twist, c.attester)
		default:
			continue
		}
		request := must(acdp.RevocationDraft(fingerprint, Start.Add(since), controller, "").Sign(signer))
		c.accept(registry, request.Body(), signer.PublicKey(), Start.Add(6*time.Minute))
	}
}

func (c *Case) revoker(twist Twist, registry *did.Signer) *did.Signer {
	key := newSigner()
	terms := c.terms(key)
	terms.OrgWide = twist != RevokedByNarrow
	attestation := c.accept(registry, must(terms.Draft().Sign(registry)).Body(), registry.PublicKey(), Start)
	if twist == RevokedByWithdrawn {
		c.addEvents(attestation.ID(), acdp.Retraction)
	}
	if twist == RevokedByUnavailable {
		delete(c.Envelopes, attestation.ID())
	}
	return key.Attested(Controller, string(attestation.ID()), attestation.ContentHash())
}

func (c *Case) changeDocuments() {
	if !c.has(Unlisted) {
		c.Documents[Controller] = must(c.Documents[Controller].Allow(c.grant))
	}
	if c.has(AttesterKeyRetired) || c.has(AttesterKeyDropped) {
		c.Documents[Attester] = must(c.Documents[Attester].Rotate(did.Method{Key: newSigner().PublicKey(), Current: true}))
	}
	if c.has(AttesterKeyDropped) {
		c.Documents[Attester] = must(c.Documents[Attester].Drop(c.attester.PublicKey().Fingerprint()))
	}
	delete(c.Documents, pick(c, "", map[Twist]string{ControllerMissing: Controller, AttesterMissing: Attester}))
	if c.has(NotAccepted) {
		c.KeyAttesters = []string{"did:web:third.test"}
	}
}

// accept files a body as a registry would, but without any check.
func (c *Case) accept(registry *did.Signer, request canon.Value, key did.PublicKey, at time.Time) *acdp.Unverified {
	authority := must(did.WebURL(registry.DID())).Host
	id := acdp.ID(protocol.IDPrefix + authority + "/" + uuid.NewString())
	body := must(canon.From(protocol.Assigned(request, string(id), string(id.Lineage()), authority, acdp.FormatTime(at))))
	statement := object{"registry_did": registry.DID(), "key_fingerprint": key.Fingerprint()}
	for _, name := range protocol.ReceiptBindings {
		statement[name] = body.Get(name)
	}
	receipt, _, err := protocol.SignStatement(registry, statement)
	envelope := object{"body": body, "registry_receipt": canon.Raw(must(receipt, err)), "registry_state": object{"status": "active"}}
	c.Envelopes[id] = must(acdp.Parse(must(canon.Marshal(envelope))))
	return c.Envelopes[id]
}

// addEvents has the attester act on a record of its own, from minute seven on. The stated
// status stays active, so only the events tell.
func (c *Case) addEvents(id acdp.ID, kinds ...acdp.EventType) {
	var events, receipts []canon.Raw
	for i, kind := range kinds {
		at := Start.Add(time.Duration(7+i) * time.Minute)
		event := must(acdp.SignEvent(c.attester, id, kind, "", at))
		admitted := must((&acdp.Verifier{Resolver: c.Documents}).AdmitEvent(context.Background(), event, kind, id, Attester))
		events, receipts = append(events, canon.Raw(admitted.JSON())), append(receipts, canon.Raw(must(must(issuer.New(Authority, c.attester)).EventReceipt(admitted, i, at))))
	}
	c.change(id, object{"registry_state": object{"status": "active", "lifecycle_events": events, "event_receipts": receipts}})
}

func (c *Case) change(id acdp.ID, members object) {
	c.Envelopes[id] = must(acdp.Parse(with(must(canon.Parse(c.Envelopes[id].JSON())), members).Raw()))
}

// Evidence returns the case as a bundle. Its documents are an hour older than Start.
func (c *Case) Evidence() []byte {
	contexts, documents, before := object{}, object{}, acdp.FormatTime(Start.Add(-time.Hour))
	for _, id := range slices.Sorted(maps.Keys(c.Envelopes)) {
		envelope := must(canon.Parse(c.Envelopes[id].JSON()))
		state := envelope.Get("registry_state")
		contexts[string(id)] = with(envelope, object{
			"registry_state": canon.Value{}, "lifecycle_events": state.Get("lifecycle_events"), "event_receipts": state.Get("event_receipts"),
		})
	}
	for id, document := range c.Documents {
		documents[id] = []object{{"document": canon.Raw(document.JSON()), "observed_at": before}}
	}
	return must(canon.Marshal(object{
		"evidence_version": bundle.Version, "contexts": contexts, "did_documents": documents,
		"revocation_discovery": object{Controller: []object{{"vantage": Authority, "outcome": bundle.DiscoveryNotRevoked, "completed_at": before}}},
	}))
}

func with(base canon.Value, members object) canon.Value {
	return must(canon.From(canon.Extended{Base: base, With: members}))
}

func newSigner() *did.Signer { return must(did.NewSigner(must(did.GenerateKey(did.Ed25519)))) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
