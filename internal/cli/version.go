package cli

import (
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/internal/cli/console"
	"github.com/kedge-acdp/kedge/internal/registry/backup"
	"github.com/kedge-acdp/kedge/internal/registry/store"
)

// version is the tag or the commit that Go stamped into the binary.
func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}

func versionCommand(stdio *console.Console) *cobra.Command {
	return &cobra.Command{
		Use:     "version",
		Short:   "Print the version of kedge, and of the formats that it writes",
		Example: "  kedge version",
		Args:    cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			platform := runtime.GOOS + "/" + runtime.GOARCH
			if stdio.JSON {
				return stdio.PrintJSON(map[string]any{
					"version": version(), "go": runtime.Version(), "platform": platform,
					"acdp": acdp.Version, "store_schema": store.SchemaVersion, "backup_format": backup.Version,
				})
			}
			stdio.Stdout.Line("kedge %s %s %s", version(), runtime.Version(), platform)
			stdio.Stdout.Line("ACDP %s, store schema %d, backup format %d", acdp.Version, store.SchemaVersion, backup.Version)
			return nil
		},
	}
}
