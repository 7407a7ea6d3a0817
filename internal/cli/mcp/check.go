package mcp

import (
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
	"github.com/kedge-acdp/kedge/toollock"
)

func checkCommand(stdio *console.Console, conn *connection.Options) *cobra.Command {
	var (
		flags        serverFlags
		attested     attestationFlags
		sarif        bool
		requireGuard bool
	)
	cmd := &cobra.Command{
		Use:   "check NAME (-- COMMAND... | --url URL | --tools FILE) | check --config FILE [NAME]...",
		Short: "Compare a server's tools with the lock",
		Long: `Compare what a server declares with what was pinned or attested, field by field, and
show what the fixed rules find in it. Denied tools and approved variants are no change.

Exits 0 if nothing changed, 1 if anything did, 2 on bad usage or a list
that is refused, and 3 if a server gave no answer.`,
		Example: `  kedge mcp check files -- npx @modelcontextprotocol/server-filesystem .
  kedge mcp check --config .mcp.json --sarif > mcp.sarif`,
		DisableFlagsInUseLine: true,
		RunE: func(cmd *cobra.Command, args []string) error {
			if sarif && cmdline.IsTyped(cmd.Flags(), "json") && stdio.JSON {
				return errors.New("choose one of --json and --sarif")
			}
			if requireGuard && flags.config == "" {
				return errors.New("--require-guard needs --config")
			}
			servers, err := chooseServers(stdio, cmd, &flags, args)
			if err != nil {
				return err
			}
			if requireGuard {
				requireGuards(servers)
			}
			if err := findApprovals(stdio, conn, cmd, servers, &attested); err != nil {
				return err
			}
			surveyServers(cmd.Context(), stdio, conn, servers, func(*surveyedServer) canon.Algorithm { return contracthash.Default })
			return checkServers(stdio, servers, sarif, cmd.Root().Version)
		},
	}
	flags.register(cmd)
	attested.register(cmd)
	cmd.Flags().BoolVar(&requireGuard, "require-guard", false, "also fail if a server of the configuration has no guard")
	cmd.Flags().BoolVar(&sarif, "sarif", false, "print the changes as SARIF 2.1.0, for code scanning")
	return cmd
}

// findApprovals fills in what is approved for each server. In a configuration,
// a server that is not pinned is a finding; named by itself, it is a mistake.
func findApprovals(stdio *console.Console, conn *connection.Options, cmd *cobra.Command, servers []*surveyedServer, flags *attestationFlags) (err error) {
	if err := flags.check(cmd); err != nil {
		return err
	}
	if flags.reference != "" && len(servers) != 1 {
		return exit.WithFix(errors.New("an attestation approves one server"), "name that server after --config FILE")
	}
	var locked []*surveyedServer
	for _, server := range servers {
		source := *flags
		if guard := server.guard; guard != nil && flags.reference == "" && !cmd.Flags().Changed("lock") {
			source = attestationFlags{guard.Options.Get("attestation"), guard.Options.All("signer")}
		}
		if source.reference == "" {
			locked = append(locked, server)
		} else if server.attested = true; server.err == nil {
			server.pinned, server.err = readAttestedEntry(cmd.Context(), conn, source)
		}
	}
	if len(locked) == 0 || cmd.Flags().Changed("config") {
		return findPins(stdio, locked, readLock)
	}
	locked[0].pinned, err = readPinnedEntry(stdio, locked[0].lock, locked[0].name)
	return err
}

func checkServers(stdio *console.Console, servers []*surveyedServer, sarif bool, version string) (err error) {
	examineServers(stdio, servers)
	code, advice := exit.Yes, ""
	for _, server := range servers {
		if server.err != nil {
			continue
		}
		server.changes = driftOf(stdio, server)
		noteUnpinnedPrompts(stdio, server)
		if len(server.changes) > 0 || server.pinned == nil {
			code, advice = exit.No, "To accept this, run kedge mcp pin for the same server."
			if server.attested {
				advice = "To accept this, the attestation's signer runs kedge mcp pin and kedge mcp attest."
			}
		}
	}
	if sarif {
		err = stdio.PrintJSON(sarifLog(stdio, servers, version))
	} else {
		err = printServers(stdio, servers, false)
	}
	if err != nil {
		return err
	}
	if advice != "" {
		stdio.Stderr.Line("%s", advice)
	}
	return code.Worse(reportMissingGuards(stdio, servers)).Worse(reportErrors(stdio, servers)).Err()
}

func driftOf(stdio *console.Console, server *surveyedServer) []toollock.Change {
	changes := server.approvedOrNothing().Drift(server.current)
	if server.pinned == nil {
		changes = toollock.Diff(&toollock.Entry{}, server.current)
	}
	if server.source.savedList == "" {
		return changes
	}
	if slices.ContainsFunc(server.approvedOrNothing().Items(), func(item toollock.Item) bool { return item.Category != toollock.Tools }) {
		stdio.Stderr.Line("A saved list has no instructions, prompts or templates, so those in the lock were not checked.")
	}
	// A saved list is what one client saw, and it does not say which.
	fromMinimal, fromFull := toolChangesFor(toollock.Minimal, changes), toolChangesFor(toollock.Full, changes)
	if len(fromFull) < len(fromMinimal) {
		return fromFull
	}
	return fromMinimal
}

func toolChangesFor(client toollock.Client, changes []toollock.Change) (seen []toollock.Change) {
	for _, change := range changes {
		if change.Category == toollock.Tools && slices.Contains(change.Clients, client) {
			change.Clients = nil
			seen = append(seen, change)
		}
	}
	return seen
}

func noteUnpinnedPrompts(stdio *console.Console, server *surveyedServer) {
	if server.pinned == nil || server.pinned.Covers(toollock.Prompts) || !server.current.Covers(toollock.Prompts) {
		return
	}
	fix := "run kedge mcp pin again"
	if server.attested {
		fix = "the attestation's signer runs kedge mcp pin and kedge mcp attest again"
	}
	stdio.Note(fmt.Sprintf("%s: its pin says nothing of prompts and resource templates, so they are not checked and the guard lets them pass; to pin them, %s", server.name, fix))
}
