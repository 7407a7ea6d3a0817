package main

import (
	"context"
	"iter"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"
	"github.com/rogpeppe/go-internal/testscript"

	"github.com/kedge-acdp/kedge/a2a"
	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/client"
	"github.com/kedge-acdp/kedge/keyfile"
)

func TestA2A(t *testing.T) {
	commands := map[string]scriptCommand{"ask-agent": askAgent, "replace": replace, "resave": resave, "expand": expand}
	maps.Copy(commands, serveCommands)
	runTranscripts(t, "a2a", commands)
}

// ask-agent KEY FILE saves the response of an agent on the A2A SDK, which makes the
// artifacts "tides" and "winds".
func askAgent(ts *testscript.TestScript, _ bool, args []string) {
	signer, err := keyfile.Load(ts.MkAbs(args[0]), nil)
	ts.Check(err)
	producer, err := a2a.NewProducer(a2a.Config{
		Signer: signer, Visibility: acdp.Public, Timeout: time.Minute, Client: client.Config{Registry: ts.Getenv("KEDGE_REGISTRY")},
	})
	ts.Check(err)
	agent := a2asrv.AgentExecutorFunc(func(_ context.Context, request *a2asrv.ExecutorContext) iter.Seq2[sdk.Event, error] {
		return func(yield func(sdk.Event, error) bool) {
			yield(&sdk.Task{ID: request.TaskID, ContextID: request.ContextID, Status: sdk.TaskStatus{State: sdk.TaskStateCompleted}, Artifacts: []*sdk.Artifact{
				{ID: "tides", Parts: sdk.ContentParts{sdk.NewTextPart("High water at Brest")}},
				{ID: "winds", Parts: sdk.ContentParts{sdk.NewTextPart("West, force 4")}},
			}}, nil)
		}
	})
	request := httptest.NewRequest(http.MethodPost, "/", strings.NewReader(
		`{"jsonrpc":"2.0","id":1,"method":"SendMessage","params":{"message":{"messageId":"m","role":"ROLE_USER","parts":[{"text":"Today?"}]}}}`))
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set(sdk.SvcParamVersion, string(sdk.Version))
	response := httptest.NewRecorder()
	a2asrv.NewJSONRPCHandler(a2asrv.NewHandler(producer.Wrap(agent))).ServeHTTP(response, request)
	ts.Check(os.WriteFile(ts.MkAbs(args[1]), response.Body.Bytes(), 0o600))
}
