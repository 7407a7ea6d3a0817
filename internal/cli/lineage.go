package cli

import (
	"errors"

	"github.com/spf13/cobra"
)

func (a *app) lineageCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "lineage CTX_ID",
		Short: "List every version of a record",
		Long: `List and verify every version of a record that you may read, oldest first.
The argument is the ctx_id of any version, or a lineage_id at --registry.`,
		Example: "  kedge lineage CTX_ID",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			ref, err := parseReference(args[0])
			if err != nil {
				return err
			}
			ctx := cmd.Context()
			c, err := a.newClient(a.signer)
			if err != nil {
				return err
			}
			authority := c.Authority()
			if ref.id != "" {
				report := c.Verify(ctx, ref.id)
				if report.Authentic() == nil {
					return a.readError(report.Err())
				}
				authority, ref.lineage = ref.id.Authority(), report.Authentic().Lineage()
			}
			a.logInToList(ctx, c, authority)
			versions, err := c.Lineage(ctx, authority, ref.lineage)
			if err == nil && len(versions) == 0 {
				err = errors.New("the registry shows no version of this lineage")
			}
			if err != nil {
				return a.readError(err)
			}
			listing := a.newListing()
			for _, version := range versions {
				listing.add(version)
			}
			return listing.close()
		},
	}
}
