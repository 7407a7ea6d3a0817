package cli

import (
	"cmp"
	"errors"

	"github.com/spf13/cobra"

	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/contracthash"
	"github.com/kedge-acdp/kedge/toollock"
)

func (a *app) mcpCheckCommand() *cobra.Command {
	var (
		flags mcpServerFlags
		sarif bool
	)
	cmd := &cobra.Command{
		Use:   "check NAME (-- COMMAND... | --url URL | --tools FILE) | check --config FILE [NAME]...",
		Short: "Compare a server's tools with the lock",
		Long: `Compare what a server declares with what was pinned, field by field.

Exits 0 if nothing changed, 1 if a tool or the instructions did, 2 on bad usage or a list
that is refused, and 3 if a server gave no answer.`,
		Example: `  kedge mcp check files -- npx @modelcontextprotocol/server-filesystem .
  kedge mcp check --config .mcp.json --sarif > mcp.sarif`,
		DisableFlagsInUseLine: true,
		RunE: func(cmd *cobra.Command, args []string) error {
			if sarif && cmd.Flags().Changed("json") && a.json {
				return errors.New("choose one of --json and --sarif")
			}
			servers, err := a.chooseMCPServers(cmd, &flags, args)
			if err != nil {
				return err
			}
			if err := a.findMCPApprovals(servers, flags.config != ""); err != nil {
				return err
			}
			a.surveyMCPServers(cmd.Context(), servers, func(*mcpServer) canon.Algorithm { return contracthash.Default })
			return a.checkMCPServers(servers, sarif)
		},
	}
	flags.register(cmd)
	cmd.Flags().BoolVar(&sarif, "sarif", false, "print the changes as SARIF 2.1.0, for code scanning")
	return cmd
}

// findMCPApprovals fills in what is approved for each server. In a configuration,
// a server that is not pinned is a finding; named by itself, it is a mistake.
func (a *app) findMCPApprovals(servers []*mcpServer, fromConfig bool) (err error) {
	if fromConfig {
		return a.findMCPPins(servers, a.readMCPLock)
	}
	servers[0].pinned, err = a.readPinnedMCPEntry(servers[0].lock, servers[0].name)
	return err
}

func (a *app) checkMCPServers(servers []*mcpServer, sarif bool) (err error) {
	code := exitYes
	for _, server := range servers {
		if server.err != nil {
			continue
		}
		server.changes = a.mcpDrift(server)
		if len(server.changes) > 0 || server.pinned == nil {
			code = exitNo
		}
	}
	if sarif {
		err = a.printJSON(a.mcpSARIF(servers))
	} else {
		err = a.printMCPServers(servers, false)
	}
	if err != nil {
		return err
	}
	if code == exitNo {
		a.talk.Line("To accept this, run kedge mcp pin for the same server.")
	}
	return mcpExit(code.worse(a.reportMCPErrors(servers)))
}

func (a *app) mcpDrift(server *mcpServer) []toollock.Change {
	pinned := cmp.Or(server.pinned, &toollock.Entry{})
	if server.source.savedList == "" {
		return toollock.Diff(pinned, server.current)
	}
	// A saved list is what one client saw, and it does not say which.
	minimal, full := pinned.View(toollock.Minimal), pinned.View(toollock.Full)
	if minimal.Instructions+full.Instructions != "" {
		a.talk.Line("A saved list has no instructions, so those in the lock were not checked.")
	}
	saved := server.current.View(toollock.Minimal)
	fromMinimal := toollock.DiffViews(toollock.View{Tools: minimal.Tools}, saved)
	fromFull := toollock.DiffViews(toollock.View{Tools: full.Tools}, saved)
	if len(fromFull) < len(fromMinimal) {
		return fromFull
	}
	return fromMinimal
}
