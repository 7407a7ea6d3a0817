package cmdline

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/internal/cli/exit"
)

// HashAlgFlag adds --alg, which sets *alg and has its present value as the default.
func HashAlgFlag(cmd *cobra.Command, alg *canon.Algorithm) {
	cmd.Flags().Var(hashAlgValue{alg}, "alg", "canonical form: rfc8785 or cesteral-c14n-v1")
	names := []string{string(canon.RFC8785), string(canon.CesteralV1)}
	_ = cmd.RegisterFlagCompletionFunc("alg", cobra.FixedCompletions(names, cobra.ShellCompDirectiveNoFileComp))
}

type hashAlgValue struct{ alg *canon.Algorithm }

func (v hashAlgValue) Type() string   { return "NAME" }
func (v hashAlgValue) String() string { return string(*v.alg) }

func (v hashAlgValue) Set(name string) (err error) {
	*v.alg, err = canon.ParseAlgorithm(name)
	return err
}

// CheckDIDs refuses a value that could never match, such as a key's path.
func CheckDIDs(flag string, values ...string) error {
	for _, value := range values {
		if !acdp.IsDID(value) {
			return exit.WithFix(fmt.Errorf("--%s: %q is not a DID", flag, value), "kedge did prints the DID of a key")
		}
	}
	return nil
}

// Time returns a flag value that sets *t.
func Time(t *time.Time) pflag.Value { return timeValue{t} }

type timeValue struct{ *time.Time }

func (timeValue) Type() string { return "TIME" }

func (f timeValue) String() string {
	if f.Time == nil || f.IsZero() {
		return ""
	}
	return acdp.FormatTime(*f.Time)
}

func (f timeValue) Set(text string) (err error) {
	for _, layout := range []string{time.RFC3339, time.DateOnly} {
		if *f.Time, err = time.Parse(layout, strings.Replace(text, " ", "T", 1)); err == nil {
			return nil
		}
	}
	return errors.New("write a time with its zone, as in 2026-03-01T09:00:00Z, or a day in UTC, as in 2026-03-01")
}
