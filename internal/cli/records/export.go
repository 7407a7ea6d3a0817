package records

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/client"
	"github.com/kedge-acdp/kedge/internal/cli/connection"
	"github.com/kedge-acdp/kedge/internal/cli/console"
	"github.com/kedge-acdp/kedge/internal/cli/exit"
	"github.com/kedge-acdp/kedge/internal/cli/identity"
	"github.com/kedge-acdp/kedge/trust"
)

// ExportCommand returns kedge export.
func ExportCommand(stdio *console.Console, user *identity.User, conn *connection.Options) *cobra.Command {
	var filters searchFilters
	var sources bool
	cmd := &cobra.Command{
		Use:   "export [WORDS] > FILE",
		Short: "Save records with all their evidence, to verify without a registry",
		Long: `Write the records that kedge search would find, but in every status, to standard output
with their evidence: receipts, proofs, events, withdrawn copies, DID documents and
revocations. kedge verify --offline FILE and kedge who --from FILE then give the verdicts
that they would have given at the time of the export.

The file holds each record that you may find, also those that are not public.

  0  the export is whole, whatever the verdicts on its records are
  2  bad usage
  3  some evidence was out of reach; or the search did not finish, and the file has no end`,
		Example: `  kedge export --created-after 2026-01-01 --created-before 2026-04-01 > q1.jsonl
  kedge export --type acme:approval --sources > approvals.jsonl
  kedge export --mine | gzip > mine.jsonl.gz`,
		RunE: func(cmd *cobra.Command, args []string) error {
			query, err := filters.query(user, args)
			if err != nil {
				return err
			}
			c, err := conn.Client()
			if err != nil {
				return err
			}
			return runExport(cmd.Context(), stdio, c, query, sources)
		},
	}
	filters.register(cmd, "any (the default), active, superseded, expired or retracted")
	cmd.Flags().BoolVar(&sources, "sources", false, "add all that the records derive from, whatever the filters, as --strict needs")
	return cmd
}

func runExport(ctx context.Context, stdio *console.Console, c *client.Client, query client.Query, sources bool) error {
	var count exportCount
	err := c.Export(ctx, stdio.Stdout, query, client.ExportOptions{Sources: sources, Visit: count.add})
	switch {
	case ctx.Err() != nil && err != nil:
		return exit.Undecided.Because(errors.New("interrupted before the export was whole"))
	case stdio.Stdout.Err() != nil:
		return stdio.Stdout.Err()
	case err != nil:
		return searchError(err, count.records)
	}
	stdio.Note(fmt.Sprintf("exported %s, %d of them not public", console.Counted(count.records, "record"), count.hidden))
	if count.undecided > 0 {
		return connection.ReadError(fmt.Errorf("the evidence on %s was out of reach, first on %w", console.Counted(count.undecided, "record"), count.doubt))
	}
	return nil
}

type exportCount struct {
	records, hidden, undecided int
	doubt                      error // the first
}

func (c *exportCount) add(result trust.Result) {
	c.records++
	if record := result.Authentic(); record != nil && record.Visibility() != acdp.Public {
		c.hidden++
	}
	if err := result.Err(); trust.VerdictOf(err) == trust.Undecided {
		c.undecided, c.doubt = c.undecided+1, cmp.Or(c.doubt, fmt.Errorf("%s: %w", result.ID, err))
	}
}
