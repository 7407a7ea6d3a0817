package records

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/client"
	"github.com/kedge-acdp/kedge/internal/cli/cmdline"
	"github.com/kedge-acdp/kedge/internal/cli/connection"
	"github.com/kedge-acdp/kedge/internal/cli/console"
	"github.com/kedge-acdp/kedge/internal/cli/exit"
)

// SearchCommand returns kedge search.
func SearchCommand(stdio *console.Console, conn *connection.Options) *cobra.Command {
	var query client.Query
	var parent string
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
  kedge search --derived-from CTX_ID`,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			query.Words = strings.Join(args, " ")
			if query.Limit < 0 {
				return errors.New("--limit must not be negative")
			}
			if parent != "" {
				if query.DerivedFrom, err = cmdline.ParseID(parent); err != nil {
					return err
				}
			}
			c, err := conn.ListingClient()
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
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.BoolVar(&query.Prefix, "prefix", false, "match the start of a word too: berth finds berthing")
	flags.StringVar(&query.Type, "type", "", "only records of this type")
	flags.StringVar(&query.Agent, "signer", "", "only records signed by this `DID`")
	flags.StringSliceVar(&query.Tags, "tag", nil, "only records with this `TAG` (repeatable)")
	flags.StringVar(&query.Domain, "domain", "", "only records of this subject domain")
	flags.StringVar(&query.SchemaURI, "schema-uri", "", "only records with exactly this schema `URI`")
	flags.StringVar(&parent, "derived-from", "", "only records that build on this `CTX_ID`")
	flags.StringVar((*string)(&query.Status), "status", "", "active (the default), superseded, expired, retracted or any")
	flags.Var(cmdline.Time(&query.CreatedAfter), "created-after", "only records published after this time")
	flags.Var(cmdline.Time(&query.CreatedBefore), "created-before", "only records published before this time")
	flags.Var(cmdline.Time(&query.ExpiresAfter), "expires-after", "only records that expire after this time")
	flags.Var(cmdline.Time(&query.ExpiresBefore), "expires-before", "only records that expire before this time")
	flags.Var(cmdline.Time(&query.PeriodStartsAfter), "data-period-start-after", "only records whose data starts after this time")
	flags.Var(cmdline.Time(&query.PeriodEndsBefore), "data-period-end-before", "only records whose data ends before this time")
	flags.IntVar(&query.Limit, "limit", 0, "show at most `N` records (default: all)")
	return cmd
}

// searchError treats a query that the registry refuses outright as bad usage.
func searchError(err error, shown int) error {
	if shown == 0 && acdp.CodeOf(err) == acdp.SchemaViolation {
		return err
	}
	return connection.ReadError(err)
}
