package admin

import (
	"cmp"
	"context"
	"errors"
	"os"

	"github.com/schollz/progressbar/v3"
	"github.com/spf13/pflag"

	"github.com/kedge-acdp/kedge/internal/cli/console"
	"github.com/kedge-acdp/kedge/internal/cli/exit"
	"github.com/kedge-acdp/kedge/internal/cli/userfile"
	"github.com/kedge-acdp/kedge/internal/registry"
	"github.com/kedge-acdp/kedge/internal/registry/store"
)

// storeFlags say where a registry's store is.
type storeFlags struct {
	dir string
	url string
}

func (f *storeFlags) register(flags *pflag.FlagSet) {
	flags.StringVar(&f.dir, "data", "", "the `DIR` of the registry's SQLite store (default: your data folder)")
	flags.StringVar(&f.url, "db", "", "the `URL` of the registry's PostgreSQL database")
}

// location has a folder even with --db, for the key of the authority localhost.
func (f *storeFlags) location() (store.Location, error) {
	if f.dir != "" && f.url != "" {
		return store.Location{}, errors.New("--data and --db name two stores: give one")
	}
	return store.Location{Dir: cmp.Or(f.dir, userfile.DataFolder()), URL: f.url}, nil
}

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
		return nil, exit.WithFix(exit.InFile(storeName(at), err), "name the store with --data DIR or --db URL")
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
func recordProgress(stdio *console.Console, label string) (registry.Progress, func()) {
	var bar *progressbar.ProgressBar
	show := func(done, total int64) {
		if bar == nil {
			bar = stdio.Stderr.Progress(label, total)
		}
		_ = bar.Set64(done)
	}
	return show, func() {
		if bar != nil {
			bar.Close()
		}
	}
}
