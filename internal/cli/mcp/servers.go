package mcp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/internal/cli/connection"
	"github.com/kedge-acdp/kedge/internal/cli/console"
	"github.com/kedge-acdp/kedge/internal/cli/exit"
	"github.com/kedge-acdp/kedge/internal/mcp/mcpconfig"
	"github.com/kedge-acdp/kedge/toollock"
)

// serverFlags choose the servers that pin and check work on.
type serverFlags struct {
	targetFlags
	lock   string
	config string
}

func (f *serverFlags) register(cmd *cobra.Command) {
	f.targetFlags.register(cmd)
	f.registerSavedList(cmd)
	lockFlag(cmd, &f.lock)
	cmd.Flags().StringVar(&f.config, "config", "", "take the servers from an MCP client's configuration `FILE`: all, or those named")
}

// A surveyedServer is one server on its way through pin or check.
type surveyedServer struct {
	name   string // in the lock
	lock   string
	source toolSource
	guard  *mcpconfig.Guard // of its entry in a configuration, if any

	pinned   *toollock.Entry // nil if it is not pinned
	attested bool            // pinned comes from an attestation, not from the lock
	current  *toollock.Entry
	changes  []toollock.Change
	err      error // why it went no further
}

func chooseServers(stdio *console.Console, cmd *cobra.Command, f *serverFlags, args []string) ([]*surveyedServer, error) {
	names, command := splitAtDash(cmd, args)
	if f.config != "" {
		if f.count(command) > 0 || f.remote.given() != "" {
			return nil, errors.New("--config says how to reach its servers: leave out --url, --tools, headers, OAuth flags and the command")
		}
		return configuredServers(stdio, f, names, cmd.Flags().Changed("lock"))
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

func configuredServers(stdio *console.Console, f *serverFlags, names []string, lockGiven bool) ([]*surveyedServer, error) {
	config, err := readClientConfig(stdio, f.config)
	if err != nil {
		return nil, err
	}
	entries, err := config.Choose(names)
	if err != nil {
		return nil, exit.InFile(f.config, err)
	}
	var servers []*surveyedServer
	for _, entry := range entries {
		if entry.Disabled() && len(names) == 0 {
			stdio.Stderr.Line("Skipping %q, which is disabled.", entry.Name)
			continue
		}
		server := &surveyedServer{name: entry.Name, lock: f.lock, guard: entry.Guard()}
		server.source.timeout = f.timeout
		server.source.target, server.err = entry.Target()
		if server.guard != nil {
			server.name = server.guard.Name
			if !lockGiven {
				server.lock = cmp.Or(server.guard.Lock, f.lock) // the one that this guard reads
			}
		}
		servers = append(servers, server)
	}
	return servers, nil
}

func readClientConfig(stdio *console.Console, path string) (*mcpconfig.Config, error) {
	text, err := stdio.ReadText(path)
	if err != nil {
		return nil, err
	}
	absolute, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	config, err := mcpconfig.Parse(text, absolute)
	return config, exit.InFile(path, err)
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
