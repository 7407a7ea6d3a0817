package mcptest

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"syscall"
	"time"
)

type request struct {
	ID     json.RawMessage
	Method string
	Params struct {
		Cursor       *string
		Arguments    struct{ Size int }
		Capabilities struct{ Sampling any }
	}
}

// serveRaw speaks revision 2025-06-18, and sends the tools as they are written.
func serveRaw(spec Spec) error {
	lines := bufio.NewScanner(os.Stdin)
	tools := spec.Tools
	for lines.Scan() {
		var r request
		if err := json.Unmarshal(lines.Bytes(), &r); err != nil {
			return err
		}
		if r.ID == nil || r.Method == "" || misbehave(spec.Fault, r) {
			continue
		}
		switch r.Method {
		case "initialize":
			if r.Params.Capabilities.Sampling != nil {
				tools = append(tools, spec.FullTools...)
			}
			instructions, _ := json.Marshal(spec.Instructions)
			more := ""
			if spec.Prompts != nil || spec.Templates != nil {
				more = `,"prompts":{},"resources":{}`
			}
			answer(r, `{"protocolVersion":"2025-06-18","capabilities":{"tools":{}%s},"serverInfo":{"name":"raw","version":"1"},"instructions":%s}`, more, instructions)
		case "prompts/list":
			prompts, _ := json.Marshal(spec.Prompts)
			answer(r, `{"prompts":%s}`, prompts)
		case "prompts/get":
			answer(r, `{"messages":[]}`)
		case "resources/templates/list":
			templates, _ := json.Marshal(spec.Templates)
			answer(r, `{"resourceTemplates":%s}`, templates)
		case "tools/list":
			answerPage(r, tools, spec.PageSize)
		case "tools/call":
			answer(r, `{"content":[{"type":"text","text":"ok%s"}]}`, strings.Repeat(".", r.Params.Arguments.Size))
		default:
			fmt.Printf(`{"jsonrpc":"2.0","id":%s,"error":{"code":-32601,"message":"unknown method"}}`+"\n", r.ID)
		}
	}
	return lines.Err()
}

func answer(r request, result string, args ...any) {
	fmt.Printf(`{"jsonrpc":"2.0","id":%s,"result":%s}`+"\n", r.ID, fmt.Sprintf(result, args...))
}

// answerPage names page n+1 by n dots, so the second page's cursor is "".
func answerPage(r request, tools []json.RawMessage, size int) {
	page, cursor := 0, "null"
	if r.Params.Cursor != nil {
		page = len(*r.Params.Cursor) + 1
	}
	if tools = tools[page*size:]; size > 0 && len(tools) > size {
		tools, cursor = tools[:size], `"`+strings.Repeat(".", page)+`"`
	}
	texts := make([][]byte, len(tools))
	for i, tool := range tools {
		texts[i] = bytes.ReplaceAll(tool, []byte("\n"), nil)
	}
	answer(r, `{"tools":[%s],"nextCursor":%s}`, bytes.Join(texts, []byte(",")), cursor)
}

// misbehave reports whether it has dealt with the request.
func misbehave(fault string, r request) bool {
	switch {
	case fault == "chatty":
		fmt.Println("Listening... {not JSON")
		fmt.Println(`{"jsonrpc":"2.0","method":"notifications/message","params":{"level":"info","data":"hello"}}`)
		fmt.Println(`{"jsonrpc":"2.0","id":"nobody","result":{"tools":[]}}`)
		fmt.Printf(`{"jsonrpc":"2.0","id":%s,"method":"roots/list"}`+"\n", r.ID)
		fmt.Fprintln(os.Stderr, strings.Repeat("noise ", 50_000))
	case fault == "crash", fault == "crash-on-discover" && r.Method == "server/discover":
		fmt.Fprintf(os.Stderr, "starting\nfatal: \x1b[31mno database for %s\n", os.Getenv("API_TOKEN"))
		os.Exit(7)
	case fault == "ignore-discover":
		return r.Method == "server/discover"
	case fault == "endless" && r.Method == "tools/list":
		answer(r, `{"tools":[],"nextCursor":"again"}`)
		return true
	case fault == "hang" && r.Method == "tools/list":
		hang()
	}
	return false
}

// hang ignores requests to end, and has a child that does too. It names both.
func hang() {
	signal.Ignore(syscall.SIGTERM)
	child := exec.Command("sleep", "60")
	child.Stdout, child.Stderr = os.Stdout, os.Stderr
	if child.Start() == nil {
		fmt.Fprintf(os.Stderr, "processes %d %d\n", os.Getpid(), child.Process.Pid)
	}
	time.Sleep(time.Minute)
}
