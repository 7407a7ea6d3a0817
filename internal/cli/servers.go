package cli

import (
	"cmp"
	"errors"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/kedge-acdp/kedge/internal/registry/store"
)

func (a *app) serverCommands() []*cobra.Command {
	return []*cobra.Command{a.serveCommand(), a.fsckCommand(), a.backupCommand(), a.restoreCommand(), a.resetLogCommand()}
}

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
	return store.Location{Dir: cmp.Or(f.dir, dataFolder()), URL: f.url}, nil
}
