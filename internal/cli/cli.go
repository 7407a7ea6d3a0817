// Package cli is the kedge command: flags in, results out. The rules live in the
// packages that it calls.
package cli

import (
	"context"
	"errors"
	"io"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/kedge-acdp/kedge/internal/terminal"
)

// app is what every command shares: the streams and the global flags.
type app struct {
	running    context.Context // until Ctrl-C
	stdin      io.Reader
	stdinTaken atomic.Bool
	out        *terminal.Writer // results
	talk       *terminal.Writer // everything else: notes, progress, errors

	json     bool
	identity identityFlags
	network  networkFlags
}

// Main runs the command line in args and returns its exit code.
func Main(args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	// After the first signal, a second one ends the process at once.
	context.AfterFunc(ctx, stop)

	a := &app{running: ctx, stdin: stdin, out: terminal.NewWriter(stdout), talk: terminal.NewWriter(stderr)}
	root := a.rootCommand()
	root.SetArgs(args)
	root.SetOut(stdout)
	root.SetErr(stderr)
	err := root.ExecuteContext(ctx)
	if err == nil {
		err = a.out.Err()
	}
	return a.report(err)
}

func (a *app) rootCommand() *cobra.Command {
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
	global.BoolVar(&a.json, "json", false, "print results as JSON")
	a.identity.register(global)
	a.network.register(global)
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		return errors.Join(refuseEmptyFlags(cmd.Flags()), readEnvironment(global, "KEDGE_"))
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return withFix(err, "see %s --help", cmd.CommandPath())
	})

	addGroup(root, "Records", a.recordCommands()...)
	addGroup(root, "Audit", a.auditCommands()...)
	addGroup(root, "Keys", a.keyCommands()...)
	addGroup(root, "Hashes", a.hashCommands()...)
	addGroup(root, "MCP", a.mcpCommand())
	addGroup(root, "Servers", a.serverCommands()...)
	explainArguments(root)
	root.AddCommand(a.versionCommand())
	return root
}

// explainArguments has each command show its usage beside "accepts 1 arg(s)".
func explainArguments(parent *cobra.Command) {
	for _, command := range parent.Commands() {
		explainArguments(command)
		if check := command.Args; check != nil {
			command.Args = func(cmd *cobra.Command, args []string) error {
				if err := check(cmd, args); err != nil {
					return withFix(err, "usage: %s", cmd.UseLine())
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

// parentCommand holds subcommands. Unlike cobra's default, it fails on an
// unknown one instead of printing help and reporting success.
func parentCommand(use, short string, children ...*cobra.Command) *cobra.Command {
	parent := &cobra.Command{
		Use: use, Short: short, Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	parent.AddCommand(children...)
	return parent
}
