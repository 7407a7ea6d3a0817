package records

import (
	"cmp"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/kedge-acdp/kedge/did"
	"github.com/kedge-acdp/kedge/internal/cli/console"
	"github.com/kedge-acdp/kedge/internal/cli/exit"
	"github.com/kedge-acdp/kedge/internal/cli/identity"
	"github.com/kedge-acdp/kedge/internal/terminal"
	"github.com/kedge-acdp/kedge/keyfile"
)

type keygenFlags struct {
	output       string
	algorithm    string
	noPassphrase bool
}

// KeygenCommand returns kedge keygen.
func KeygenCommand(stdio *console.Console, user *identity.User) *cobra.Command {
	var flags keygenFlags
	command := &cobra.Command{
		Use:   "keygen",
		Short: "Make a signing key and print its DID",
		Long: `Make a signing key and print its DID.

The key is an OpenSSH private key file, encrypted with a passphrase. An existing
file is never replaced.`,
		Example: `  kedge keygen
  kedge keygen -o ci.key --passphrase-file /run/secrets/passphrase
  kedge keygen -o test.key --alg ecdsa-p256 --no-passphrase`,
		Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error { return keygen(stdio, user, flags) },
	}
	command.Flags().StringVarP(&flags.output, "output", "o", "", "save the key in `FILE` (default: where --key looks)")
	command.Flags().StringVar(&flags.algorithm, "alg", string(did.Ed25519), "`ALGORITHM`: ed25519 or ecdsa-p256")
	command.Flags().BoolVar(&flags.noPassphrase, "no-passphrase", false, "save the key unencrypted")
	_ = command.RegisterFlagCompletionFunc("alg",
		cobra.FixedCompletions([]string{string(did.Ed25519), string(did.P256)}, cobra.ShellCompDirectiveNoFileComp))
	return command
}

func keygen(stdio *console.Console, user *identity.User, flags keygenFlags) error {
	path := cmp.Or(flags.output, user.KeyPath())
	if path == "-" {
		return exit.WithFix(errors.New("a private key is never printed"), "name a file with -o FILE")
	}
	// Create checks this too, but only after the user has typed a passphrase twice.
	if _, err := os.Lstat(path); err == nil {
		return exit.WithFix(fmt.Errorf("%s already exists, and a key is never overwritten", path),
			"kedge did prints an existing key's DID; -o FILE makes another key")
	}
	key, err := did.GenerateKey(did.Algorithm(flags.algorithm))
	if err != nil {
		return err
	}
	public, err := did.NewPublicKey(key.Public())
	if err != nil {
		return err
	}
	report, err := describeKey(user, path, public)
	if err != nil {
		return err
	}
	passphrase, err := user.NewKeyPassphrase(flags.noPassphrase)
	if err != nil {
		return err
	}
	if err := keyfile.Create(path, key, passphrase); err != nil {
		return err
	}
	if stdio.JSON {
		return stdio.PrintJSON(report)
	}
	stdio.Stderr.Line("Saved the key in %s. Back it up: it cannot be made again.", terminal.Safe(path))
	stdio.Stdout.Line("%s", report.DID)
	return nil
}
