package mcp

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/kedge-acdp/kedge/internal/cli/cmdline"
	"github.com/kedge-acdp/kedge/internal/cli/exit"
	"github.com/kedge-acdp/kedge/internal/cli/userfile"
	"github.com/kedge-acdp/kedge/internal/mcp/mcpconfig"
	"github.com/kedge-acdp/kedge/internal/serverkey"
)

// Groups of the guard's flags.
var (
	fileFlags     = []string{mcpconfig.LockFlag, "key", "passphrase-file", "token-file", "ca", "oauth-client-key"}
	identityFlags = []string{"key", "did", "key-id", "passphrase-file"}
)

const ownKeyFlag = "own-key"

// portableFlags let one guard's command line work on every machine that has the project.
type portableFlags struct {
	configFile string
	serverPath string
	ownKey     bool
}

func (f *portableFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.configFile, mcpconfig.ProjectFlag, "", "start relative paths at the nearest folder, upwards, whose configuration `FILE` has this guard")
	flags.StringVar(&f.serverPath, mcpconfig.PathFlag, "", "give the server this `PATH`")
	flags.BoolVar(&f.ownKey, ownKeyFlag, false, "sign with the key of this user's guards, and make it if there is none")
}

// apply gives the other flags of the guard with this name their values on this machine.
func (f *portableFlags) apply(flags *pflag.FlagSet, name string) error {
	folder, err := os.Getwd()
	if err == nil && f.configFile != "" {
		if folder, err = mcpconfig.FindProject(folder, f.configFile, name); err != nil {
			return exit.WithFix(err, "start the client in the project; for a client that cannot, run kedge mcp install with --absolute")
		}
	}
	for _, name := range fileFlags {
		if value := flags.Lookup(name).Value; value.String() == "-" {
			return errStandardInput(name)
		} else if value.String() != "" {
			err = errors.Join(err, value.Set(mcpconfig.Resolve(folder, value.String())))
		}
	}
	if f.serverPath != "" {
		err = errors.Join(err, os.Setenv("PATH", f.serverPath))
	}
	if err != nil || !f.ownKey {
		return err
	}
	for _, name := range identityFlags {
		if cmdline.IsTyped(flags, name) {
			return errors.New("choose one of --own-key and --" + name)
		}
	}
	return useGuardKey(flags)
}

func errStandardInput(flag string) error {
	return fmt.Errorf("--%s needs a file, since a guard's standard input is its client", flag)
}

// useGuardKey makes the guards' own key the one that signs.
func useGuardKey(flags *pflag.FlagSet) (err error) {
	for _, name := range identityFlags {
		err = errors.Join(err, flags.Lookup(name).Value.Set(""))
	}
	return errors.Join(err, makeGuardKey(), flags.Lookup("key").Value.Set(userfile.GuardKeyPath()))
}

// makeGuardKey saves a key without a passphrase, since nobody is there to give a guard one.
func makeGuardKey() error {
	_, err := serverkey.LoadOrGenerate(userfile.GuardKeyPath())
	return err
}
