package cli

import (
	"context"
	"errors"
	"os"

	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"

	"github.com/kedge-acdp/kedge/internal/registry"
	"github.com/kedge-acdp/kedge/internal/registry/store"
	"github.com/kedge-acdp/kedge/internal/terminal"
)

const storeHelp = `

Without --data or --db it takes the store that kedge serve would: that of
KEDGE_SERVE_DATA or KEDGE_SERVE_DB, or else the one in your data folder.`

// servedLocation is location for the commands that look after a registry's store.
func (f *storeFlags) servedLocation() (store.Location, error) {
	if f.dir == "" && f.url == "" {
		f.dir, f.url = os.Getenv("KEDGE_SERVE_DATA"), os.Getenv("KEDGE_SERVE_DB")
	}
	return f.location()
}

// openExisting never makes a store, so that a mistyped path is not found sound, or backed up.
func (f *storeFlags) openExisting(ctx context.Context) (*store.Store, error) {
	at, err := f.servedLocation()
	if err != nil {
		return nil, err
	}
	db, err := store.OpenExisting(ctx, at)
	if errors.Is(err, store.ErrNoStore) {
		return nil, withFix(inFile(storeName(at), err), "name the store with --data DIR or --db URL")
	}
	return db, err
}

// storeName leaves out a URL, which may hold a password.
func storeName(at store.Location) string {
	if at.URL != "" {
		return "PostgreSQL"
	}
	return at.Dir
}

// recordProgress returns a bar for a job on every record, and the function that clears it.
func (a *app) recordProgress(label string) (registry.Progress, func()) {
	var bar *progressbar.ProgressBar
	show := func(done, total int64) {
		if bar == nil {
			bar = a.talk.Progress(label, total)
		}
		_ = bar.Set64(done)
	}
	return show, func() {
		if bar != nil {
			bar.Close()
		}
	}
}

func (a *app) resetLogCommand() *cobra.Command {
	var flags storeFlags
	var confirmed bool
	cmd := &cobra.Command{
		Use:   "reset-log",
		Short: "Give a registry's log a new id, after its database lost commits",
		Long: `Give a registry's log a new id, and print it.

Run it when the database went back in time without kedge restore: after a failover
to a standby that was behind, or a return to a snapshot. Under its old id the log
would contradict checkpoints that readers hold. No record changes. Readers and
witnesses see that the log's history was broken.` + storeHelp,
		Example: "  kedge reset-log --db postgres://kedge@db.example.com/kedge --yes",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if !confirmed {
				return withFix(errors.New("a new log id cannot be taken back, and every reader and witness will notice it"), "to go ahead, pass --yes")
			}
			db, err := flags.openExisting(cmd.Context())
			if err != nil {
				return err
			}
			defer db.Close()
			logID, err := registry.ResetLog(cmd.Context(), db)
			if err != nil {
				return err
			}
			if a.json {
				return a.printJSON(map[string]string{"log_id": logID})
			}
			a.talk.Line("The log has a new id. Restart every node.")
			a.out.Line("%s", terminal.Safe(logID))
			return nil
		},
	}
	flags.register(cmd.Flags())
	cmd.Flags().BoolVar(&confirmed, "yes", false, "confirm it")
	return cmd
}
