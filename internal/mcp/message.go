package mcp

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/internal/jsonrpc"
)

// The methods that Kedge acts on.
const (
	MethodInitialize  = "initialize"
	MethodInitialized = "notifications/initialized"
	MethodDiscover    = "server/discover"
	MethodListTools   = "tools/list"
	MethodCallTool    = "tools/call"
	MethodListChanged = "notifications/tools/list_changed"
	MethodCancelled   = "notifications/cancelled"
	MethodListen      = "subscriptions/listen"
	MethodGetTask     = "tasks/get"
	MethodTaskResult  = "tasks/result"

	MethodListPrompts      = "prompts/list"
	MethodGetPrompt        = "prompts/get"
	MethodPromptsChanged   = "notifications/prompts/list_changed"
	MethodListTemplates    = "resources/templates/list"
	MethodResourcesChanged = "notifications/resources/list_changed"
)

// Keys in _meta that take the handshake's place from revision 2026-07-28.
const (
	MetaRevision     = "io.modelcontextprotocol/protocolVersion"
	MetaCapabilities = "io.modelcontextprotocol/clientCapabilities"
	MetaClientInfo   = "io.modelcontextprotocol/clientInfo"
	MetaSubscription = "io.modelcontextprotocol/subscriptionId"
	MetaServerInfo   = "io.modelcontextprotocol/serverInfo"
)

// A Frame is one line on the wire: a message, or a batch of them.
type Frame struct {
	Line     []byte // ends in a newline
	Messages []Message
	batch    bool
}

// A Message is a request, a notification or a response.
type Message struct {
	canon.Value
	Method         string // "" in a response
	ID             canon.Value
	Params, Result canon.Value

	// InputSchema, if the sender of a tool call sets it, tells the HTTP transport
	// which arguments the server wants repeated in headers.
	InputSchema canon.Value
}

// IsRequest reports whether m expects an answer.
func (m Message) IsRequest() bool { return m.Method != "" && m.ID.Exists() }

// Revision returns the revision that a handshake-free request names, or "".
func (m Message) Revision() string { return m.Params.Get("_meta").Get(MetaRevision).Text() }

// Key returns an id in a form that is equal exactly when ids are.
func Key(id canon.Value) string {
	key, _ := id.Append(make([]byte, 0, 32), canon.RFC8785)
	return string(key)
}

// Parse reads a line, and refuses one that two parsers could read differently.
func Parse(line []byte) (Frame, error) {
	root, err := canon.Parse(line)
	if err != nil {
		return Frame{}, err
	}
	// A lone surrogate or a number past the range of a double has no canonical form.
	if _, err := root.Sum(canon.RFC8785, nil); err != nil {
		return Frame{}, err
	}
	// To JSON it is white space, but Python ends a line there.
	if bytes.IndexByte(root.Raw(), '\r') >= 0 {
		return Frame{}, errors.New("a carriage return inside a message")
	}
	if root.Kind() != canon.Array {
		message, err := ParseMessage(root)
		return Frame{Line: line, Messages: []Message{message}}, err
	}
	frame := Frame{Line: line, batch: true}
	for _, element := range root.Elements() {
		message, err := ParseMessage(element)
		if err != nil {
			return Frame{}, err
		}
		frame.Messages = append(frame.Messages, message)
	}
	return frame, nil
}

var judgedMethods = []string{MethodInitialize, MethodDiscover, MethodListTools, MethodCallTool, MethodListPrompts, MethodGetPrompt, MethodListTemplates}

// ParseMessage is Parse for one message that is already parsed as JSON.
func ParseMessage(value canon.Value) (Message, error) {
	method := value.Get("method")
	m := Message{Value: value, Method: method.Text(), ID: value.Get("id"), Params: value.Get("params"), Result: value.Get("result")}
	if err := errors.Join(jsonrpc.CheckMessage(value), jsonrpc.CheckSpelling(m.Method, judgedMethods...)); err != nil {
		return m, err
	}
	isResponse := m.Result.Exists() || value.Get("error").Exists()
	hasID := m.ID.Kind() == canon.String || m.ID.Kind() == canon.Number
	switch {
	case method.Exists() && isResponse:
		return m, errors.New("a message is both a request and a response")
	case m.Method == "" && !isResponse:
		return m, errors.New("not a JSON-RPC message")
	case !hasID && (m.IsRequest() || m.Result.Exists()):
		return m, errors.New("the id is not a string or a number")
	}
	return m, nil
}

// A Guess is what a lenient parser makes of a refused message. It serves only
// to tell whoever waits for that message that it will not come.
type Guess struct {
	ID        canon.Value
	IsRequest bool
}

// GuessIDs returns a Guess for each message in line that seems to have an id.
func GuessIDs(line []byte) []Guess {
	if !bytes.HasPrefix(bytes.TrimSpace(line), []byte("[")) {
		line = fmt.Appendf(nil, "[%s]", line)
	}
	var messages []struct{ ID, Method json.RawMessage }
	_ = json.Unmarshal(line, &messages)
	var guesses []Guess
	for _, message := range messages {
		if id, _ := canon.Parse(message.ID); id.Kind() == canon.String || id.Kind() == canon.Number {
			guesses = append(guesses, Guess{id, message.Method != nil})
		}
	}
	return guesses
}

// JSON-RPC's error codes.
const (
	CodeInvalidRequest = -32600
	CodeNoSuchMethod   = -32601
	CodeInvalidParams  = -32602
	CodeInternal       = -32603
)

// An Error is a JSON-RPC error that a server answered with.
type Error struct {
	Code    int64
	Message string
}

func (e *Error) Error() string { return fmt.Sprintf("%s (JSON-RPC error %d)", e.Message, e.Code) }

// Outcome returns a response's result, or its error as an *Error.
func (m Message) Outcome() (canon.Value, error) {
	if failure := m.Get("error"); failure.Kind() > canon.Null {
		code, _ := failure.Get("code").Int()
		return canon.Value{}, &Error{code, failure.Get("message").Text()}
	}
	return m.Result, nil
}

// ErrorResponse returns the text of an error response. A missing id is null.
func ErrorResponse(id canon.Value, code int, message string) []byte {
	idText, _ := id.MarshalJSON()
	return fmt.Appendf(nil, `{"jsonrpc":"2.0","id":%s,"error":{"code":%d,"message":%s}}`,
		idText, code, canon.AppendString(nil, strings.ToValidUTF8(message, "\uFFFD")))
}

// NewFrame returns a message with these members, as canon.Marshal takes them.
func NewFrame(members map[string]any) (Frame, error) {
	members["jsonrpc"] = "2.0"
	text, err := canon.Marshal(members)
	if err != nil {
		return Frame{}, err
	}
	return Parse(append(text, '\n'))
}
