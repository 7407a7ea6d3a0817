package a2a_test

import (
	"context"
	"encoding/json"
	"errors"
	"iter"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"testing"
	"time"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aclient"
	"github.com/a2aproject/a2a-go/v2/a2aclient/agentcard"
	"github.com/a2aproject/a2a-go/v2/a2asrv"
	"github.com/a2aproject/a2a-go/v2/a2asrv/taskstore"
	"github.com/google/go-cmp/cmp"

	"github.com/kedge-acdp/kedge/a2a"
	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/client"
	"github.com/kedge-acdp/kedge/did"
	"github.com/kedge-acdp/kedge/internal/format/provenance"
	"github.com/kedge-acdp/kedge/registry"
	"github.com/kedge-acdp/kedge/registry/registrytest"
	"github.com/kedge-acdp/kedge/trust"
)

// The tests are named for the scenarios of the fixtures a2a-001 to a2a-008.

// A world is a registry, an agent on the SDK's server, and a customer with the SDK's client.
type world struct {
	*testing.T
	registry        *registrytest.Registry
	agent, customer *did.Signer
	card            *sdk.AgentCard
	remote          *a2aclient.Client
	scripts         chan []step
}

// A front stands between the agent and its registry, for each publish.
type front func(w http.ResponseWriter, r *http.Request, registry http.Handler)

func newWorld(t *testing.T, config a2a.Config, before front) *world {
	w := &world{
		T: t, registry: registrytest.Start(t, registry.Config{}), scripts: make(chan []step, 1),
		agent: registrytest.NewSigner(t), customer: registrytest.NewSigner(t),
	}
	proxy := httputil.NewSingleHostReverseProxy(must(url.Parse(w.registry.URL)))
	config.Client.Registry = w.serve(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		if before != nil && r.Method == http.MethodPost && r.URL.Path == "/contexts" {
			before(rw, r, proxy)
		} else {
			proxy.ServeHTTP(rw, r)
		}
	}))
	if config.Signer, config.Log = w.agent, slog.New(slog.NewTextHandler(t.Output(), nil)); config.Visibility == "" {
		config.Audience = []string{w.customer.DID()}
	}
	if config.Timeout == 0 {
		config.Timeout = 5 * time.Minute
	}
	producer, mux := must(a2a.NewProducer(config)), http.NewServeMux()
	address := w.serve(mux)
	card := &sdk.AgentCard{
		Name: "Tides", Capabilities: sdk.AgentCapabilities{Streaming: true},
		SupportedInterfaces: []*sdk.AgentInterface{sdk.NewAgentInterface(address+"/rpc", sdk.TransportProtocolJSONRPC)},
	}
	w.equal(producer.Declare(card), nil)
	tasks := taskstore.NewInMemory(nil)
	mux.Handle(a2asrv.WellKnownAgentCardPath, a2asrv.NewStaticAgentCardHandler(card))
	mux.Handle("/rpc", a2asrv.NewJSONRPCHandler(a2asrv.NewHandler(producer.Wrap(a2asrv.AgentExecutorFunc(w.execute)), a2asrv.WithTaskStore(tasks),
		a2asrv.WithLogger(slog.New(slog.DiscardHandler)), a2asrv.WithExecutorContextInterceptor(&a2asrv.ReferencedTasksLoader{Store: tasks}))))
	w.card = must(agentcard.DefaultResolver.Resolve(t.Context(), address))
	w.remote = must(a2aclient.NewFromCard(t.Context(), w.card))
	return w
}

func (w *world) serve(handler http.Handler) string {
	server := httptest.NewServer(handler)
	w.Cleanup(server.Close)
	return server.URL
}

// A step makes one of the agent's events. One that makes nil is the agent's error.
type step func(*a2asrv.ExecutorContext) sdk.Event

func (w *world) execute(_ context.Context, request *a2asrv.ExecutorContext) iter.Seq2[sdk.Event, error] {
	return func(yield func(sdk.Event, error) bool) {
		script := <-w.scripts
		if request.StoredTask == nil && !yield(sdk.NewSubmittedTask(request, request.Message), nil) {
			return
		}
		for _, next := range script {
			if event := next(request); event == nil {
				yield(nil, errors.New("the gauge is broken"))
				return
			} else if !yield(event, nil) {
				return
			}
		}
	}
}

const (
	more = 1 << iota // the chunk appends
	last
)

func chunk(flags int, artifact *sdk.Artifact) step {
	return func(r *a2asrv.ExecutorContext) sdk.Event {
		return &sdk.TaskArtifactUpdateEvent{TaskID: r.TaskID, ContextID: r.ContextID, Artifact: artifact, Append: flags&more != 0, LastChunk: flags&last != 0}
	}
}

func tides(parts ...*sdk.Part) *sdk.Artifact {
	return &sdk.Artifact{ID: "tides", Name: "Tide table", Parts: parts}
}

func say(flags int, text string) step { return chunk(flags, tides(sdk.NewTextPart(text))) }

func enter(state sdk.TaskState) step {
	return func(r *a2asrv.ExecutorContext) sdk.Event { return sdk.NewStatusUpdateEvent(r, state, nil) }
}

var done, pause = enter(sdk.TaskStateCompleted), enter(sdk.TaskStateInputRequired)

func ask(inputs ...acdp.ID) *sdk.Message {
	message := sdk.NewMessage(sdk.MessageRoleUser, sdk.NewTextPart("When is high water?"))
	if len(inputs) > 0 {
		a2a.Cite(message, inputs...)
	}
	return message
}

func reply(task *sdk.Task, inputs ...acdp.ID) *sdk.Message {
	message := ask(inputs...)
	message.TaskID, message.ContextID = task.ID, task.ContextID
	return message
}

// send returns the task as it is stored afterwards, and the chunks that were streamed.
func (w *world) send(message *sdk.Message, script ...step) (_ *sdk.Task, chunks []*sdk.TaskArtifactUpdateEvent) {
	w.Helper()
	w.scripts <- script
	var id sdk.TaskID
	for event, err := range w.remote.SendStreamingMessage(w.Context(), &sdk.SendMessageRequest{Message: message}) {
		if err != nil {
			w.Fatal(err)
		}
		id = event.TaskInfo().TaskID
		if chunk, ok := event.(*sdk.TaskArtifactUpdateEvent); ok {
			chunks = append(chunks, chunk)
		}
	}
	return must(w.remote.GetTask(w.Context(), &sdk.GetTaskRequest{ID: id})), chunks
}

func (w *world) produce(artifact *sdk.Artifact) *sdk.Task {
	task, _ := w.send(ask(), chunk(last, artifact), done)
	return task
}

func (w *world) verify(held a2a.Held) *trust.ArtifactResult {
	return a2a.Verify(w.Context(), w.registry.Client(w, w.customer), trust.SignedBy(w.agent.DID()), held)
}

// recordOf demands that the first artifact of a task verifies.
func (w *world) recordOf(task *sdk.Task) *acdp.Record {
	w.Helper()
	result := w.verify(a2a.Held{Artifact: task.Artifacts[0], Task: task.TaskInfo(), Card: w.card})
	if err := result.Err(); err != nil {
		w.Fatal(err)
	}
	return result.Record
}

func (w *world) fails(result *trust.ArtifactResult, verdict trust.Verdict, step trust.Step) {
	w.Helper()
	if result.Verdict() != verdict || result.FailedStep != step {
		w.Errorf("got %s at %q (%v), want %s at %q", result.Verdict(), result.FailedStep, result.Err(), verdict, step)
	}
}

func (w *world) activeRecords() (count int) {
	for _, err := range w.registry.Client(w, w.agent).Search(w.Context(), client.Query{Agent: w.agent.DID()}) {
		w.equal(err, nil)
		count++
	}
	return count
}

func (w *world) equal(got, want any) {
	w.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		w.Errorf("(-want +got)\n%s", diff)
	}
}

func link(artifact *sdk.Artifact) map[string]any {
	link, _ := artifact.Metadata[provenance.LinkKey].(map[string]any)
	return link
}

func clone[T any](value *T) (copied *T) {
	if err := json.Unmarshal(must(json.Marshal(value)), &copied); err != nil {
		panic(err)
	}
	return copied
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func prepare(change func(*a2a.Statement)) a2a.Config {
	return a2a.Config{Prepare: func(_ context.Context, s *a2a.Statement) error { change(s); return nil }}
}

func scenario(t *testing.T, name string, config a2a.Config, before front, play func(*world)) {
	t.Run(name, func(t *testing.T) {
		t.Parallel()
		play(newWorld(t, config, before))
	})
}
