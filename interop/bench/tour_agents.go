package main

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"iter"
	"path/filepath"
	"strings"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"

	"github.com/kedge-acdp/kedge/a2a"
	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/client"
	"github.com/kedge-acdp/kedge/keyfile"
)

// This file has the tour's commands for MCP and A2A.

func (t *tour) tools() {
	const many = "n/10 tools"
	t.write("tools.json", t.Tools(t.size/10))
	t.write("changed.json", t.Tools(t.size/10))
	name := strings.Fields(t.time(many, "mcp hash tools.json"))[1]
	t.time("the same", "mcp pin many --accept --tools tools.json")
	t.time("the same", "mcp check many --tools tools.json")
	t.time("the same", "mcp deny many "+name)
	t.time("the same", "mcp approve many "+name)
	t.time("the same", "mcp attest many --visibility public")
	t.time("all of them changed", "mcp pin many --accept --tools changed.json")
	t.time("", "mcp review")
	t.time("", "mcp selftest")

	t.save("governed.json", "["+list(t.size/10, `{"name":"t%[1]d","annotations":{"cesteral":{"contractId":"a.t%[1]d.v1","contractPlatformSlug":"a","contractToolSlug":"t%[1]d","schemaVersion":1}}}`, ",")+"]")
	t.time(many, "mcp manifest write --package a --package-version 1.0.0 --tools governed.json -o manifest.json")
	t.time("the same", "mcp manifest check manifest.json --tools governed.json")
	t.save("secret", strings.Repeat("s", 32))
	t.save("token", t.time("the same", "mcp token mint t0 --tools governed.json --subject ops --secret-file secret"))
	t.time("the same", "mcp token verify t0 token --tools governed.json --secret-file secret")
}

// calls puts the guard in front of Kedge's own MCP server.
func (t *tour) calls() {
	t.save(".mcp.json", fmt.Sprintf(`{"mcpServers":{"own":{"command":%q,"args":["mcp","serve"]}}}`, t.kedge.Binary))
	t.time("one live server", "mcp pin --config .mcp.json")
	t.time("", "mcp install --config .mcp.json --absolute")
	t.time("", "mcp status")

	const arguments = "mcp guard own --record --visibility public -- ./kedge mcp serve"
	lines := strings.Split(`{"jsonrpc":"2.0","id":"i","method":"initialize","params":{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"tour","version":"1"}}}
{"jsonrpc":"2.0","method":"notifications/initialized"}
`+list(t.size, `{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":{"name":"search","arguments":{"words":"unheard"}}}`, "\n"), "\n")
	guard, last := t.command(strings.Fields(arguments)...), make(chan string, 1)
	to, from := must(guard.StdinPipe()), must(guard.StdoutPipe())
	go func() { last <- converse(lines, to, from) }()
	t.note("n recorded calls to `mcp serve`", arguments, measure(guard))
	t.save("result.json", <-last)
	t.time("one of them", "mcp verify result.json --signer "+t.me)
	t.time("n calls in the journal", "mcp log")
	t.time("n calls at the registry", "mcp log --signer "+t.me)
}

// converse sends each line to an MCP server, and waits for the answer to each request.
func converse(lines []string, to io.WriteCloser, from io.Reader) (last string) {
	defer to.Close()
	answers := bufio.NewReader(from)
	for _, line := range lines {
		must(fmt.Fprintln(to, line))
		if strings.Contains(line, `"id"`) {
			last = must(answers.ReadString('\n'))
		}
	}
	return last
}

func (t *tour) artifacts() {
	signer := must(keyfile.Load(filepath.Join(t.kedge.Home, "other.key"), nil))
	producer := must(a2a.NewProducer(a2a.Config{Signer: signer, Visibility: acdp.Public, Client: client.Config{Registry: t.registry}}))
	agent := a2asrv.AgentExecutorFunc(func(_ context.Context, request *a2asrv.ExecutorContext) iter.Seq2[sdk.Event, error] {
		task := &sdk.Task{ID: request.TaskID, ContextID: request.ContextID, Status: sdk.TaskStatus{State: sdk.TaskStateCompleted}}
		for range t.size / 10 {
			task.Artifacts = append(task.Artifacts, &sdk.Artifact{ID: sdk.NewArtifactID(), Parts: sdk.ContentParts{sdk.NewTextPart(string(t.Draft(usualRows)))}})
		}
		return func(yield func(sdk.Event, error) bool) { yield(task, nil) }
	})
	request := &sdk.SendMessageRequest{Message: sdk.NewMessage(sdk.MessageRoleUser, sdk.NewTextPart("Report"))}
	t.write("task.json", must(json.Marshal(must(a2asrv.NewHandler(producer.Wrap(agent)).SendMessage(context.Background(), request)))))
	t.time("a task with n/10 artifacts", "a2a verify task.json --signer "+signer.DID())
}
