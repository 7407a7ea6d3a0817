package cli

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/kedge-acdp/kedge/internal/cli/exit"
)

// refuseRepeatedFlags keeps a flag's last value from silently replacing an earlier
// one: --type X --type Y would otherwise demand only Y.
func refuseRepeatedFlags(root *cobra.Command, args []string) error {
	cmd, args, err := root.Find(args)
	if err != nil {
		return nil //nolint:nilerr // running it reports the unknown command
	}
	var problems []error
	flags, given := givenValues(cmd, args)
	flags.VisitAll(func(flag *pflag.Flag) {
		switch values := given[flag]; {
		case len(values) < 2 || isRepeatable(flag):
		case flag.Value.Type() != "bool":
			// The values are not shown, since one may hold a password.
			problems = append(problems, fmt.Errorf("--%s takes one value, and was given %d times", flag.Name, len(values)))
		case slices.ContainsFunc(values, func(value string) bool { return isTrue(value) != isTrue(values[0]) }):
			problems = append(problems, fmt.Errorf("--%s was given as both true and false", flag.Name))
		}
	})
	if problems == nil {
		return nil
	}
	return exit.WithFix(errors.Join(problems...), "give it once; %s --help says which flags are repeatable", cmd.CommandPath())
}

// givenValues returns the flags of cmd, and each value that args give them. It sets none.
func givenValues(cmd *cobra.Command, args []string) (*pflag.FlagSet, map[*pflag.Flag][]string) {
	flags := pflag.NewFlagSet(cmd.Name(), pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.BoolP("help", "h", false, "") // cobra adds its own later, and parsing would stop at it
	flags.AddFlagSet(cmd.LocalFlags())
	flags.AddFlagSet(cmd.InheritedFlags())
	given := map[*pflag.Flag][]string{}
	// Running the command meets the same error, and reports it.
	_ = flags.ParseAll(args, func(flag *pflag.Flag, value string) error {
		given[flag] = append(given[flag], value)
		return nil
	})
	return flags, given
}

func isTrue(value string) bool {
	truth, _ := strconv.ParseBool(value)
	return truth
}

func isRepeatable(flag *pflag.Flag) bool {
	_, isList := flag.Value.(pflag.SliceValue)
	return isList
}

// labelRepeatableFlags makes the help of every flag that may be repeated say so.
func labelRepeatableFlags(cmd *cobra.Command) {
	label := func(flag *pflag.Flag) {
		if isRepeatable(flag) && !strings.Contains(flag.Usage, "repeatable") {
			flag.Usage += " (repeatable)"
		}
	}
	cmd.Flags().VisitAll(label)
	cmd.PersistentFlags().VisitAll(label)
	for _, child := range cmd.Commands() {
		labelRepeatableFlags(child)
	}
}
