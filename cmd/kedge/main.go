// Command kedge signs, publishes and verifies records of what AI agents did,
// runs a registry for them, and pins and guards MCP servers.
package main

import (
	"os"
	"runtime"

	"github.com/kedge-acdp/kedge/internal/cli"
)

// A stream of records leaves so little alive that Go would collect garbage every few
// milliseconds. Ballast counts as alive, and takes no memory since it is never touched.
const ballastBytes = 16 << 20

func main() {
	ballast := make([]byte, ballastBytes)
	code := cli.Main(os.Args[1:], os.Stdin, os.Stdout, os.Stderr)
	runtime.KeepAlive(ballast)
	os.Exit(code)
}
