package mcp

import (
	"bytes"
	"cmp"
	"errors"

	"github.com/spf13/cobra"

	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/contracthash"
	"github.com/kedge-acdp/kedge/internal/cli/cmdline"
	"github.com/kedge-acdp/kedge/internal/cli/connection"
	"github.com/kedge-acdp/kedge/internal/cli/console"
	"github.com/kedge-acdp/kedge/internal/cli/exit"
	"github.com/kedge-acdp/kedge/toollock"
)

func pinCommand(stdio *console.Console, conn *connection.Options) *cobra.Command {
	var flags serverFlags
	alg := contracthash.Default
	cmd := &cobra.Command{
		Use:   "pin NAME (-- COMMAND... | --url URL | --tools FILE) | pin --config FILE [NAME]...",
		Short: "Approve a server's tools by writing them to the lock",
		Long: `Write a server's tools and instructions to the lock, and show the changes that this
accepts. Commit the lock: it holds no command, environment value or header.

A pin covers what a server declares, not what it does.`,
		Example: `  kedge mcp pin files -- npx @modelcontextprotocol/server-filesystem .
  kedge mcp pin search --url https://mcp.example.com/mcp --header-env Authorization=SEARCH_AUTH
  kedge mcp pin --config .mcp.json`,
		DisableFlagsInUseLine: true,
		RunE: func(cmd *cobra.Command, args []string) error {
			servers, err := chooseServers(stdio, cmd, &flags, args)
			if err != nil {
				return err
			}
			// A lock that cannot be read stops the command before any server starts.
			if err := findPins(stdio, servers, readLockOrNew); err != nil {
				return err
			}
			surveyServers(cmd.Context(), stdio, conn, servers, func(server *surveyedServer) canon.Algorithm {
				if cmd.Flags().Changed("alg") || server.pinned == nil || len(server.pinned.Tools()) == 0 {
					return alg
				}
				return server.pinned.Tools()[0].HashAlg
			})
			if err := cmd.Context().Err(); err != nil {
				return errors.New("interrupted: the lock is as it was")
			}
			return pinServers(stdio, servers)
		},
	}
	flags.register(cmd)
	cmdline.HashAlgFlag(cmd, &alg)
	return cmd
}

// findPins fills in what each server's lock holds for it.
func findPins(stdio *console.Console, servers []*surveyedServer, read func(*console.Console, string) (*toollock.File, error)) (err error) {
	locks := map[string]*toollock.File{}
	for _, server := range servers {
		if locks[server.lock] == nil {
			if locks[server.lock], err = read(stdio, server.lock); err != nil {
				return err
			}
		}
		server.pinned = locks[server.lock].Servers[server.name]
	}
	return nil
}

func pinServers(stdio *console.Console, servers []*surveyedServer) error {
	byLock := map[string][]*surveyedServer{}
	for _, server := range servers {
		if server.err == nil {
			server.err = checkNoSecretIn(server)
		}
		if server.err == nil {
			byLock[server.lock] = append(byLock[server.lock], server)
		}
	}
	for path, group := range byLock {
		err := updateLock(stdio, path, func(lock *toollock.File) {
			for _, server := range group {
				server.pinned = lock.Servers[server.name]
				server.changes = toollock.Diff(cmp.Or(server.pinned, &toollock.Entry{}), server.current)
				lock.Servers[server.name] = server.current
			}
		})
		for _, server := range group {
			server.err = err
		}
	}
	if err := printServers(stdio, servers, true); err != nil {
		return err
	}
	return reportErrors(stdio, servers).Err()
}

// checkNoSecretIn stops a server that repeats its own credentials in what it
// declares, since the lock is meant to be shared.
func checkNoSecretIn(server *surveyedServer) error {
	entry := server.current.Canonical()
	for _, secret := range server.source.target.Secrets() {
		quoted := canon.AppendString(nil, secret)
		if bytes.Contains(entry, quoted[1:len(quoted)-1]) {
			return exit.WithFix(errors.New("not pinned: its tools or instructions repeat a credential that it was given"),
				"the lock would publish that credential; have the server leave it out")
		}
	}
	return nil
}
