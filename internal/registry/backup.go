package registry

import (
	"context"
	"io"
	"time"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/internal/registry/backup"
	"github.com/kedge-acdp/kedge/internal/registry/store"
)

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
	if err != nil {
		return backup.Header{}, err
	}
	header := backup.Header{
		Authority: snapshot.Identity.Authority, LogInstance: snapshot.Identity.LogInstance,
		Size: snapshot.Head.TreeSize, Root: acdp.FormatHash(root), CurrentKey: snapshot.Head.CurrentKey,
		Final: options.Final, Time: time.Now().UTC().Truncate(time.Second),
	}
	for _, key := range snapshot.Keys {
		header.Keys = append(header.Keys, key.PublicKey)
	}
	file, err := backup.NewWriter(to, header)
	if err != nil {
		return header, err
	}
	if err := copyEntries(ctx, snapshot, file, header, options.Progress); err != nil {
		return header, err
	}
	return header, file.Finish()
}

func copyEntries(ctx context.Context, snapshot *store.Snapshot, file *backup.Writer, header backup.Header, progress Progress) error {
	type copied struct {
		documents backup.Record
		leafHash  tlog.Hash
	}
	var tree frontier
	for record, err := range inParallel(snapshot.Entries(ctx), func(entry *store.Entry) (copied, error) {
		documents := documentsOf(entry)
		row, err := new(termHasher).derive(documents)
		if err != nil {
			return copied{}, damaged("entry %d: %v", entry.Seq, err)
		}
		if entry.EventCount != len(entry.Events) {
			return copied{}, damaged("entry %d lacks an event", entry.Seq)
		}
		return copied{documents, row.LeafHash}, nil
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
	return nil
}

func (p Progress) report(done, total int64) {
	if p != nil && (done%256 == 0 || done == total) {
		p(done, total)
	}
}
