package jsonrpc

import (
	"errors"

	"github.com/kedge-acdp/kedge/canon"
)

// Names that decide what an MCP message means.
var (
	envelopeNames = []string{"jsonrpc", "id", "method", "params", "result", "error"}
	paramsNames   = []string{"name", "arguments", "_meta", "cursor", "taskId"}
	resultNames   = []string{
		"tools", "nextCursor", "instructions", "content", "structuredContent", "isError", "resultType", "_meta", "result",
		"prompts", "resourceTemplates",
	}
)

// CheckMessage refuses an MCP message with a member that could be taken for another.
func CheckMessage(message canon.Value) error {
	return errors.Join(CheckMembers(message, envelopeNames...), CheckMembers(message.Get("params"), paramsNames...), CheckResult(message.Get("result")))
}

// CheckResult is CheckMessage for a result by itself.
func CheckResult(result canon.Value) error { return CheckMembers(result, resultNames...) }
