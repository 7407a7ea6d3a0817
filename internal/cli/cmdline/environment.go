package cmdline

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/kedge-acdp/kedge/internal/cli/exit"
)

const (
	globalPrefix     = "KEDGE_"
	prefixAnnotation = "variables"
	originAnnotation = "variable"
)

// OwnVariables gives each flag of a server a variable with this prefix, which outranks
// the one that a global flag has anyway.
func OwnVariables(cmd *cobra.Command, prefix string) {
	cmd.Annotations = map[string]string{prefixAnnotation: prefix}
}

// ReadEnvironment gives each flag that the command line left out the value of its
// variable: the global --key-id reads KEDGE_KEY_ID.
func ReadEnvironment(cmd *cobra.Command) error {
	if prefix := cmd.Annotations[prefixAnnotation]; prefix != "" {
		if err := errors.Join(refuseUnknown(cmd, prefix), readVariables(cmd.Flags(), prefix)); err != nil {
			return err
		}
	}
	return readVariables(cmd.Root().PersistentFlags(), globalPrefix)
}

// IsFromEnvironment reports whether a flag has its value from a variable. That is a
// default for every command, and no demand on this one.
func IsFromEnvironment(flag *pflag.Flag) bool { return flag.Annotations[originAnnotation] != nil }

// IsTyped reports whether the command line has a flag.
func IsTyped(flags *pflag.FlagSet, name string) bool {
	return flags.Changed(name) && !IsFromEnvironment(flags.Lookup(name))
}

func readVariables(flags *pflag.FlagSet, prefix string) error {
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
		_ = flags.SetAnnotation(flag.Name, originAnnotation, []string{variable}) // the flag exists
	})
	return errors.Join(problems...)
}

// refuseUnknown keeps a misspelt KEDGE_SERVE_REQUIRE_LOGIN from leaving a server open.
func refuseUnknown(cmd *cobra.Command, prefix string) error {
	for _, entry := range os.Environ() {
		variable, value, _ := strings.Cut(entry, "=")
		name, isOwn := strings.CutPrefix(variable, prefix)
		// Kubernetes sets these for a service that is named like the command.
		if !isOwn || value == "" || strings.HasPrefix(name, "SERVICE_") || strings.HasPrefix(name, "PORT") {
			continue
		}
		if cmd.Flags().Lookup(strings.ToLower(strings.ReplaceAll(name, "_", "-"))) == nil {
			return exit.WithFix(fmt.Errorf("%s is no setting of %s", variable, cmd.CommandPath()), "see %s --help", cmd.CommandPath())
		}
	}
	return nil
}
