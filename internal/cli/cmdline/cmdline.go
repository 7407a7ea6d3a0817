// Package cmdline holds the flags, arguments and environment variables that
// several commands read in the same way.
package cmdline

import (
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// ParentCommand holds subcommands. Unlike cobra's default, it fails on an
// unknown one instead of printing help and reporting success.
func ParentCommand(use, short string, children ...*cobra.Command) *cobra.Command {
	parent := &cobra.Command{
		Use: use, Short: short, Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	parent.AddCommand(children...)
	return parent
}

// FileArgument returns a command's optional FILE, or "-" without one.
func FileArgument(args []string) string {
	if len(args) == 0 {
		return "-"
	}
	return args[0]
}

// ValuesOf returns each value of a flag that is repeatable, and else its one value.
func ValuesOf(flag *pflag.Flag) []string {
	if list, ok := flag.Value.(pflag.SliceValue); ok {
		return list.GetSlice()
	}
	return []string{flag.Value.String()}
}
