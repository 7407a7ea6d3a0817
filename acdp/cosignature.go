package acdp

import (
	"context"
	"time"

	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/did"
	"github.com/kedge-acdp/kedge/internal/protocol"
)

const cosignatureKind = "acdp-cosig/1"

var cosignatureShape = closed(members{
	"cosignature_version": oneOf(cosignatureKind),
	"witness_id":          matching(`^did:(web:[a-zA-Z0-9.%:-]+|key:z[1-9A-HJ-NP-Za-km-z]+)$`, "must be a did:web or a did:key"),
	"witnessed_checkpoint": closed(members{
		"log_id":    logIDText,
		"tree_size": atLeast(0),
		"root_hash": hashText,
		"timestamp": exactTimeText,
	}),
	"witnessed_at": exactTimeText,
	"signature":    signatureShape,
})

// Cosign returns a witness's statement that it saw a checkpoint (RFC-ACDP-0015 §4).
// The witness must first have proved that it extends all that it cosigned before.
func Cosign(witness *did.Signer, checkpoint *Checkpoint, now time.Time) ([]byte, error) {
	signed, _, err := protocol.SignStatement(witness, object{
		"cosignature_version":  cosignatureKind,
		"witness_id":           witness.DID(),
		"witnessed_checkpoint": checkpoint.json.Filter(func(name string) bool { return name != "signature" && name != "checkpoint_version" }),
		"witnessed_at":         FormatTime(now),
	})
	if err != nil {
		return nil, err
	}
	_, err = parseAs(cosignatureShape, signed)
	return signed, err
}

// A Cosignature is a witness's verified statement that it saw a log at one size.
// It counts only for a verified Checkpoint, and only if the witness is trusted.
type Cosignature struct{ json canon.Value }

// Witness returns the DID of the witness.
func (c *Cosignature) Witness() string { return c.json.Get("witness_id").Text() }

// Tree returns what the witness saw.
func (c *Cosignature) Tree() Tree { return (&Checkpoint{c.json.Get("witnessed_checkpoint")}).Tree() }

// Time returns when the witness says that it saw it.
func (c *Cosignature) Time() time.Time { return timeOf(c.json.Get("witnessed_at").Text()) }

// VerifyCosignature checks a cosignature of the given witness (RFC-ACDP-0015 §8).
func (v *Verifier) VerifyCosignature(ctx context.Context, text []byte, witness string) (*Cosignature, error) {
	wellFormed, err := parseAs(cosignatureShape, text)
	if err != nil {
		return nil, recode(InvalidWitnessCosignature, "the cosignature", err)
	}
	cosignature := &Cosignature{wellFormed}
	if cosignature.Witness() != witness {
		return nil, Errorf(InvalidWitnessCosignature, "the cosignature is another witness's")
	}
	if _, err := v.verifyStatement(ctx, wellFormed, witness); err != nil {
		return nil, recode(InvalidWitnessCosignature, "the cosignature", err)
	}
	if err := v.checkDate(InvalidWitnessCosignature, "the cosignature", cosignature.Time()); err != nil {
		return nil, err
	}
	return cosignature, nil
}
