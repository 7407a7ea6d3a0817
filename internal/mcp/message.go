package mcp

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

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
	MethodCancelTask  = "tasks/cancel"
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

	// Reconsider, if the sender sets it, is called where the frame met an expired
	// session, in place of sending it again in the new one.
	Reconsider func()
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

// Answered returns the key in pending of the request that an answer's id names.
// As in the official clients, "1" answers 1.
func Answered[T any](pending map[string]T, id canon.Value) string {
	key := Key(id)
	if _, ok := pending[key]; !ok && id.Kind() == canon.String {
		return id.Text()
	}
	return key
}

func isID(id canon.Value) bool { return id.Kind() == canon.String || id.Kind() == canon.Number }

// Parse reads a line, and refuses one whose meaning two parsers could read
// differently. The text of arguments and results may hold half an emoji.
func Parse(line []byte) (Frame, error) {
	root, err := canon.Parse(line)
	if err != nil {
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

var (
	identifierNames = []string{"id", "method", "name", "cursor", "nextCursor", "taskId", "resultType"}
	judgedMethods   = []string{MethodInitialize, MethodDiscover, MethodListTools, MethodCallTool, MethodListPrompts, MethodGetPrompt, MethodListTemplates}
)

// ParseMessage is Parse for one message that is already parsed as JSON.
func ParseMessage(value canon.Value) (Message, error) {
	method := value.Get("method")
	m := Message{Value: value, Method: method.Text(), ID: value.Get("id"), Params: value.Get("params"), Result: value.Get("result")}
	if err := errors.Join(
		jsonrpc.CheckMessage(value), jsonrpc.CheckSpelling(m.Method, judgedMethods...),
		checkIdentifiers(value), checkIdentifiers(m.Params), checkIdentifiers(m.Result),
	); err != nil {
		return m, err
	}
	isResponse := m.Result.Exists() || value.Get("error").Exists()
	switch {
	case method.Exists() && isResponse:
		return m, errors.New("a message is both a request and a response")
	case m.Method == "" && !isResponse:
		return m, errors.New("not a JSON-RPC message")
	case !isID(m.ID) && (m.IsRequest() || m.Result.Exists()):
		return m, errors.New("the id is not a string or a number")
	}
	return m, nil
}

// checkIdentifiers refuses a lone surrogate, which some parsers drop, and a number
// past the range of a double, where either would decide what a message means.
func checkIdentifiers(object canon.Value) error {
	for name, value := range object.Members() {
		if !utf8.ValidString(name) {
			return errors.New("a member's name has a lone surrogate")
		}
		if !slices.Contains(identifierNames, name) {
			continue
		}
		if _, err := value.Sum(canon.RFC8785, nil); err != nil {
			return err
		}
	}
	return nil
}

// JSON-RPC's error codes.
const (
	CodeInvalidRequest = -32600
	CodeNoSuchMethod   = -32601
	CodeInvalidParams  = -32602
	CodeInternal       = -32603
)

// CodeUnsupportedRevision is MCP's answer to a revision that a server does not speak.
const CodeUnsupportedRevision = -32022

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
