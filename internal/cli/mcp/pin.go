package mcp

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/contracthash"
	"github.com/kedge-acdp/kedge/internal/cli/cmdline"
	"github.com/kedge-acdp/kedge/internal/cli/connection"
	"github.com/kedge-acdp/kedge/internal/cli/console"
	"github.com/kedge-acdp/kedge/internal/cli/exit"
	"github.com/kedge-acdp/kedge/internal/mcp/review"
	"github.com/kedge-acdp/kedge/toollock"
)

func pinCommand(stdio *console.Console, conn *connection.Options) *cobra.Command {
	var (
		flags   serverFlags
		choices pinChoices
	)
	alg := contracthash.Default
	cmd := &cobra.Command{
		Use:   "pin NAME (-- COMMAND... | --url URL | --tools FILE) | pin --config FILE [NAME]...",
		Short: "Approve a server's tools by writing them to the lock",
		Long: `Write a server's tools, prompts, resource templates and instructions to the lock, and show
the changes that this accepts. Commit the lock: it holds no command, environment value or header.

Fixed rules examine every text first. Hidden text, an order to conceal something or to fetch
credentials, or a name in mixed scripts stops that server's pin with exit 1, until --accept.
A report without findings proves nothing: a pin covers what a server declares, not what it does.`,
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
				if cmd.Flags().Changed("alg") {
					return alg
				}
				return server.approvedOrNothing().HashAlg()
			})
			if err := cmd.Context().Err(); err != nil {
				return errors.New("interrupted: the lock is as it was")
			}
			return pinServers(cmd.Context(), stdio, servers, choices)
		},
	}
	flags.register(cmd)
	acceptFlag(cmd, &choices.accept)
	cmd.Flags().StringArrayVar(&choices.deny, "deny", nil, "pin this `TOOL` as denied, as kedge mcp deny does (repeatable)")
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

// pinChoices are what the user has decided about the findings beforehand.
type pinChoices struct {
	accept bool
	deny   []string
}

func pinServers(ctx context.Context, stdio *console.Console, servers []*surveyedServer, choices pinChoices) error {
	for _, server := range servers {
		if server.err == nil {
			server.err = checkNoSecretIn(server)
		}
	}
	for _, tool := range choices.deny {
		if !slices.ContainsFunc(servers, func(s *surveyedServer) bool { return s.declares(tool) }) {
			return reportUnknownTool(stdio, servers, tool)
		}
	}
	examineServers(stdio, servers, choices.deny...)
	code, byLock := exit.Yes, map[string][]*surveyedServer{}
	for _, server := range servers {
		if server.isStopped = review.Stops(server.findings) && !choices.accept; server.isStopped {
			code, server.changes = exit.No, driftOf(stdio, server)
		} else if server.err == nil {
			byLock[server.lock] = append(byLock[server.lock], server)
		}
	}
	for path, group := range byLock {
		writePins(ctx, stdio, path, group, choices.deny)
	}
	if err := printServers(stdio, servers, true); err != nil {
		return err
	}
	if code == exit.No {
		stdio.Stderr.Line("Read the findings marked stop. Then pass --deny TOOL to pin all else, or --accept to pin it anyway.")
	}
	return code.Worse(reportErrors(stdio, servers)).Err()
}

func (s *surveyedServer) declares(tool string) bool {
	return s.err == nil && len(s.current.Named(tool)) > 0
}

func reportUnknownTool(stdio *console.Console, servers []*surveyedServer, tool string) error {
	if code := reportErrors(stdio, servers); code != exit.Yes {
		return code // a server that failed may have it
	}
	return fmt.Errorf("--deny: no server has a tool %q; nothing was written", tool)
}

// writePins writes all the servers of one lock, or sets the error of each.
func writePins(ctx context.Context, stdio *console.Console, path string, servers []*surveyedServer, deny []string) {
	err := updateLock(stdio, path, func(lock *toollock.File) error {
		for _, server := range servers {
			server.pinned = lock.Servers[server.name]
			next, err := server.approvedOrNothing().Repin(server.current)
			if err != nil {
				return fmt.Errorf("%s: %w", server.name, err)
			}
			next = next.Deny(slices.DeleteFunc(slices.Clone(deny), func(tool string) bool { return !server.declares(tool) })...)
			server.changes, lock.Servers[server.name] = toollock.Diff(server.approvedOrNothing(), next), next
			noteApprovals(stdio, reviewFolder(server.name, path), next, server.showed)
		}
		return nil
	})
	for _, server := range servers {
		if server.err = err; err != nil {
			continue
		}
		noteTwoTexts(stdio, server)
		// What was blocked of an earlier release must not be approved later by mistake.
		isSettled := func(item toollock.Item) bool { return len(server.changes) > 0 || server.showed(item) }
		noteUnsettled(stdio, settle(ctx, reviewFolder(server.name, path), isSettled))
	}
}

// showed reports whether the server has just declared an item.
func (s *surveyedServer) showed(item toollock.Item) bool {
	return s.current.Covers(item.Category) && s.current.Allows(item)
}

// checkNoSecretIn stops a server that repeats its own credentials in what it
// declares, since the lock is meant to be shared.
func checkNoSecretIn(server *surveyedServer) error {
	if repeatsSecret(server.current.Canonical(), server.source.target) {
		return exit.WithFix(errors.New("not pinned: its tools or instructions repeat a credential that it was given"),
			"the lock would publish that credential; have the server leave it out")
	}
	return nil
}
