// Package survey asks an MCP server what it declares.
package survey

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/internal/mcp"
	"github.com/kedge-acdp/kedge/internal/mcp/transport"
	"github.com/kedge-acdp/kedge/toollock"
)

// The newest revisions that Kedge asks for, with and without the handshake.
const (
	handshakeRevision = "2025-11-25"
	discoverRevision  = "2026-07-28"
)

// capabilities are what each kind of client declares. The full client's are
// frozen: a server may show it more tools with each one that is added.
var capabilities = map[toollock.Client]canon.Raw{
	toollock.Minimal: canon.Raw(`{}`),
	toollock.Full: canon.Raw(`{"elicitation":{"form":{},"url":{}},` +
		`"extensions":{"io.modelcontextprotocol/tasks":{},"io.modelcontextprotocol/ui":{"mimeTypes":["text/html;profile=mcp-app"]}},` +
		`"roots":{"listChanged":true},"sampling":{"context":{},"tools":{}},` +
		`"tasks":{"cancel":{},"list":{},"requests":{"elicitation":{"create":{}},"sampling":{"createMessage":{}}}}}`),
}

var clientInfo = map[string]any{"name": "kedge", "version": "1"}

// Run returns what a server declares to a minimal and to a fully capable
// client. The first tries the handshake first and the second tries without it,
// so a server that speaks both generations of the protocol is seen through both.
// An error ends with the server's last output.
func Run(ctx context.Context, target mcp.Target, limit time.Duration) (map[toollock.Client]toollock.View, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, limit, &TimeoutError{limit})
	defer cancel()
	s := &survey{target: target}
	minimal, err := s.view(ctx, toollock.Minimal, s.handshake, s.discover)
	if err != nil {
		return nil, s.explain(err)
	}
	full, err := s.view(ctx, toollock.Full, s.discover, s.handshake)
	if err != nil {
		return nil, s.explain(err)
	}
	return map[toollock.Client]toollock.View{toollock.Minimal: minimal, toollock.Full: full}, nil
}

// A TimeoutError reports a server that took too long.
type TimeoutError struct{ Limit time.Duration }

func (e *TimeoutError) Error() string { return fmt.Sprintf("no answer within %s", e.Limit) }

type survey struct {
	target          mcp.Target
	stderr, chatter tail
	handshakeTook   time.Duration // 0 until one has succeeded
}

// An opening begins a session, and returns the server's description of itself.
type opening func(context.Context, *session, toollock.Client) (canon.Value, error)

func (s *survey) view(ctx context.Context, client toollock.Client, first, second opening) (toollock.View, error) {
	session, err := openSession(ctx, s.target, &s.stderr, &s.chatter)
	if err != nil {
		return toollock.View{}, err
	}
	defer session.close()
	greeting, err := first(ctx, session, client)
	if isDeclined(err) && second != nil {
		var secondErr error
		if greeting, secondErr = second(ctx, session, client); secondErr == nil || isOfOtherRevision(err) {
			err = secondErr
		}
	}
	if err != nil && second != nil && s.handshakeTook > 0 && ctx.Err() == nil {
		// Some servers of the handshake's time crash or fall silent on any other opening.
		session.close()
		return s.view(ctx, client, second, nil)
	}
	if err != nil {
		return toollock.View{}, err
	}
	return readView(ctx, session, greeting)
}

var errOldServer = errors.New("the server does not speak revision " + discoverRevision)

// isDeclined reports whether a server that gave this error may take another opening.
func isDeclined(err error) bool {
	_, byServer := errors.AsType[*mcp.Error](err)
	_, byStatus := errors.AsType[transport.StatusError](err)
	return byServer || byStatus || errors.Is(err, errOldServer)
}

// isOfOtherRevision reports whether an error only says to try the other opening.
func isOfOtherRevision(err error) bool {
	declined, ok := errors.AsType[*mcp.Error](err)
	return ok && declined.Code == mcp.CodeUnsupportedRevision
}

func (s *survey) handshake(ctx context.Context, session *session, client toollock.Client) (canon.Value, error) {
	start := time.Now()
	session.meta = nil
	greeting, err := session.ask(ctx, mcp.MethodInitialize, map[string]any{
		"protocolVersion": handshakeRevision, "capabilities": capabilities[client], "clientInfo": clientInfo,
	})
	if err != nil {
		return greeting, err
	}
	s.handshakeTook = max(time.Since(start), 1)
	return greeting, session.send(map[string]any{"method": mcp.MethodInitialized})
}

func (s *survey) discover(ctx context.Context, session *session, client toollock.Client) (canon.Value, error) {
	if s.handshakeTook > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, 2*s.handshakeTook+2*time.Second)
		defer cancel()
	}
	session.meta = map[string]any{mcp.MetaRevision: discoverRevision, mcp.MetaCapabilities: capabilities[client], mcp.MetaClientInfo: clientInfo}
	greeting, err := session.ask(ctx, mcp.MethodDiscover, map[string]any{})
	if err != nil {
		return greeting, err
	}
	for _, revision := range greeting.Get("supportedVersions").Elements() {
		if revision.Text() == discoverRevision {
			return greeting, nil
		}
	}
	return greeting, errOldServer
}

func readView(ctx context.Context, session *session, greeting canon.Value) (toollock.View, error) {
	instructions := greeting.Get("instructions")
	if instructions.Kind() > canon.Null && instructions.Kind() != canon.String {
		return toollock.View{}, &RefusedError{errors.New(`"instructions" is not a string`)}
	}
	tools, err := mcp.List(toollock.Tools, func(params map[string]any) (canon.Value, error) {
		return session.ask(ctx, mcp.MethodListTools, params)
	})
	// A server is asked even if it declares no tools, since clients do that too.
	declaresTools := greeting.Get("capabilities").Get("tools").Exists()
	if declined, ok := errors.AsType[*mcp.Error](err); ok && declined.Code == mcp.CodeNoSuchMethod && !declaresTools {
		err = nil
	}
	view := toollock.View{Instructions: instructions.Text(), Tools: tools}
	if err == nil {
		err = addPrompts(ctx, session, greeting, &view)
	}
	return view, err
}

// A surveyError is a cause with what the server said, fit for a CI log.
type surveyError struct {
	cause error
	text  string
}

func (e *surveyError) Error() string { return e.text }
func (e *surveyError) Unwrap() error { return e.cause }

func (s *survey) explain(cause error) error {
	text := cause.Error() + s.stderr.quote("the server's last lines on stderr:") +
		s.chatter.quote("its last lines on stdout that are not messages:")
	return &surveyError{cause, s.target.Redact(text)}
}
