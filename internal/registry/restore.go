package registry

import (
	"context"
	"errors"
	"fmt"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/internal/registry/backup"
	"github.com/kedge-acdp/kedge/internal/registry/store"
)

const restoreBatchBytes = 4 << 20

// RestoreOptions configure Restore.
type RestoreOptions struct {
	// KeepLogID continues the log of a final backup. Two stores that do so, and
	// then take different records, have forked it.
	KeepLogID bool
	Progress  Progress
}

// Restore loads a backup into an empty store, all or nothing, and returns the id
// of its log. The tree, the index and each record's state are built anew, under a
// new secret.
func Restore(ctx context.Context, db *store.Store, file *backup.Reader, options RestoreOptions) (logID string, err error) {
	header := file.Header
	identity := newIdentity(header.Authority)
	if options.KeepLogID {
		if !header.Final {
			return "", errors.New("only a final backup can keep its log id: readers may have seen a longer log")
		}
		identity.LogInstance = header.LogInstance
	}
	secrets, err := deriveSecrets(identity.Secret)
	if err != nil {
		return "", err
	}
	return logIDOf(identity), db.Fill(ctx, identity, func(tx *store.Tx) error {
		if err := restoreRecords(ctx, tx, file, &secrets.terms, options.Progress); err != nil {
			return err
		}
		return restoreKeys(ctx, tx, header)
	})
}

func restoreKeys(ctx context.Context, tx *store.Tx, header backup.Header) error {
	for _, key := range append(header.Keys, header.CurrentKey) {
		if key == "" {
			continue // no node has started on the source
		}
		if err := tx.UseKey(ctx, key); err != nil {
			return err
		}
	}
	for _, stolen := range header.StolenKeys {
		if err := tx.MarkStolen(ctx, stolen.Key, stolen.Since.UnixMicro(), stolen.Dropped); err != nil {
			return err
		}
	}
	return nil
}

func restoreRecords(ctx context.Context, tx *store.Tx, file *backup.Reader, hasher *termHasher, progress Progress) error {
	var tree frontier
	var batch []*derivedRow
	batchBytes := 0
	for row, err := range inParallel(file.Records(), func(documents backup.Record) (*derivedRow, error) {
		row, err := hasher.derive(documents)
		if err != nil {
			return nil, fmt.Errorf("%w: %w", backup.ErrDamaged, err)
		}
		return row, ctx.Err()
	}) {
		if err != nil {
			return err
		}
		tree.add(row.LeafHash)
		batch, batchBytes = append(batch, row), batchBytes+row.bytes()
		if batchBytes >= restoreBatchBytes || tree.size == file.Header.Size {
			if err := restoreBatch(ctx, tx, batch); err != nil {
				return err
			}
			batch, batchBytes = nil, 0
		}
		progress.report(tree.size, file.Header.Size)
	}
	if acdp.FormatHash(tree.root()) != file.Header.Root {
		return fmt.Errorf("%w: its receipts do not lead to the root of its log", backup.ErrDamaged)
	}
	return nil
}

func (row *derivedRow) bytes() int {
	size := len(row.Body) + len(row.Receipt)
	for _, event := range row.events {
		size += len(event.Event.Event) + len(event.Receipt)
	}
	return size
}

func restoreBatch(ctx context.Context, tx *store.Tx, batch []*derivedRow) error {
	records := make([]*store.NewRecord, len(batch))
	for i, row := range batch {
		records[i] = row.NewRecord
	}
	if err := tx.Append(ctx, records); err != nil {
		return err
	}
	for _, row := range batch {
		for _, event := range row.events {
			if err := tx.AppendEvent(ctx, &row.Row, event.Event, event.retracts); err != nil {
				return err
			}
		}
		if row.Withheld {
			if err := tx.MarkWithheld(ctx, row.Seq); err != nil {
				return err
			}
		}
		if err := restoreSuccession(ctx, tx, row); err != nil {
			return err
		}
	}
	return nil
}

func restoreSuccession(ctx context.Context, tx *store.Tx, row *derivedRow) error {
	if row.body.Supersedes() == "" {
		return nil
	}
	previous, err := tx.ByID(ctx, storeID(row.body.Supersedes()))
	if errors.Is(err, store.ErrNotFound) {
		return nil // a salvage has left it out
	}
	if err != nil {
		return err
	}
	_, err = tx.Supersede(ctx, previous.Seq)
	return err
}

// ResetLog gives a store's log a new id (RFC-ACDP-0012 §7.4), and returns it.
// Running nodes refuse to write and to sign checkpoints until they are restarted.
func ResetLog(ctx context.Context, db *store.Store) (logID string, err error) {
	err = db.Update(ctx, func(tx *store.Tx) error {
		identity, err := tx.Identity(ctx)
		if err != nil {
			return err
		}
		identity.LogInstance = newIdentity(identity.Authority).LogInstance
		logID = logIDOf(identity)
		return tx.SetLogInstance(ctx, identity.LogInstance)
	})
	return logID, err
}
