// Package issuer signs what a registry says.
package issuer

import (
	"crypto/sha256"
	"fmt"
	"time"

	"github.com/google/uuid"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/did"
	"github.com/kedge-acdp/kedge/internal/protocol"
)

type object = map[string]any

// An Issuer signs what a registry says: receipts and checkpoints. It returns each
// as canonical JSON.
type Issuer struct {
	authority string
	signer    *did.Signer
}

// New returns the issuer of the registry at authority. The signer must
// sign as acdp.RegistryDID(authority).
func New(authority string, signer *did.Signer) (*Issuer, error) {
	if err := acdp.CheckAuthority(authority); err != nil {
		return nil, err
	}
	if signer.DID() != acdp.RegistryDID(authority) {
		return nil, fmt.Errorf("the registry %s cannot sign as %s", authority, signer.DID())
	}
	return &Issuer{authority, signer}, nil
}

// An Acceptance is all that a registry stores for one record.
type Acceptance struct {
	ID        acdp.ID
	Lineage   acdp.LineageID
	Version   int64
	CreatedAt time.Time
	Body      []byte
	Receipt   []byte
	LeafHash  [sha256.Size]byte
}

// Accept names an admitted record and signs its receipt. The lineage is that of
// the record's predecessor, or "" for a first version.
func (i *Issuer) Accept(record *acdp.Record, lineage acdp.LineageID, now time.Time) (*Acceptance, error) {
	id, createdAt := acdp.ID(protocol.IDPrefix+i.authority+"/"+uuid.NewString()), acdp.FormatTime(now)
	if lineage == "" {
		lineage = id.Lineage()
	}
	body, err := canon.Marshal(protocol.Assigned(record.Body(), string(id), string(lineage), i.authority, createdAt))
	if err != nil {
		return nil, err
	}
	statement := object{
		"registry_did":    i.signer.DID(),
		"ctx_id":          string(id),
		"lineage_id":      string(lineage),
		"origin_registry": i.authority,
		"created_at":      createdAt,
		"content_hash":    record.ContentHash(),
		"key_fingerprint": record.Key().Key.Fingerprint(),
	}
	receipt, receiptHash, err := protocol.SignStatement(i.signer, statement)
	if err != nil {
		return nil, err
	}
	leaf, err := protocol.LeafOf(statement, receiptHash)
	if err != nil {
		return nil, err
	}
	return &Acceptance{id, lineage, record.Version(), now.UTC().Truncate(time.Millisecond), body, receipt, protocol.LeafHash(leaf)}, nil
}

// Response returns the answer to the publish request.
func (a *Acceptance) Response() ([]byte, error) {
	return canon.Marshal(object{
		"ctx_id":           string(a.ID),
		"lineage_id":       string(a.Lineage),
		"version":          a.Version,
		"created_at":       acdp.FormatTime(a.CreatedAt),
		"status":           string(acdp.Active),
		"registry_receipt": canon.Raw(a.Receipt),
	})
}

// HeadReceipt states which version heads a lineage now (RFC-ACDP-0011).
func (i *Issuer) HeadReceipt(lineage acdp.LineageID, head acdp.ID, version int64, status acdp.Status, now time.Time) ([]byte, error) {
	return i.sign(object{
		"receipt_version": protocol.HeadReceiptKind,
		"registry_did":    i.signer.DID(),
		"lineage_id":      string(lineage),
		"head_ctx_id":     string(head),
		"head_version":    version,
		"head_status":     string(status),
		"as_of":           acdp.FormatTime(now),
	})
}

// EventReceipt states when a record got its event number index (RFC-ACDP-0017
// §10). The time must not be before the record's, or the previous event's.
func (i *Issuer) EventReceipt(event *acdp.EventRequest, index int, acceptedAt time.Time) ([]byte, error) {
	return i.sign(object{
		"receipt_type": protocol.EventReceiptKind,
		"registry_did": i.signer.DID(),
		"ctx_id":       string(event.Record()),
		"event_id":     event.ID(),
		"event_hash":   acdp.FormatHash(sha256.Sum256(event.JSON())),
		"index":        index,
		"accepted_at":  acdp.FormatTime(acceptedAt),
	})
}

// LogID returns the log_id of the log with the given name: 1 to 32 lower-case
// letters, digits and hyphens.
func (i *Issuer) LogID(name string) string { return LogID(i.authority, name) }

// Checkpoint commits the registry to the first size leaves of a log.
func (i *Issuer) Checkpoint(logID string, size int64, root [sha256.Size]byte, now time.Time) ([]byte, error) {
	return i.sign(object{
		"checkpoint_version": protocol.CheckpointKind,
		"log_id":             logID,
		"tree_size":          size,
		"root_hash":          acdp.FormatHash(root),
		"timestamp":          acdp.FormatTime(now),
	})
}

func (i *Issuer) sign(statement object) ([]byte, error) {
	signed, _, err := protocol.SignStatement(i.signer, statement)
	return signed, err
}
