package cli

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/pflag"
)

// readEnvironment gives each flag that the command line left out the value of
// its variable: with the prefix KEDGE_, --key-id reads KEDGE_KEY_ID.
func readEnvironment(flags *pflag.FlagSet, prefix string) error {
	var problems []error
	flags.VisitAll(func(flag *pflag.Flag) {
		variable := prefix + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
		value := os.Getenv(variable)
		if flag.Changed || value == "" {
			return
		}
		if err := flags.Set(flag.Name, value); err != nil {
			problems = append(problems, fmt.Errorf("%s: %w", variable, err))
		}
	})
	return errors.Join(problems...)
}

// proseFlags may be empty: nothing is decided by them.
var proseFlags = []string{"description", "reason", "summary"}

// refuseEmptyFlags keeps a shell variable that is not set from switching a check
// off: --signer "$REVIEWER" would otherwise accept anyone.
func refuseEmptyFlags(flags *pflag.FlagSet) (err error) {
	flags.Visit(func(flag *pflag.Flag) {
		list, isList := flag.Value.(pflag.SliceValue)
		isEmpty := isList && len(list.GetSlice()) == 0 || flag.Value.Type() == "string" && flag.Value.String() == ""
		if isEmpty && !slices.Contains(proseFlags, flag.Name) {
			err = withFix(fmt.Errorf("--%s is empty", flag.Name), "if its value comes from a variable, check that it is set")
		}
	})
	return err
}
