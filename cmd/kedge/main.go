// Command kedge signs, publishes and verifies records of what AI agents did,
// runs a registry for them, and pins and guards MCP servers.
package main

import (
	"os"

	"github.com/kedge-acdp/kedge/internal/cli"
)

func main() {
	os.Exit(cli.Main(os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}
