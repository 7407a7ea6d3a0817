package mcp

import (
	"context"
	"errors"
	"fmt"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/internal/cli/connection"
	"github.com/kedge-acdp/kedge/internal/cli/console"
	"github.com/kedge-acdp/kedge/internal/cli/exit"
	"github.com/kedge-acdp/kedge/internal/mcp/mcpconfig"
	"github.com/kedge-acdp/kedge/internal/mcp/review"
	"github.com/kedge-acdp/kedge/toollock"
)

// serverFlags choose the servers that pin and check work on.
type serverFlags struct {
	targetFlags
	lock      string
	config    string
	noSandbox bool
}

func (f *serverFlags) register(cmd *cobra.Command) {
	f.targetFlags.register(cmd)
	f.registerSavedList(cmd)
	lockFlag(cmd, &f.lock)
	f.registerConfig(cmd)
}

// A surveyedServer is one server on its way through pin or check.
type surveyedServer struct {
	name   string // in the lock
	lock   string
	source toolSource

	config     string           // the configuration that lists it, if any
	guard      *mcpconfig.Guard // of its entry there, if any
	lacksGuard bool             // and one is required

	pinned    *toollock.Entry // nil if it is not pinned
	attested  bool            // pinned comes from an attestation, not from the lock
	current   *toollock.Entry
	changes   []toollock.Change
	findings  []review.Finding
	isStopped bool  // by its findings
	err       error // why it went no further
}

func chooseServers(stdio *console.Console, cmd *cobra.Command, f *serverFlags, args []string) ([]*surveyedServer, error) {
	names, command := splitAtDash(cmd, args)
	if f.config != "" {
		if f.count(command) > 0 || f.remote.given() != "" {
			return nil, errors.New("--config says how to reach its servers: leave out --url, --tools, headers, OAuth flags and the command")
		}
		return configuredServers(stdio, f, names, cmd.Flags().Changed("lock"))
	}
	if f.noSandbox {
		return nil, errors.New("--no-sandbox needs --config")
	}
	name, err := oneServerName(cmd, names)
	if err != nil {
		return nil, err
	}
	source, err := f.source(cmd, command)
	source.target.Name = name
	return []*surveyedServer{{name: name, lock: f.lock, source: source}}, err
}

func oneServerName(cmd *cobra.Command, names []string) (string, error) {
	if len(names) != 1 || names[0] == "" || !utf8.ValidString(names[0]) {
		return "", exit.WithFix(errors.New("expected one NAME, the server's name in the lock"),
			"for example: %s files -- npx @modelcontextprotocol/server-filesystem .", cmd.CommandPath())
	}
	return names[0], nil
}

// surveyServers fills in each server's current entry, or its error.
func surveyServers(ctx context.Context, stdio *console.Console, conn *connection.Options, servers []*surveyedServer, alg func(*surveyedServer) canon.Algorithm) {
	bar := stdio.Stderr.Progress("Listing tools", int64(len(servers)))
	defer bar.Close()
	_ = bar.RenderBlank()
	var group errgroup.Group
	group.SetLimit(4)
	for _, server := range servers {
		group.Go(func() error {
			if server.err == nil {
				server.current, server.err = readEntry(ctx, stdio, conn, server.source, alg(server))
			}
			return bar.Add(1)
		})
	}
	_ = group.Wait() // only drawing the bar can fail
}

func readEntry(ctx context.Context, stdio *console.Console, conn *connection.Options, source toolSource, alg canon.Algorithm) (*toollock.Entry, error) {
	views, err := readViews(ctx, stdio, conn, source)
	if err != nil {
		return nil, err
	}
	return toollock.NewEntry(views, alg)
}

// reportErrors prints the error of each server that has one, and returns the
// code that decides among them.
func reportErrors(stdio *console.Console, servers []*surveyedServer) exit.Code {
	code := exit.Yes
	for _, server := range servers {
		if server.err != nil {
			stdio.PrintError(fmt.Errorf("%s: %w", server.name, server.err))
			code = code.Worse(exit.CodeOf(server.err))
		}
	}
	return code
}
