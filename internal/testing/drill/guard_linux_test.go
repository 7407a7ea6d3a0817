package drill

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"
)

// What the tool server does with call number n, by n modulo behaviours.
const (
	behaviours = 50

	answersError = 7
	neverAnswers = 9  // and the client cancels
	isNotPinned  = 11 // the client names another tool
	losesDigits  = 13
)

// With "tool-server VERSION FILE" the test binary is an MCP server that notes each call
// in FILE before it answers.
func init() {
	if len(os.Args) != 4 || os.Args[1] != "tool-server" {
		return
	}
	version, seen := os.Args[2], must(os.OpenFile(os.Args[3], os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600))
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		var request struct {
			ID     json.RawMessage
			Method string
			Params struct{ Arguments struct{ N int } }
		}
		must(0, json.Unmarshal(lines.Bytes(), &request))
		answer := `"error":{"code":-32601,"message":"no"}`
		switch request.Method {
		case "initialize":
			answer = `"result":{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"drill","version":"` + version + `"}}`
		case "tools/list":
			answer = `"result":{"tools":[{"name":"work","inputSchema":{"type":"object"}}]}`
		case "tools/call":
			fmt.Fprintln(seen, version, request.Params.Arguments.N)
			answer = answerTo(request.Params.Arguments.N)
		}
		if request.ID != nil && answer != "" {
			fmt.Printf(`{"jsonrpc":"2.0","id":%s,%s}`+"\n", request.ID, answer)
		}
	}
	os.Exit(0)
}

func answerTo(n int) string {
	switch n % behaviours {
	case answersError:
		return `"error":{"code":1,"message":"no"}`
	case neverAnswers:
		return ""
	case losesDigits:
		return `"result":{"structuredContent":{"id":9007199254740993}}`
	}
	return `"result":{"content":[{"type":"text","text":"done"}]}`
}

// An account has a home with a key, and a lock that pins the tool server.
type account struct {
	t                 testing.TB
	program, home, id string
}

func newAccount(t testing.TB, program string) *account {
	a := &account{t: t, program: program, home: t.TempDir()}
	a.id = strings.TrimSpace(a.run("keygen", "--no-passphrase"))
	a.run("mcp", "pin", "drill", "--", must(os.Executable()), "tool-server", "0", os.DevNull)
	return a
}

func (a *account) command(args ...string) *exec.Cmd {
	command := exec.Command(a.program, args...)
	command.Dir, command.Env = a.home, []string{"HOME=" + a.home}
	return command
}

func (a *account) run(args ...string) string {
	a.t.Helper()
	command := a.command(args...)
	command.Stderr = a.t.Output()
	output, err := command.Output()
	if err != nil {
		a.t.Fatalf("kedge %s: %v", args, err)
	}
	return string(output)
}

// A guard is a kedge mcp guard process that records, with the test as its client.
type guard struct {
	*exec.Cmd
	requests io.WriteCloser
	answers  *bufio.Scanner
}

func (a *account) startGuard(registry, version, seen string) *guard {
	g := &guard{Cmd: a.command("mcp", "guard", "drill", "--record", "--registry", registry, "--", must(os.Executable()), "tool-server", version, seen)}
	g.requests, g.answers = must(g.StdinPipe()), bufio.NewScanner(must(g.StdoutPipe()))
	must(0, g.Start())
	fmt.Fprintln(g.requests, `{"jsonrpc":"2.0","id":"i","method":"initialize","params":{}}`)
	if !g.answers.Scan() {
		a.t.Errorf("a guard did not start: %v", g.Wait())
	}
	return g
}

// call reports whether an answer will come.
func (g *guard) call(n int) bool {
	tool := "work"
	if n%behaviours == isNotPinned {
		tool = "other"
	}
	fmt.Fprintf(g.requests, `{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":{"name":%q,"arguments":{"n":%[1]d}}}`+"\n", n, tool)
	if n%behaviours == neverAnswers {
		fmt.Fprintf(g.requests, `{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":%d}}`+"\n", n)
	}
	return n%behaviours != neverAnswers
}

func (g *guard) kill() {
	_ = g.Process.Kill()
	_ = g.Wait()
}
