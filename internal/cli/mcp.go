package cli

import "github.com/spf13/cobra"

func (a *app) mcpCommand() *cobra.Command {
	return parentCommand("mcp", "Pin, check and guard the tools of MCP servers", a.mcpContractCommands()...)
}
