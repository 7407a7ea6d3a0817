package cli

import "github.com/spf13/cobra"

func (a *app) mcpContractCommands() []*cobra.Command {
	return []*cobra.Command{a.mcpHashCommand(), a.mcpTokenCommand(), a.mcpSelftestCommand()}
}
