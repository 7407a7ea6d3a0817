package transport

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"sync"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/kedge-acdp/kedge/internal/mcp"
	"github.com/kedge-acdp/kedge/internal/shell"
)

const helperTimeout = 10 * time.Second

// A headersHelper runs Target.HeadersHelper at first, and when its headers are refused.
type headersHelper struct {
	target mcp.Target
	stderr io.Writer

	mu     sync.Mutex
	header http.Header // nil if it must run
	runs   int
}

// headers also returns which run they come from.
func (h *headersHelper) headers(ctx context.Context) (_ http.Header, run int, err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.header == nil && h.target.HeadersHelper != "" {
		h.runs++
		if h.header, err = h.run(ctx); err != nil {
			err = fmt.Errorf("the headers helper: %w", err)
		}
	}
	return h.header, h.runs, err
}

// expire drops the headers of a run, and reports whether others may follow.
func (h *headersHelper) expire(run int) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	if run == h.runs {
		h.header = nil
	}
	return run > 0
}

// run never quotes the output in its errors.
func (h *headersHelper) run(ctx context.Context) (http.Header, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, helperTimeout, fmt.Errorf("no answer within %s", helperTimeout))
	defer cancel()
	command := within(h.target, shell.Command(ctx, h.target.HeadersHelper))
	// Helpers are written for Claude Code, which tells them the server in this way.
	command.Env = append(command.Env, "CLAUDE_CODE_MCP_SERVER_NAME="+h.target.Name, "CLAUDE_CODE_MCP_SERVER_URL="+h.target.URL)
	command.Stderr, command.WaitDelay = h.stderr, lastWords
	output, err := command.Output()
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	} else if err != nil && !errors.Is(err, exec.ErrWaitDelay) {
		return nil, err
	}
	var values map[string]string
	if json.Unmarshal(output, &values) != nil || values == nil {
		return nil, errors.New("it must print a JSON object of strings")
	}
	header := http.Header{}
	for name, value := range values {
		if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			return nil, errors.New("it printed a name or a value that no header can have")
		}
		header.Set(name, value)
	}
	return header, nil
}
