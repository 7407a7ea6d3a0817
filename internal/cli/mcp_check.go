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
		flags    mcpServerFlags
		attested mcpAttestationFlags
		sarif    bool
	)
	cmd := &cobra.Command{
		Use:   "check NAME (-- COMMAND... | --url URL | --tools FILE) | check --config FILE [NAME]...",
		Short: "Compare a server's tools with the lock",
		Long: `Compare what a server declares with what was pinned or attested, field by field.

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
			if err := a.findMCPApprovals(cmd, servers, &attested); err != nil {
				return err
			}
			a.surveyMCPServers(cmd.Context(), servers, func(*mcpServer) canon.Algorithm { return contracthash.Default })
			return a.checkMCPServers(servers, sarif)
		},
	}
	flags.register(cmd)
	attested.register(cmd)
	cmd.Flags().BoolVar(&sarif, "sarif", false, "print the changes as SARIF 2.1.0, for code scanning")
	return cmd
}

// findMCPApprovals fills in what is approved for each server. In a configuration,
// a server that is not pinned is a finding; named by itself, it is a mistake.
func (a *app) findMCPApprovals(cmd *cobra.Command, servers []*mcpServer, flags *mcpAttestationFlags) (err error) {
	if err := flags.check(cmd); err != nil {
		return err
	}
	if flags.reference != "" && len(servers) != 1 {
		return withFix(errors.New("an attestation approves one server"), "name that server after --config FILE")
	}
	var locked []*mcpServer
	for _, server := range servers {
		source := *flags
		if guard := server.guard; guard != nil && flags.reference == "" && !cmd.Flags().Changed("lock") {
			source = mcpAttestationFlags{guard.Attestation, guard.Signers}
		}
		if source.reference == "" {
			locked = append(locked, server)
		} else if server.attested = true; server.err == nil {
			server.pinned, server.err = a.readAttestedEntry(cmd.Context(), source)
		}
	}
	if len(locked) == 0 || cmd.Flags().Changed("config") {
		return a.findMCPPins(locked, a.readMCPLock)
	}
	locked[0].pinned, err = a.readPinnedMCPEntry(locked[0].lock, locked[0].name)
	return err
}

func (a *app) checkMCPServers(servers []*mcpServer, sarif bool) (err error) {
	code, advice := exitYes, ""
	for _, server := range servers {
		if server.err != nil {
			continue
		}
		server.changes = a.mcpDrift(server)
		if len(server.changes) > 0 || server.pinned == nil {
			code, advice = exitNo, "To accept this, run kedge mcp pin for the same server."
			if server.attested {
				advice = "To accept this, the attestation's signer runs kedge mcp pin and kedge mcp attest."
			}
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
	if advice != "" {
		a.talk.Line("%s", advice)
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
