package records

import (
	"cmp"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/internal/cli/connection"
	"github.com/kedge-acdp/kedge/internal/cli/console"
	"github.com/kedge-acdp/kedge/internal/cli/exit"
	"github.com/kedge-acdp/kedge/internal/cli/identity"
)

// SearchCommand returns kedge search.
func SearchCommand(stdio *console.Console, user *identity.User, conn *connection.Options) *cobra.Command {
	var filters searchFilters
	cmd := &cobra.Command{
		Use:   "search [WORDS]",
		Short: "Find records, and verify each one shown",
		Long: `Find the records at --registry that have all the words and fit all the filters, newest
first. Words are looked for in the title, summary, description, tags, type, domain and
signer, in any case. AND, OR and quotes are plain words. With --prefix a word need only
start one, and the Turkish ı counts as i. That needs a Kedge registry, and is slower.

Each record is fetched and verified before it is shown. One that fails is named on
standard error and left out, and decides the exit code.`,
		Example: `  kedge search licence review
  kedge search --type acme:approval --created-after 2026-03-01 --json
  kedge search --derived-from CTX_ID
  kedge search --mine --status any`,
		RunE: func(cmd *cobra.Command, args []string) error {
			query, err := filters.query(user, args)
			if err != nil {
				return err
			}
			connect := conn.ListingClient
			if filters.mine { // most of which are private, and need the key
				connect = conn.Client
			}
			c, err := connect()
			if err != nil {
				return err
			}
			listing := newListing(stdio)
			for result, err := range c.Search(cmd.Context(), query) {
				if err != nil {
					return cmp.Or(searchError(err, listing.shown), listing.close())
				}
				listing.add(result)
			}
			if listing.shown == 0 && listing.code == exit.Yes {
				stdio.Note(fmt.Sprintf("no %s record matches", cmp.Or(query.Status, acdp.Active)))
				if query.Words != "" && !query.Prefix {
					stdio.Hint("only whole words were matched; --prefix matches their starts too")
				}
			}
			return listing.close()
		},
	}
	filters.register(cmd, "active (the default), superseded, expired, retracted or any")
	return cmd
}

// searchError treats a query that the registry refuses outright as bad usage.
func searchError(err error, shown int) error {
	if shown == 0 && acdp.CodeOf(err) == acdp.SchemaViolation {
		return err
	}
	return connection.ReadError(err)
}
