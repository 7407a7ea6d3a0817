package contracthash

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"strings"

	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/internal/jsonrpc"
)

// TokenHeader is the HTTP header that carries a decision token.
const TokenHeader = "X-Cesteral-Decision-Token"

const maxMessage = 64 << 20

// JSON-RPC error codes.
const (
	codeParseError     = -32700
	codeInvalidRequest = -32600
)

// Middleware guards an MCP server's streamable HTTP handler. A tools/call of a tool
// in contracts reaches next only with a good token; other messages pass unchanged.
// A refused call gets a JSON-RPC error with the [Reason] in data.reasonCode.
//
// A message that next might read differently is refused, whatever it calls: one with
// a duplicate name, or with "Method" for "method". So is a batch with a guarded call.
func (v *Verifier) Middleware(contracts map[string]Contract, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxMessage))
		if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
			replyError(w, http.StatusRequestEntityTooLarge, canon.Value{}, codeInvalidRequest, "the message is larger than the limit of 64 MiB", nil)
			return
		}
		var call canon.Value
		if err == nil && len(body) > 0 {
			call, err = guardedCall(body, contracts)
		}
		if err != nil {
			replyUnreadable(w, err)
			return
		}
		ctx := r.Context()
		if params := call.Get("params"); call.Exists() {
			decision, refusal := v.verify(ctx, r.Header.Get(TokenHeader), contracts[params.Get("name").Text()], params.Get("arguments"))
			if refusal != nil {
				replyRefusal(w, call.Get("id"), refusal)
				return
			}
			ctx = context.WithValue(ctx, decisionKey{}, decision)
		}
		r = r.WithContext(ctx)
		r.Body = io.NopCloser(bytes.NewReader(body))
		next.ServeHTTP(w, r)
	})
}

type decisionKey struct{}

// DecisionFrom returns the token that [Verifier.Middleware] accepted for a request.
func DecisionFrom(ctx context.Context) (Decision, bool) {
	decision, ok := ctx.Value(decisionKey{}).(Decision)
	return decision, ok
}

// guardedCall returns the message in body if it needs a token.
func guardedCall(body []byte, contracts map[string]Contract) (canon.Value, error) {
	message, err := canon.Parse(body)
	if err != nil {
		return canon.Value{}, err
	}
	for _, part := range message.Elements() {
		if guarded, err := isGuarded(part, contracts); guarded || err != nil {
			return canon.Value{}, errors.Join(err, errors.New("a call that may need a decision token cannot be in a batch"))
		}
	}
	if guarded, err := isGuarded(message, contracts); !guarded {
		return canon.Value{}, err
	}
	return message, nil
}

func isGuarded(message canon.Value, contracts map[string]Contract) (bool, error) {
	if err := jsonrpc.CheckMembers(message, "method", "params"); err != nil || message.Get("method").Text() != "tools/call" {
		return false, err
	}
	params := message.Get("params")
	if err := jsonrpc.CheckMembers(params, "name", "arguments"); err != nil {
		return false, err
	}
	if params.Get("name").Kind() != canon.String {
		return false, errors.New("a tools/call needs params.name, as a string")
	}
	_, guarded := contracts[params.Get("name").Text()]
	return guarded, nil
}

func replyUnreadable(w http.ResponseWriter, err error) {
	code, message := codeInvalidRequest, err.Error()
	if syntax, ok := errors.AsType[*canon.Error](err); ok {
		code, message = codeParseError, syntax.Reason
	}
	replyError(w, http.StatusBadRequest, canon.Value{}, code, message, nil)
}

// replyRefusal answers a request with status 200, because MCP clients take 403 as a
// failed login and end the session.
func replyRefusal(w http.ResponseWriter, id canon.Value, refusal *TokenError) {
	status := http.StatusOK
	if id.Kind() != canon.String && id.Kind() != canon.Number {
		status, id = http.StatusForbidden, canon.Value{}
	}
	message := string(refusal.Reason) + ": " + refusal.Detail
	replyError(w, status, id, codeInvalidRequest, message, map[string]any{"reasonCode": refusal.Reason})
}

func replyError(w http.ResponseWriter, status int, id canon.Value, code int, message string, data map[string]any) {
	failure := map[string]any{"code": code, "message": strings.ToValidUTF8(message, "?")}
	if data != nil {
		failure["data"] = data
	}
	// The id goes back as it came, even where its canonical form would differ.
	reply, _ := canon.Marshal(map[string]any{"jsonrpc": "2.0", "id": canon.Raw(id.Raw()), "error": failure})
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(reply)
}
