package records

import (
	"cmp"
	"errors"

	"github.com/spf13/cobra"

	"github.com/kedge-acdp/kedge/internal/cli/cmdline"
	"github.com/kedge-acdp/kedge/internal/cli/connection"
	"github.com/kedge-acdp/kedge/internal/cli/console"
)

// LineageCommand returns kedge lineage.
func LineageCommand(stdio *console.Console, conn *connection.Options) *cobra.Command {
	return &cobra.Command{
		Use:   "lineage CTX_ID",
		Short: "List every version of a record",
		Long: `List and verify every version of a record that you may read, oldest first.
The argument is the ctx_id of any version, or a lineage_id at --registry.`,
		Example: "  kedge lineage CTX_ID",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			ref, err := cmdline.ParseReference(args[0])
			if err != nil {
				return err
			}
			ctx := cmd.Context()
			c, err := conn.Client()
			if err != nil {
				return err
			}
			authority := c.Authority()
			if ref.ID != "" {
				report := c.Verify(ctx, ref.ID)
				if report.Authentic() == nil {
					return connection.ReadError(report.Err())
				}
				authority, ref.Lineage = ref.ID.Authority(), report.Authentic().Lineage()
			}
			if c, err = conn.ListingClient(); err != nil {
				return err
			}
			versions, err := c.Lineage(ctx, authority, ref.Lineage)
			if err == nil && len(versions) == 0 {
				err = errors.New("the registry shows no version of this lineage")
			}
			listing := newListing(stdio)
			for _, version := range versions {
				listing.add(version)
			}
			return cmp.Or(listing.close(), connection.ReadError(err))
		},
	}
}
