// Package mcp holds the subcommands of kedge mcp.
package mcp

import (
	"github.com/spf13/cobra"

	"github.com/kedge-acdp/kedge/internal/cli/cmdline"
	"github.com/kedge-acdp/kedge/internal/cli/connection"
	"github.com/kedge-acdp/kedge/internal/cli/console"
	"github.com/kedge-acdp/kedge/internal/cli/identity"
)

// Command returns kedge mcp.
func Command(stdio *console.Console, user *identity.User, conn *connection.Options) *cobra.Command {
	return cmdline.ParentCommand("mcp", "Pin, check and guard the tools of MCP servers",
		pinCommand(stdio, conn), checkCommand(stdio, conn), guardCommand(stdio, user, conn), installCommand(stdio, user, conn), statusCommand(stdio),
		loginCommand(stdio, conn), logoutCommand(stdio, conn),
		attestCommand(stdio, user, conn), logCommand(stdio, user, conn), verifyCommand(stdio, conn), manifestCommand(stdio, conn),
		reviewCommand(stdio), approveCommand(stdio), denyCommand(stdio),
		serveCommand(stdio, user, conn), hashCommand(stdio), tokenCommand(stdio), selftestCommand(stdio))
}
