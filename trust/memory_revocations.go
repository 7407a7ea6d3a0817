package trust

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/did"
)

// A revocationFact has the DID documents that the revocation was verified with, so
// that it stays verified when its signer's keys change. Its form is stored on disk.
type revocationFact struct {
	Envelope  json.RawMessage   `json:"envelope"`
	Documents []json.RawMessage `json:"did_documents"`
	// KeyAttestation is the envelope of what vouches for a keyless revocation's key.
	KeyAttestation json.RawMessage `json:"key_attestation,omitempty"`
}

func keysSubject(producer string) string { return "keys of " + producer }

func (d *Decider) rememberRevocation(ctx context.Context, revocation *acdp.Revocation) {
	record := revocation.Record()
	if known, _ := d.recallRevocations(ctx, record.ID().Authority(), revocation.Controller()); slices.ContainsFunc(known, isSameRevocation(revocation)) {
		return
	}
	fact := revocationFact{Envelope: record.JSON(), Documents: d.documentsBehind(ctx, record)}
	if attestation := record.KeyAttestation(); attestation != nil {
		fact.KeyAttestation = attestation.Record().JSON()
	}
	text, _ := json.Marshal(fact) // of valid JSON
	// A document may have changed in the last moment.
	if _, err := readRevocation(ctx, text); err == nil {
		d.memory.remember(keysSubject(revocation.Controller()), text)
	}
}

// recallRevocations leaves out what a registry has attested, unless it is the
// record's own or one that the caller relies on.
func (d *Decider) recallRevocations(ctx context.Context, authority, producer string) (revocations []*acdp.Revocation, damage error) {
	facts, damage := d.memory.recall(keysSubject(producer))
	for _, text := range facts {
		revocation := d.memory.revocations.Get(string(text))
		if revocation == nil {
			var err error
			if revocation, err = readRevocation(ctx, text); err != nil {
				damage = cmp.Or(damage, undecided("a remembered revocation of a key of %s cannot be read: %w", producer, err))
				continue
			}
			d.memory.revocations.Set(string(text), revocation)
		}
		attester := revocation.Record().ID().Authority()
		if revocation.Class() == acdp.ProducerSigned || attester == cmp.Or(authority, d.config.Default) || slices.Contains(d.config.Registries, attester) {
			revocations = append(revocations, revocation)
		}
	}
	return revocations, damage
}

func readRevocation(ctx context.Context, text []byte) (*acdp.Revocation, error) {
	var fact revocationFact
	if err := json.Unmarshal(text, &fact); err != nil {
		return nil, err
	}
	documents, err := parseDocuments(fact.Documents)
	if err != nil {
		return nil, err
	}
	envelope, err := acdp.Parse(fact.Envelope)
	if err != nil {
		return nil, err
	}
	verifier := acdp.Verifier{
		Resolver: documents, KeyAttesters: []string{acdp.RegistryDID(envelope.ID().Authority())}, // as it was when the fact was made
		KeyAttestations: func(context.Context, acdp.ID) (*acdp.Unverified, error) { return acdp.Parse(fact.KeyAttestation) },
	}
	return verifier.VerifyRevocation(ctx, envelope)
}

// documentsBehind returns the did:web documents of a record's signer and its registry.
func (d *Decider) documentsBehind(ctx context.Context, record *acdp.Record) (texts []json.RawMessage) {
	for _, id := range sortedSet([]string{record.Agent(), acdp.RegistryDID(record.ID().Authority())}) {
		if !did.IsWeb(id) {
			continue
		}
		if document, err := d.resolver.Resolve(ctx, id); err == nil {
			texts = append(texts, document.JSON())
		}
	}
	return texts
}

func parseDocuments(texts []json.RawMessage) (did.Documents, error) {
	documents := did.Documents{}
	for _, text := range texts {
		document, err := did.ParseDocument(text)
		if err != nil {
			return nil, err
		}
		documents[document.ID()] = document
	}
	return documents, nil
}
