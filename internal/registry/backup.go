package registry

import (
	"context"
	"errors"
	"io"
	"iter"
	"time"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/internal/registry/backup"
	"github.com/kedge-acdp/kedge/internal/registry/store"
)

// ErrDamaged marks a fault in the store.
var ErrDamaged = errors.New("the store is damaged")

// Progress hears how many records of a total are done.
type Progress func(done, total int64)

// BackupOptions configure Backup.
type BackupOptions struct {
	// Final first seals the store against writes, for good.
	Final    bool
	Progress Progress
}

// Backup writes the store as it is at one moment, while nodes go on using it.
// It fails rather than write a file that Restore would refuse.
func Backup(ctx context.Context, db *store.Store, to io.Writer, options BackupOptions) (backup.Header, error) {
	if options.Final {
		if err := db.Update(ctx, func(tx *store.Tx) error { return tx.SetSealed(ctx, true) }); err != nil {
			return backup.Header{}, err
		}
	}
	snapshot, err := db.Snapshot(ctx)
	if err != nil {
		return backup.Header{}, err
	}
	defer snapshot.Close()
	root, err := tlog.TreeHash(snapshot.Head.TreeSize, db.Tree(ctx))
	if store.IsCorrupt(err) {
		err = damaged("the root of its log cannot be read")
	}
	if err != nil {
		return backup.Header{}, err
	}
	header := headerOf(snapshot, snapshot.Head.TreeSize, root)
	header.Final = options.Final
	return header, writeBackup(to, header, withWholeRows(snapshot.Entries(ctx)), options.Progress)
}

// withWholeRows fails at an entry whose row is lost, and with it its idempotency
// key and its count of events. Only a salvage does without those.
func withWholeRows(entries iter.Seq2[*store.Entry, error]) iter.Seq2[*store.Entry, error] {
	return func(yield func(*store.Entry, error) bool) {
		for entry, err := range entries {
			if err == nil && entry.Unreadable.Row {
				err = damaged("entry %d: %s", entry.Seq, describeUnreadable(entry.Unreadable))
			}
			if !yield(entry, err) {
				return
			}
		}
	}
}

func headerOf(snapshot *store.Snapshot, size int64, root tlog.Hash) backup.Header {
	header := backup.Header{
		Authority: snapshot.Identity.Authority, LogInstance: snapshot.Identity.LogInstance,
		Size: size, Root: acdp.FormatHash(root), CurrentKey: snapshot.Head.CurrentKey, Time: time.Now().UTC().Truncate(time.Second),
	}
	for _, key := range snapshot.Keys {
		header.Keys = append(header.Keys, key.PublicKey)
		if isStolen(key) {
			header.StolenKeys = append(header.StolenKeys, backup.StolenKey{Key: key.PublicKey, Since: time.UnixMicro(key.StolenSince.Int64).UTC(), Dropped: key.Dropped})
		}
	}
	return header
}

// writeBackup fails unless the entries are the log that the header describes.
func writeBackup(to io.Writer, header backup.Header, entries iter.Seq2[*store.Entry, error], progress Progress) error {
	file, err := backup.NewWriter(to, header)
	if err != nil {
		return err
	}
	type copied struct {
		documents backup.Record
		leafHash  tlog.Hash
	}
	var tree frontier
	for record, err := range inParallel(entries, func(entry *store.Entry) (copied, error) {
		leafHash, err := leafOfWhole(entry)
		if err != nil {
			return copied{}, damaged("%s: %v", nameOfRow(entry, header.Authority), err)
		}
		return copied{documentsOf(entry), leafHash}, nil
	}) {
		if err == nil {
			err = file.Write(record.documents)
		}
		if err != nil {
			return err
		}
		tree.add(record.leafHash)
		progress.report(tree.size, header.Size)
	}
	if acdp.FormatHash(tree.root()) != header.Root {
		return damaged("its receipts do not lead to the root of its log")
	}
	return file.Finish()
}

// leafOfWhole returns the leaf of an entry that has all of its documents.
func leafOfWhole(entry *store.Entry) (tlog.Hash, error) {
	if entry.Unreadable.Documents || entry.Unreadable.Events {
		return tlog.Hash{}, errors.New(describeUnreadable(entry.Unreadable))
	}
	if entry.EventCount != len(entry.Events) {
		return tlog.Hash{}, errors.New("it lacks an event")
	}
	row, err := new(termHasher).derive(documentsOf(entry))
	if err != nil {
		return tlog.Hash{}, err
	}
	return row.LeafHash, nil
}

func (p Progress) report(done, total int64) {
	if p != nil && (done%256 == 0 || done == total) {
		p(done, total)
	}
}
