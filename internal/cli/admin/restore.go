package admin

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/spf13/cobra"

	"github.com/kedge-acdp/kedge/internal/cli/console"
	"github.com/kedge-acdp/kedge/internal/cli/exit"
	"github.com/kedge-acdp/kedge/internal/newfile"
	"github.com/kedge-acdp/kedge/internal/registry"
	"github.com/kedge-acdp/kedge/internal/registry/backup"
	"github.com/kedge-acdp/kedge/internal/registry/store"
	"github.com/kedge-acdp/kedge/internal/terminal"
)

// restoredSuffix names the file that marks a final backup as used.
const restoredSuffix = ".restored"

type restoreFlags struct {
	store               storeFlags
	keepLogID, newLogID bool
}

// RestoreCommand returns kedge restore.
func RestoreCommand(stdio *console.Console) *cobra.Command {
	var flags restoreFlags
	cmd := &cobra.Command{
		Use:   "restore FILE",
		Short: "Load a backup into an empty database",
		Long: `Load a backup into an empty database of either kind, all or nothing, and print the
id of its log. - is standard input.

Readers may have seen a longer log than a backup holds, so the log gets a new id.
Only a final backup keeps it, and only once: FILE` + restoredSuffix + ` marks it as used.` + storeHelp,
		Example: `  kedge restore monday.backup --data restored
  kedge restore move.backup --db postgres://kedge@db.example.com/kedge`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error { return restore(cmd.Context(), stdio, &flags, args[0]) },
	}
	flags.store.register(cmd.Flags())
	cmd.Flags().BoolVar(&flags.newLogID, "new-log-id", false, "give the log of a final backup a new id too")
	cmd.Flags().BoolVar(&flags.keepLogID, "keep-log-id", false, "vouch that no other store restored from this final backup has taken a record, or will")
	cmd.MarkFlagsMutuallyExclusive("new-log-id", "keep-log-id")
	return cmd
}

func restore(ctx context.Context, stdio *console.Console, flags *restoreFlags, path string) error {
	at, err := flags.store.servedLocation()
	if err != nil {
		return err
	}
	input, err := stdio.Open(path)
	if err != nil {
		return err
	}
	defer input.Close()
	file, err := backup.NewReader(input)
	if err != nil {
		return exit.InFile(path, err)
	}
	options := registry.RestoreOptions{KeepLogID: flags.keepLogID || file.Header.Final && !flags.newLogID}
	marked := false
	if options.KeepLogID && file.Header.Final {
		err := markRestored(path)
		if marked = err == nil; !marked && !flags.keepLogID {
			return exit.WithFix(err, "two stores under one log id would fork it: pass --new-log-id, or --keep-log-id if no other store from this backup has taken a record or will")
		}
	}
	logID, err := restoreInto(ctx, stdio, at, file, options)
	switch {
	case err == nil:
		return printRestored(stdio, file.Header, logID, options.KeepLogID)
	case marked:
		_ = os.Remove(path + restoredSuffix) // if it stays, the next run asks
	}
	if errors.Is(err, backup.ErrDamaged) {
		return exit.WithFix(exit.InFile(path, err), "nothing was restored: use another copy")
	}
	return err
}

// markRestored fails unless this is known to be the first use of a final backup.
func markRestored(path string) error {
	if info, err := os.Stat(path); path == "-" || err != nil || !info.Mode().IsRegular() {
		return errors.New("this final backup comes from a stream, so nothing shows whether it was restored before")
	}
	err := newfile.Write(path+restoredSuffix, func(to io.Writer) error {
		_, err := fmt.Fprintln(to, "This final backup has been restored under its log id. A second store under that id would fork the log.")
		return err
	})
	switch {
	case errors.Is(err, fs.ErrExist):
		return fmt.Errorf("this final backup was restored before, says %s", path+restoredSuffix)
	case err != nil:
		return fmt.Errorf("this final backup cannot be marked as used: %w", err)
	}
	return nil
}

func restoreInto(ctx context.Context, stdio *console.Console, at store.Location, file *backup.Reader, options registry.RestoreOptions) (string, error) {
	db, err := store.Open(ctx, at)
	if err != nil {
		return "", err
	}
	defer db.Close()
	var clearProgress func()
	options.Progress, clearProgress = recordProgress(stdio, "Restoring")
	defer clearProgress()
	logID, err := registry.Restore(ctx, db, file, options)
	if errors.Is(err, store.ErrNotEmpty) {
		return "", exit.WithFix(exit.InFile(storeName(at), err), "restore into a new folder with --data DIR, or into a new database with --db URL")
	}
	return logID, err
}

func printRestored(stdio *console.Console, header backup.Header, logID string, keptLogID bool) error {
	if stdio.JSON {
		return stdio.PrintJSON(map[string]any{
			"authority": header.Authority, "records": header.Size, "root_hash": header.Root,
			"log_id": logID, "log_id_kept": keptLogID, "current_key": header.CurrentKey, "left_out": header.LeftOut,
		})
	}
	stdio.Stderr.Line("Restored %s of %s, as of %s. Serve them with the key %s.", console.Counted(int(header.Size), "record"),
		terminal.Safe(header.Authority), header.Time.UTC().Format("2006-01-02 15:04:05 UTC"), terminal.Safe(header.CurrentKey))
	if header.LeftOut > 0 {
		stdio.Note("this backup was salvaged from a damaged store, and lacks " + console.Counted(int(header.LeftOut), "record"))
	}
	if !keptLogID {
		stdio.Note("the log has a new id, which readers and witnesses will notice; records and retractions since the backup are missing")
	}
	stdio.Stdout.Line("%s", terminal.Safe(logID))
	return nil
}
