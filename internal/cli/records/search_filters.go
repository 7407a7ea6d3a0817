package records

import (
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kedge-acdp/kedge/client"
	"github.com/kedge-acdp/kedge/internal/cli/cmdline"
	"github.com/kedge-acdp/kedge/internal/cli/identity"
)

// searchFilters are the flags that search shares with export.
type searchFilters struct {
	given  client.Query
	parent string
	mine   bool
}

func (f *searchFilters) register(cmd *cobra.Command, statusUsage string) {
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.BoolVar(&f.given.Prefix, "prefix", false, "match the start of a word too: berth finds berthing")
	flags.StringVar(&f.given.Type, "type", "", "only records of this type")
	flags.StringVar(&f.given.Agent, "signer", "", "only records signed by this `DID`")
	flags.BoolVar(&f.mine, "mine", false, "only records signed by you: the DID that kedge did prints")
	flags.StringSliceVar(&f.given.Tags, "tag", nil, "only records with this `TAG` (repeatable)")
	flags.StringVar(&f.given.Domain, "domain", "", "only records of this subject domain")
	flags.StringVar(&f.given.SchemaURI, "schema-uri", "", "only records with exactly this schema `URI`")
	flags.StringVar(&f.parent, "derived-from", "", "only records that build on this `CTX_ID`")
	flags.StringVar((*string)(&f.given.Status), "status", "", statusUsage)
	flags.Var(cmdline.Time(&f.given.CreatedAfter), "created-after", "only records published after this time")
	flags.Var(cmdline.Time(&f.given.CreatedBefore), "created-before", "only records published before this time")
	flags.Var(cmdline.Time(&f.given.ExpiresAfter), "expires-after", "only records that expire after this time")
	flags.Var(cmdline.Time(&f.given.ExpiresBefore), "expires-before", "only records that expire before this time")
	flags.Var(cmdline.Time(&f.given.PeriodStartsAfter), "data-period-start-after", "only records whose data starts after this time")
	flags.Var(cmdline.Time(&f.given.PeriodEndsBefore), "data-period-end-before", "only records whose data ends before this time")
	flags.IntVar(&f.given.Limit, "limit", 0, "take at most `N` records (default: all)")
	cmd.MarkFlagsMutuallyExclusive("mine", "signer")
}

func (f *searchFilters) query(user *identity.User, words []string) (query client.Query, err error) {
	query = f.given
	if query.Words = strings.Join(words, " "); query.Limit < 0 {
		return query, errors.New("--limit must not be negative")
	}
	if f.parent != "" {
		if query.DerivedFrom, err = cmdline.ParseID(f.parent); err != nil {
			return query, err
		}
	}
	if !f.mine {
		return query, nil
	}
	file, err := user.ReadKeyFile(user.KeyPath())
	if err == nil {
		query.Agent, _, err = user.Names(file.Public)
	}
	return query, err
}
