package cli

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
	"github.com/kedge-acdp/kedge/internal/mcp/mcpconfig"
	"github.com/kedge-acdp/kedge/toollock"
)

// mcpServerFlags choose the servers that pin and check work on.
type mcpServerFlags struct {
	mcpTargetFlags
	lock   string
	config string
}

func (f *mcpServerFlags) register(cmd *cobra.Command) {
	f.mcpTargetFlags.register(cmd)
	f.registerSavedList(cmd)
	mcpLockFlag(cmd, &f.lock)
	cmd.Flags().StringVar(&f.config, "config", "", "take the servers from an MCP client's configuration `FILE`: all, or those named")
}

// An mcpServer is one server on its way through pin or check.
type mcpServer struct {
	name   string // in the lock
	lock   string
	source mcpSource
	guard  *mcpconfig.Guard // of its entry in a configuration, if any

	pinned   *toollock.Entry // nil if it is not pinned
	attested bool            // pinned comes from an attestation, not from the lock
	current  *toollock.Entry
	changes  []toollock.Change
	err      error // why it went no further
}

func (a *app) chooseMCPServers(cmd *cobra.Command, f *mcpServerFlags, args []string) ([]*mcpServer, error) {
	names, command := splitAtDash(cmd, args)
	if f.config != "" {
		if f.count(command)+len(f.headers)+len(f.headerVariables) > 0 {
			return nil, errors.New("--config says how to reach its servers: leave out --url, --tools, headers and the command")
		}
		return a.configuredMCPServers(f, names, cmd.Flags().Changed("lock"))
	}
	name, err := oneMCPName(cmd, names)
	if err != nil {
		return nil, err
	}
	source, err := f.source(cmd, command)
	return []*mcpServer{{name: name, lock: f.lock, source: source}}, err
}

func oneMCPName(cmd *cobra.Command, names []string) (string, error) {
	if len(names) != 1 || names[0] == "" || !utf8.ValidString(names[0]) {
		return "", withFix(errors.New("expected one NAME, the server's name in the lock"),
			"for example: %s files -- npx @modelcontextprotocol/server-filesystem .", cmd.CommandPath())
	}
	return names[0], nil
}

func (a *app) configuredMCPServers(f *mcpServerFlags, names []string, lockGiven bool) ([]*mcpServer, error) {
	config, err := a.readMCPConfig(f.config)
	if err != nil {
		return nil, err
	}
	entries, err := config.Choose(names)
	if err != nil {
		return nil, inFile(f.config, err)
	}
	var servers []*mcpServer
	for _, entry := range entries {
		if entry.Disabled() && len(names) == 0 {
			a.talk.Line("Skipping %q, which is disabled.", entry.Name)
			continue
		}
		server := &mcpServer{name: entry.Name, lock: f.lock, guard: entry.Guard()}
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

func (a *app) readMCPConfig(path string) (*mcpconfig.Config, error) {
	text, err := a.readText(path)
	if err != nil {
		return nil, err
	}
	absolute, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	config, err := mcpconfig.Parse(text, absolute)
	return config, inFile(path, err)
}

// surveyMCPServers fills in each server's current entry, or its error.
func (a *app) surveyMCPServers(ctx context.Context, servers []*mcpServer, alg func(*mcpServer) canon.Algorithm) {
	bar := a.talk.Progress("Listing tools", int64(len(servers)))
	defer bar.Close()
	_ = bar.RenderBlank()
	var group errgroup.Group
	group.SetLimit(4)
	for _, server := range servers {
		group.Go(func() error {
			if server.err == nil {
				server.current, server.err = a.readMCPEntry(ctx, server.source, alg(server))
			}
			return bar.Add(1)
		})
	}
	_ = group.Wait() // only drawing the bar can fail
}

func (a *app) readMCPEntry(ctx context.Context, source mcpSource, alg canon.Algorithm) (*toollock.Entry, error) {
	views, err := a.readMCPViews(ctx, source)
	if err != nil {
		return nil, err
	}
	return toollock.NewEntry(views, alg)
}

// reportMCPErrors prints the error of each server that has one, and returns the
// code that decides among them.
func (a *app) reportMCPErrors(servers []*mcpServer) exitCode {
	code := exitYes
	for _, server := range servers {
		if server.err != nil {
			code = code.worse(exitCode(a.report(fmt.Errorf("%s: %w", server.name, server.err))))
		}
	}
	return code
}

// mcpExit returns the error with which a command ends that has printed all it has to say.
func mcpExit(code exitCode) error {
	if code == exitYes {
		return nil
	}
	return code
}
