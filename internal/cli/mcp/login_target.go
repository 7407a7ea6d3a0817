package mcp

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kedge-acdp/kedge/internal/cli/console"
	"github.com/kedge-acdp/kedge/internal/cli/exit"
	"github.com/kedge-acdp/kedge/internal/mcp"
	"github.com/kedge-acdp/kedge/internal/mcp/mcpconfig"
	"github.com/kedge-acdp/kedge/internal/mcp/oauth"
)

// loginFlags choose the server that login and logout are about.
type loginFlags struct {
	url, config string
}

func (f *loginFlags) register(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.url, "url", "", "the server's `URL`, if NAME alone does not tell")
	cmd.Flags().StringVar(&f.config, "config", "", "take the server from an MCP client's configuration `FILE`")
	cmd.MarkFlagsMutuallyExclusive("url", "config")
}

// targets returns the server that the flags name, or else each that has asked for a login under name.
func (f *loginFlags) targets(stdio *console.Console, name string, given mcp.Target) (targets []mcp.Target, err error) {
	if f.config != "" {
		target, err := configuredTarget(stdio, f.config, name)
		if err == nil && target.URL == "" {
			err = fmt.Errorf("%s is started by a command, and only a server with a URL has a login", name)
		}
		return []mcp.Target{target}, err
	}
	urls := []string{f.url}
	if f.url == "" {
		urls, err = oauth.Known(loginFolder(), name)
	}
	for _, url := range urls {
		given.Name, given.URL = name, url
		targets = append(targets, given)
	}
	return targets, err
}

func configuredTarget(stdio *console.Console, path, name string) (mcp.Target, error) {
	servers, err := configuredServers(stdio, &serverFlags{config: path}, []string{name}, false)
	if err != nil {
		return mcp.Target{}, err
	}
	target := servers[0].source.target
	target.Name = servers[0].name
	return target, servers[0].err
}

func loginTarget(stdio *console.Console, flags *loginFlags, remote *remoteFlags, name string) (mcp.Target, error) {
	if flag := remote.given(); flag != "" && flags.config != "" {
		return mcp.Target{}, fmt.Errorf("--config says how to reach its servers: leave out %s", flag)
	}
	given, err := remote.target("")
	if err != nil {
		return given, err
	}
	targets, err := flags.targets(stdio, name, given)
	if err != nil {
		return given, err
	}
	if flags.url == "" && flags.config == "" {
		targets = preferConfigured(targets, discoverTargets(stdio, name, given))
	}
	switch urls := urlsOf(targets); {
	case len(targets) == 0:
		return given, exit.WithFix(fmt.Errorf("no server named %q has asked for a login", name), "say where it is with --url URL or --config FILE")
	case len(urls) > 1:
		return given, exit.WithFix(fmt.Errorf("several servers are named %q: %s", name, strings.Join(urls, ", ")), "choose one with --url URL or --config FILE")
	}
	_, err = targets[0].Address()
	return targets[0], err
}

// discoverTargets takes from files that the user has not named no command to run and no header to send.
func discoverTargets(stdio *console.Console, name string, given mcp.Target) (targets []mcp.Target) {
	current, _ := os.Getwd()
	for _, path := range mcpconfig.Discover(current) {
		_, entries, _ := readEntries(stdio, path, nil) // kedge mcp status reports a file that cannot be read
		for _, entry := range entries {
			if found, err := entry.Target(); err == nil && found.URL != "" && lockName(entry) == name {
				target := given
				target.Name, target.URL, target.Transport = name, found.URL, cmp.Or(given.Transport, found.Transport)
				if given.OAuth.IsZero() {
					target.OAuth = found.OAuth
				}
				targets = append(targets, target)
			}
		}
	}
	return targets
}

// preferConfigured chooses, of the servers that have asked for a login, those of this project and user.
func preferConfigured(known, configured []mcp.Target) []mcp.Target {
	urls := urlsOf(known)
	both := slices.DeleteFunc(slices.Clone(configured), func(target mcp.Target) bool { return !slices.Contains(urls, oauth.URLOf(target)) })
	if len(both) > 0 {
		return both
	}
	return slices.Concat(configured, known)
}

func urlsOf(targets []mcp.Target) (urls []string) {
	for _, target := range targets {
		urls = append(urls, oauth.URLOf(target))
	}
	slices.Sort(urls)
	return slices.Compact(urls)
}
