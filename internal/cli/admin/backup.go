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

type backupFlags struct {
	store          storeFlags
	final, salvage bool
}

// BackupCommand returns kedge backup.
func BackupCommand(stdio *console.Console) *cobra.Command {
	var flags backupFlags
	cmd := &cobra.Command{
		Use:   "backup FILE",
		Short: "Copy a registry to a portable file",
		Long: `Copy a registry, as it is at one moment, to a new file that kedge restore loads
into either kind of database. The registry may be running. - is standard output.

The file holds private records unencrypted. It does not hold the registry's key.

--final is for moving a registry: it first seals the store against writes, for
good, so that the restored registry can go on with the same log.

--salvage is for a damaged store: it copies the records that are sound, and lists
the others. If there are any, the exit code is 1.` + storeHelp,
		Example: `  kedge backup monday.backup
  kedge backup - --db postgres://kedge@db.example.com/kedge | gzip > monday.backup.gz
  kedge backup move.backup --final
  kedge backup rescued.backup --salvage`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return takeBackup(cmd.Context(), stdio, &flags, args[0])
		},
	}
	flags.store.register(cmd.Flags())
	cmd.Flags().BoolVar(&flags.final, "final", false, "seal the store against writes, for good")
	cmd.Flags().BoolVar(&flags.salvage, "salvage", false, "leave out damaged records, and list them")
	cmd.MarkFlagsMutuallyExclusive("final", "salvage")
	return cmd
}

func takeBackup(ctx context.Context, stdio *console.Console, flags *backupFlags, path string) error {
	if path == "-" && stdio.Stdout.IsTerminal() {
		return exit.WithFix(errors.New("a backup holds private records, and standard output is a terminal"), "name a file, or add a pipe")
	}
	db, err := flags.store.openExisting(ctx)
	if err != nil {
		return err
	}
	defer db.Close()
	var result backupResult
	write := func(to io.Writer) (err error) {
		progress, clearProgress := recordProgress(stdio, "Copying")
		defer clearProgress()
		if flags.salvage {
			result.Header, result.Losses, err = registry.Salvage(ctx, db, to, progress)
			return err
		}
		result.Header, err = registry.Backup(ctx, db, to, registry.BackupOptions{Final: flags.final, Progress: progress})
		return withBackupFix(err, flags.final)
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
		err = stdio.PrintJSON(result)
	} else {
		describeBackup(stdio.Stderr, result)
	}
	if err == nil && result.LeftOut > 0 {
		return exit.No
	}
	return err
}

type backupResult struct {
	backup.Header
	Losses []registry.Problem `json:"losses,omitempty"`
}

func withBackupFix(err error, final bool) error {
	if err != nil && final && !errors.Is(err, registry.ErrDamaged) {
		return exit.WithFix(err, "the store may be sealed by now, and has lost nothing: run the command again")
	}
	return withDamageFix(err)
}

func withDamageFix(err error) error {
	if errors.Is(err, registry.ErrDamaged) {
		return exit.WithFix(err, "kedge fsck lists the damage, and kedge backup --salvage saves the rest")
	}
	return err
}

func describeBackup(to *terminal.Writer, result backupResult) {
	for _, loss := range result.Losses {
		to.Line("%s   %s: %s", to.Paint(terminal.Bad, "left out"), terminal.Safe(loss.Where), terminal.Safe(loss.What))
	}
	to.Line("Copied %s of %s. Restoring also takes the registry's key, %s.",
		console.Counted(int(result.Size), "record"), terminal.Safe(result.Authority), terminal.Safe(result.CurrentKey))
	if result.LeftOut > 0 {
		to.Line("The backup lacks %s.", console.Counted(int(result.LeftOut), "record"))
	}
	if result.Final {
		to.Line("The store is sealed. Restore this backup once, and then stop the old registry.")
	}
}

func writeBackupFile(path string, write func(io.Writer) error) error {
	err := newfile.Write(path, write)
	if errors.Is(err, fs.ErrExist) {
		return exit.WithFix(fmt.Errorf("%s: %w", path, fs.ErrExist), "a backup never replaces a file: choose another name")
	}
	return err
}
