package mcp

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/kedge-acdp/kedge/internal/cli/console"
	"github.com/kedge-acdp/kedge/internal/cli/exit"
	"github.com/kedge-acdp/kedge/internal/mcp"
	"github.com/kedge-acdp/kedge/internal/mcp/mcpconfig"
	"github.com/kedge-acdp/kedge/internal/terminal"
)

func (f *serverFlags) registerConfig(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.config, "config", "", "take the servers from an MCP client's configuration `FILE`: all, or those named")
	cmd.Flags().BoolVar(&f.noSandbox, "no-sandbox", false, "also start the servers that their client would confine, without that sandbox")
}

// readEntries reads a configuration, and chooses the named entries, or all.
func readEntries(stdio *console.Console, path string, names []string) (*mcpconfig.Config, []*mcpconfig.Server, error) {
	text, err := stdio.ReadText(path)
	if err != nil {
		return nil, nil, err
	}
	absolute, err := filepath.Abs(path)
	if err != nil {
		return nil, nil, err
	}
	config, err := mcpconfig.Parse(text, absolute)
	if err != nil {
		return nil, nil, exit.InFile(path, err)
	}
	entries, err := config.Choose(names)
	return config, entries, exit.InFile(path, err)
}

func configuredServers(stdio *console.Console, f *serverFlags, names []string, lockGiven bool) ([]*surveyedServer, error) {
	config, entries, err := readEntries(stdio, f.config, names)
	if err != nil {
		return nil, err
	}
	var servers []*surveyedServer
	for _, entry := range entries {
		if reason := entry.Off(); reason != "" && len(names) == 0 {
			stdio.Stderr.Line("Skipping %q, since %s.", entry.Name, terminal.Safe(reason))
			continue
		}
		for _, note := range entry.Notes() {
			stdio.Note(terminal.Safe(entry.Name + ": " + note))
		}
		server := &surveyedServer{name: lockName(entry), lock: f.lock, config: f.config, guard: entry.Guard()}
		if !lockGiven {
			if server.lock, err = lockOf(config, entry); err != nil {
				return nil, exit.InFile(f.config, err)
			}
		}
		server.source.timeout = f.timeout
		if server.source.target, server.err = f.targetOf(entry); server.err == nil {
			server.err = checkOwnPin(server, servers)
		}
		servers = append(servers, server)
	}
	return servers, nil
}

func (f *serverFlags) targetOf(entry *mcpconfig.Server) (mcp.Target, error) {
	target, err := entry.Target()
	target.Name = lockName(entry)
	if entry.Sandboxed() && len(target.Command) > 0 && !f.noSandbox {
		err = exit.WithFix(fmt.Errorf("not started: %s confines it (sandboxEnabled), and Kedge has no sandbox", entry.Client.Name),
			"to start it with all your rights, pass --no-sandbox")
	}
	return target, err
}

// checkOwnPin keeps two servers from overwriting each other's pin.
func checkOwnPin(server *surveyedServer, others []*surveyedServer) error {
	for _, other := range others {
		a, b := server.source.target, other.source.target
		if other.name == server.name && other.lock == server.lock && (a.URL != b.URL || !slices.Equal(a.Command, b.Command)) {
			return exit.WithFix(errors.New("another entry has this name in the lock, for another server"),
				"rename one of them, or take its guard out with kedge mcp install --undo")
		}
	}
	return nil
}

// lockName returns the name under which an entry is pinned.
func lockName(entry *mcpconfig.Server) string {
	if guard := entry.Guard(); guard != nil {
		return guard.Name
	}
	return entry.Name
}

// lockOf returns the lock that an entry's guard reads, or would read. It refuses a
// project's guard that reads a lock elsewhere, which may be another checkout's.
func lockOf(config *mcpconfig.Config, entry *mcpconfig.Server) (string, error) {
	guard := entry.Guard()
	if guard == nil || guard.Options.Get("attestation") != "" {
		return shortPath(config.DefaultLock()), nil
	}
	lock, err := entry.Lock(guard)
	if err == nil && config.Project != "" && !config.Shares(lock) {
		err = exit.WithFix(fmt.Errorf("the guard of %q reads %s, which is outside this project", entry.Name, lock),
			"kedge mcp install --config %s repairs that; if you mean that lock, name it with --lock", shortPath(config.Path))
	}
	return shortPath(lock), err
}

// shortPath makes an absolute path relative, if it is in the current folder.
func shortPath(path string) string {
	current, _ := os.Getwd()
	if relative, err := filepath.Rel(current, path); err == nil && filepath.IsLocal(relative) {
		return relative
	}
	return path
}

// hasGuard reports whether a server's entry starts Kedge's guard.
func hasGuard(guard *mcpconfig.Guard) bool { return guard != nil && guard.Starts(os.Args[0]) }

// requireGuards marks the servers whose entries lack a guard.
func requireGuards(servers []*surveyedServer) {
	for _, server := range servers {
		server.lacksGuard = !hasGuard(server.guard)
	}
}

// reportMissingGuards names the servers that requireGuards marked.
func reportMissingGuards(stdio *console.Console, servers []*surveyedServer) exit.Code {
	code := exit.Yes
	for _, server := range servers {
		if server.lacksGuard {
			stdio.PrintError(exit.WithFix(fmt.Errorf("%s: its entry has no guard", server.name), "run kedge mcp install --config %s", server.config))
			code = exit.No
		}
	}
	return code
}
