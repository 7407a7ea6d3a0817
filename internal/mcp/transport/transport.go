// Package transport connects to MCP servers: over stdio, streamable HTTP or HTTP+SSE.
package transport

import (
	"context"
	"errors"
	"io"

	"github.com/kedge-acdp/kedge/internal/mcp"
)

// Connect reaches the server. Its standard error goes to stderr. The connection
// breaks off when ctx ends, and must still be closed.
func Connect(ctx context.Context, target mcp.Target, stderr io.Writer) (mcp.Conn, error) {
	switch {
	case len(target.Command) > 0:
		return startProcess(ctx, target, stderr)
	case target.URL != "":
		return connectRemote(ctx, target, stderr)
	}
	return nil, errors.New("the server has neither a command nor a URL")
}
