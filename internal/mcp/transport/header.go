package transport

import (
	"encoding/base64"
	"net/http"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/internal/mcp"
)

const (
	headerSession  = "Mcp-Session-Id"
	headerRevision = "Mcp-Protocol-Version"
)

// namedBy says which parameter of a method the Mcp-Name header repeats.
var namedBy = map[string]string{
	mcp.MethodCallTool: "name", "prompts/get": "name", "resources/read": "uri",
	mcp.MethodGetTask: "taskId", "tasks/update": "taskId", "tasks/cancel": "taskId",
}

// messageHeader returns the headers in which a handshake-free request repeats
// parts of its body, for routers that do not read it.
func messageHeader(m mcp.Message) http.Header {
	header := http.Header{}
	if m.Revision() == "" {
		return header
	}
	header.Set(headerRevision, m.Revision())
	header.Set("Mcp-Method", m.Method)
	if parameter, ok := namedBy[m.Method]; ok {
		header.Set("Mcp-Name", headerText(m.Params.Get(parameter).Text()))
	}
	addArguments(header, m.InputSchema, m.Params.Get("arguments"))
	return header
}

func addArguments(header http.Header, schema, arguments canon.Value) {
	for name, property := range schema.Get("properties").Members() {
		argument := arguments.Get(name)
		addArguments(header, property, argument)
		suffix := property.Get(mcp.HeaderKeyword).Text()
		if text, ok := primitiveText(argument); ok && httpguts.ValidHeaderFieldName(suffix) {
			header.Set("Mcp-Param-"+suffix, headerText(text))
		}
	}
}

func primitiveText(value canon.Value) (string, bool) {
	switch value.Kind() {
	case canon.String:
		return value.Text(), true
	case canon.Bool:
		return strconv.FormatBool(value.Bool()), true
	}
	integer, ok := value.Int()
	return strconv.FormatInt(integer, 10), ok
}

// headerText wraps text that a header could not carry as it is.
func headerText(text string) string {
	const prefix, suffix = "=?base64?", "?="
	isPlain := !strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' }) &&
		text == strings.TrimSpace(text) &&
		(!strings.HasPrefix(text, prefix) || !strings.HasSuffix(text, suffix))
	if isPlain {
		return text
	}
	return prefix + base64.StdEncoding.EncodeToString([]byte(text)) + suffix
}
