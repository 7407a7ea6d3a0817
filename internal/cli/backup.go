package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/spf13/cobra"

	"github.com/kedge-acdp/kedge/internal/registry"
	"github.com/kedge-acdp/kedge/internal/registry/backup"
	"github.com/kedge-acdp/kedge/internal/terminal"
	"github.com/kedge-acdp/kedge/keyfile"
)

func (a *app) backupCommand() *cobra.Command {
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
		RunE: func(cmd *cobra.Command, args []string) error { return a.backup(cmd.Context(), &flags, args[0], final) },
	}
	flags.register(cmd.Flags())
	cmd.Flags().BoolVar(&final, "final", false, "seal the store against writes, for good")
	return cmd
}

func (a *app) backup(ctx context.Context, flags *storeFlags, path string, final bool) error {
	if path == "-" && a.out.IsTerminal() {
		return withFix(errors.New("a backup holds private records, and standard output is a terminal"), "name a file, or add a pipe")
	}
	db, err := flags.openExisting(ctx)
	if err != nil {
		return err
	}
	defer db.Close()
	var header backup.Header
	write := func(to io.Writer) (err error) {
		progress, clearProgress := a.recordProgress("Copying")
		defer clearProgress()
		if header, err = registry.Backup(ctx, db, to, registry.BackupOptions{Final: final, Progress: progress}); err != nil && final {
			return withFix(err, "the store may be sealed by now, and has lost nothing: run the command again")
		}
		return err
	}
	if path == "-" {
		err = write(a.out)
	} else {
		err = writeBackupFile(path, write)
	}
	if err != nil {
		return err
	}
	if a.json && path != "-" {
		return a.printJSON(header)
	}
	a.talk.Line("Copied %s of %s. Restoring also takes the registry's key, %s.",
		counted(int(header.Size), "record"), terminal.Safe(header.Authority), terminal.Safe(header.CurrentKey))
	if final {
		a.talk.Line("The store is sealed. Restore this backup once, and then stop the old registry.")
	}
	return nil
}

func writeBackupFile(path string, write func(io.Writer) error) error {
	err := keyfile.WriteNew(path, write)
	if errors.Is(err, fs.ErrExist) {
		return withFix(fmt.Errorf("%s: %w", path, fs.ErrExist), "a backup never replaces a file: choose another name")
	}
	return err
}
