package cli

import "github.com/spf13/cobra"

func (a *app) mcpCommand() *cobra.Command {
	commands := []*cobra.Command{
		a.mcpPinCommand(), a.mcpCheckCommand(), a.mcpGuardCommand(), a.mcpInstallCommand(),
		a.mcpAttestCommand(), a.mcpVerifyCommand(), a.mcpManifestCommand(),
	}
	return parentCommand("mcp", "Pin, check and guard the tools of MCP servers", append(commands, a.mcpContractCommands()...)...)
}
