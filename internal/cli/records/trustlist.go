package records

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/client"
	"github.com/kedge-acdp/kedge/internal/cli/console"
	"github.com/kedge-acdp/kedge/internal/cli/exit"
	"github.com/kedge-acdp/kedge/internal/strictjson"
	"github.com/kedge-acdp/kedge/trust"
)

// TrustListCommand returns kedge trust-list.
func TrustListCommand(stdio *console.Console) *cobra.Command {
	var validFor string
	cmd := &cobra.Command{
		Use:   "trust-list FILE",
		Short: "Write the draft of a list of trusted registries",
		Long: `Check a list of the registries that you rely on, and print it as a draft for kedge publish
or kedge sign. Others apply it with --trust, or in a policy.

FILE is JSON with comments. The serial and the times are filled in unless it has them:

  {"list_id": "production", "entries": [{"origin": "registry.example.com"}]}`,
		Example: `  kedge trust-list registries.json | kedge publish - --visibility public
  kedge trust-list registries.json --valid-for 7d | kedge sign - > list.json`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			lifetime, err := trust.ParseAge(validFor)
			if err != nil {
				return fmt.Errorf("--valid-for %w", err)
			}
			text, err := stdio.ReadText(args[0])
			if err != nil {
				return err
			}
			list := strictjson.Parse(text)
			if cmd.Flags().Changed("valid-for") && list.Optional("valid_until").Exists() {
				return exit.InFile(args[0], errors.New("it has a valid_until, so --valid-for cannot apply"))
			}
			draft, err := acdp.TrustListDraft(list.JSON(), time.Now(), lifetime)
			if err := cmp.Or(list.Err(), err); err != nil {
				return exit.Usage.Because(exit.InFile(args[0], err))
			}
			return stdio.PrintJSON(map[string]any{"title": draft.Title, "type": draft.Type, "schema_uri": draft.SchemaURI, "metadata": draft.Metadata})
		},
	}
	cmd.Flags().StringVar(&validFor, "valid-for", "30d", "how long the list holds: a `DURATION` such as 12h or 30d")
	return cmd
}

const trustUsage = "accept only records from the registries in the trust lists that this `FILE` pins"

// readTrustLists returns nil without --trust.
func readTrustLists(decider *trust.Decider, path string) (*trust.Lists, error) {
	if path == "" {
		return nil, nil
	}
	return client.ReadTrustLists(decider, path)
}

// chainLines returns a chain's verdict and then each trust report, as JSON Lines.
func chainLines(chain *trust.Chain, reports [][]byte) []byte {
	return bytes.Join(append([][]byte{chain.JSON()}, reports...), []byte("\n"))
}
