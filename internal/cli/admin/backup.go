package admin

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/spf13/cobra"

	"github.com/kedge-acdp/kedge/internal/cli/console"
	"github.com/kedge-acdp/kedge/internal/cli/exit"
	"github.com/kedge-acdp/kedge/internal/newfile"
	"github.com/kedge-acdp/kedge/internal/registry"
	"github.com/kedge-acdp/kedge/internal/registry/backup"
	"github.com/kedge-acdp/kedge/internal/terminal"
)

// BackupCommand returns kedge backup.
func BackupCommand(stdio *console.Console) *cobra.Command {
	var flags storeFlags
	var final bool
	cmd := &cobra.Command{
		Use:   "backup FILE",
		Short: "Copy a registry to a portable file",
		Long: `Copy a registry, as it is at one moment, to a new file that kedge restore loads
into either kind of database. The registry may be running. - is standard output.

The file holds private records unencrypted. It does not hold the registry's key.

--final is for moving a registry: it first seals the store against writes, for
good, so that the restored registry can go on with the same log.` + storeHelp,
		Example: `  kedge backup monday.backup
  kedge backup - --db postgres://kedge@db.example.com/kedge | gzip > monday.backup.gz
  kedge backup move.backup --final`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return takeBackup(cmd.Context(), stdio, &flags, args[0], final)
		},
	}
	flags.register(cmd.Flags())
	cmd.Flags().BoolVar(&final, "final", false, "seal the store against writes, for good")
	return cmd
}

func takeBackup(ctx context.Context, stdio *console.Console, flags *storeFlags, path string, final bool) error {
	if path == "-" && stdio.Stdout.IsTerminal() {
		return exit.WithFix(errors.New("a backup holds private records, and standard output is a terminal"), "name a file, or add a pipe")
	}
	db, err := flags.openExisting(ctx)
	if err != nil {
		return err
	}
	defer db.Close()
	var header backup.Header
	write := func(to io.Writer) (err error) {
		progress, clearProgress := recordProgress(stdio, "Copying")
		defer clearProgress()
		if header, err = registry.Backup(ctx, db, to, registry.BackupOptions{Final: final, Progress: progress}); err != nil && final {
			return exit.WithFix(err, "the store may be sealed by now, and has lost nothing: run the command again")
		}
		return err
	}
	if path == "-" {
		err = write(stdio.Stdout)
	} else {
		err = writeBackupFile(path, write)
	}
	if err != nil {
		return err
	}
	if stdio.JSON && path != "-" {
		return stdio.PrintJSON(header)
	}
	stdio.Stderr.Line("Copied %s of %s. Restoring also takes the registry's key, %s.",
		console.Counted(int(header.Size), "record"), terminal.Safe(header.Authority), terminal.Safe(header.CurrentKey))
	if final {
		stdio.Stderr.Line("The store is sealed. Restore this backup once, and then stop the old registry.")
	}
	return nil
}

func writeBackupFile(path string, write func(io.Writer) error) error {
	err := newfile.Write(path, write)
	if errors.Is(err, fs.ErrExist) {
		return exit.WithFix(fmt.Errorf("%s: %w", path, fs.ErrExist), "a backup never replaces a file: choose another name")
	}
	return err
}
