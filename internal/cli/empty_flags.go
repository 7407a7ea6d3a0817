package cli

import (
	"fmt"
	"slices"

	"github.com/spf13/pflag"

	"github.com/kedge-acdp/kedge/internal/cli/exit"
)

// proseFlags may be empty: nothing is decided by them.
var proseFlags = []string{"description", "reason", "summary"}

// refuseEmptyFlags keeps a shell variable that is not set from switching a check
// off: --signer "$REVIEWER" would otherwise accept anyone.
func refuseEmptyFlags(flags *pflag.FlagSet) (err error) {
	flags.Visit(func(flag *pflag.Flag) {
		list, isList := flag.Value.(pflag.SliceValue)
		isEmpty := isList && len(list.GetSlice()) == 0 || flag.Value.Type() == "string" && flag.Value.String() == ""
		if isEmpty && !slices.Contains(proseFlags, flag.Name) {
			err = exit.WithFix(fmt.Errorf("--%s is empty", flag.Name), "if its value comes from a variable, check that it is set")
		}
	})
	return err
}
