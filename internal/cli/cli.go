// Package cli is the root of the kedge command. It hands each command in records, mcp
// and admin the parts that it needs: the console, the user, the connection options.
package cli

import (
	"context"
	"errors"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/kedge-acdp/kedge/internal/cli/a2a"
	"github.com/kedge-acdp/kedge/internal/cli/admin"
	"github.com/kedge-acdp/kedge/internal/cli/cmdline"
	"github.com/kedge-acdp/kedge/internal/cli/connection"
	"github.com/kedge-acdp/kedge/internal/cli/console"
	"github.com/kedge-acdp/kedge/internal/cli/exit"
	"github.com/kedge-acdp/kedge/internal/cli/identity"
	"github.com/kedge-acdp/kedge/internal/cli/mcp"
	"github.com/kedge-acdp/kedge/internal/cli/records"
)

// Main runs the command line in args and returns its exit code.
func Main(args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	// After the first signal, a second one ends the process at once.
	context.AfterFunc(ctx, stop)

	stdio := console.New(ctx, stdin, stdout, stderr)
	root := rootCommand(stdio)
	root.SetArgs(args)
	root.SetOut(stdout)
	root.SetErr(stderr)
	err := refuseRepeatedFlags(root, args)
	if err == nil {
		err = root.ExecuteContext(ctx)
	}
	if err == nil {
		err = stdio.Stdout.Err()
	}
	if ctx.Err() != nil {
		err = exit.Interrupted(err)
	}
	stdio.PrintError(err)
	return int(exit.CodeOf(err))
}

func rootCommand(stdio *console.Console) *cobra.Command {
	root := &cobra.Command{
		Use:   "kedge",
		Short: "Signed, verifiable records of what AI agents did",
		Example: `  kedge serve
  kedge keygen
  kedge publish --title "Licence reviewed" --visibility public --anchor LICENSE
  kedge verify CTX_ID --artifact LICENSE`,
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	global := root.PersistentFlags()
	global.BoolVar(&stdio.JSON, "json", false, "print results as JSON")
	user := identity.New(global, stdio)
	conn := connection.New(global, stdio, user)
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		return errors.Join(refuseEmptyFlags(cmd.Flags()), cmdline.ReadEnvironment(cmd), refuseMisplacedFlags(cmd))
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return exit.WithFix(err, "see %s --help", cmd.CommandPath())
	})

	addGroup(root, "Records",
		records.SignCommand(stdio, user, conn), records.PublishCommand(stdio, user, conn),
		records.GetCommand(stdio, conn), records.VerifyCommand(stdio, conn),
		records.SearchCommand(stdio, user, conn), records.WhoCommand(stdio, conn), records.LineageCommand(stdio, conn),
		records.RetractCommand(stdio, user, conn), records.RepublishCommand(stdio, user, conn),
		records.RevokeCommand(stdio, user, conn))
	addGroup(root, "Audit",
		records.ExploreCommand(stdio, conn), records.TraceCommand(stdio, conn), records.ImpactCommand(stdio, conn), records.ExportCommand(stdio, user, conn),
		records.WatchCommand(stdio, conn), records.TrustListCommand(stdio), admin.WitnessCommand(stdio, user, conn))
	addGroup(root, "Keys", records.KeygenCommand(stdio, user), records.DIDCommand(stdio, user), admin.TokenCommand(stdio, user, conn))
	addGroup(root, "Hashes", records.DigestCommand(stdio), records.CanonCommand(stdio))
	addGroup(root, "MCP", mcp.Command(stdio, user, conn))
	addGroup(root, "A2A", a2a.Command(stdio, conn))
	addGroup(root, "Servers",
		admin.ServeCommand(stdio, user, conn), admin.WithholdCommand(stdio, user, conn), admin.FsckCommand(stdio, conn),
		admin.BackupCommand(stdio), admin.RestoreCommand(stdio), admin.ResetLogCommand(stdio), admin.DropKeyCommand(stdio, user))
	explainArguments(root)
	labelRepeatableFlags(root)
	root.AddCommand(versionCommand(stdio))
	return root
}

// explainArguments has each command show its usage beside "accepts 1 arg(s)".
func explainArguments(parent *cobra.Command) {
	for _, command := range parent.Commands() {
		explainArguments(command)
		if check := command.Args; check != nil {
			command.Args = func(cmd *cobra.Command, args []string) error {
				if err := check(cmd, args); err != nil {
					return exit.WithFix(err, "usage: %s", cmd.UseLine())
				}
				return nil
			}
		}
	}
}

func addGroup(parent *cobra.Command, title string, commands ...*cobra.Command) {
	parent.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
	for _, command := range commands {
		command.GroupID = title
		parent.AddCommand(command)
	}
}
