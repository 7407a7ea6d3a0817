package guard

import (
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/internal/format/attestation"
	"github.com/kedge-acdp/kedge/internal/mcp"
	"github.com/kedge-acdp/kedge/internal/mcp/recorder"
)

// maxTasks is how many tasks are remembered. An older one that completes counts
// as a failed publish.
const maxTasks = 10_000

// recording is what RFC-ACDP-0019 §3 has a proxy remember.
type recording struct {
	handshake       canon.Value // the result of initialize
	discovered      canon.Value // the serverInfo of server/discover
	discoveredUntil time.Time

	tasks     map[string]*task
	taskOrder []string
}

// A task is a call whose result comes later, perhaps more than once.
type task struct {
	call    recorder.Call
	outcome func() recorder.Outcome // set when it first completes
}

func (r *recording) noteGreeting(method string, result canon.Value, now time.Time) {
	switch {
	case result.Kind() != canon.Object:
	case method == mcp.MethodInitialize:
		r.handshake = result
	default:
		milliseconds, _ := result.Get("ttlMs").Int()
		r.discovered = result.Get("_meta").Get(mcp.MetaServerInfo)
		r.discoveredUntil = now.Add(time.Duration(min(milliseconds, 1<<40)) * time.Millisecond)
	}
}

func (r *recording) noteTask(id string, call recorder.Call) {
	if r.tasks == nil {
		r.tasks = map[string]*task{}
	}
	if r.tasks[id] == nil {
		r.taskOrder = append(r.taskOrder, id)
	}
	r.tasks[id] = &task{call: call}
	if len(r.taskOrder) > maxTasks {
		delete(r.tasks, r.taskOrder[0])
		r.taskOrder = r.taskOrder[1:]
	}
}

// record returns nil unless response completes a call. Then it returns the
// function that publishes the record, and gives the response with its link.
func (g *guard) record(r *request, response mcp.Message) func() []byte {
	result := response.Result
	if r.Method == mcp.MethodGetTask {
		if result.Get("status").Text() != "completed" {
			return nil
		}
		result = result.Get("result")
	}
	var outcome func() recorder.Outcome
	switch {
	case result.Kind() != canon.Object:
	case r.Method == mcp.MethodCallTool:
		outcome = g.callOutcome(r, result)
	case r.Method == mcp.MethodGetTask, r.Method == mcp.MethodTaskResult:
		outcome = g.taskOutcome(r.Params.Get("taskId").Text(), response.Result, result)
	}
	if outcome == nil {
		return nil
	}
	return func() []byte {
		outcome := outcome()
		if outcome.Err != nil {
			g.logf("a result has no record: %v", outcome.Err)
		}
		return mcp.Replace(response.Value, result, outcome.Apply(result))
	}
}

func (g *guard) callOutcome(r *request, result canon.Value) func() recorder.Outcome {
	call := recorder.Call{Request: r.Message, Anchors: attestation.ToolAnchors(r.tool), StartedAt: r.sentAt}
	switch kind := result.Get("resultType"); {
	case kind.Text() == "task":
		g.recording.noteTask(strings.Clone(result.Get("taskId").Text()), call)
	case r.Params.Get("task").Exists() && result.Get("task").Exists() && !result.Get("content").Exists(): // revision 2025-11-25
		g.recording.noteTask(strings.Clone(result.Get("task").Get("taskId").Text()), call)
	case kind.Kind() <= canon.Null || kind.Text() == "complete":
		return g.publisher(call, result, result)
	}
	return nil
}

func (g *guard) taskOutcome(id string, envelope, result canon.Value) func() recorder.Outcome {
	task := g.recording.tasks[id]
	if task == nil {
		return g.failure("", errors.New("the call that made this task is not known"))
	}
	if task.outcome == nil {
		task.outcome = sync.OnceValue(g.publisher(task.call, envelope, result))
		task.call = recorder.Call{}
	}
	return task.outcome
}

// publisher fixes now what the record says. The envelope is the response's whole
// result, which for a task holds the tool's.
func (g *guard) publisher(call recorder.Call, envelope, result canon.Value) func() recorder.Outcome {
	done := recorder.Completion{Result: result, At: g.Now(), Revision: call.Request.Revision()}
	if done.Revision != "" {
		done.ServerInfo = g.recording.serverInfo(envelope, result, done.At)
	} else if handshake := g.recording.handshake; handshake.Exists() {
		done.Revision, done.ServerInfo = handshake.Get("protocolVersion").Text(), handshake.Get("serverInfo")
	} else {
		return g.failure(call.Tool(), errors.New("the result came before the answer to initialize"))
	}
	// The tool has run, so its record is due even if the client is leaving.
	return func() recorder.Outcome { return g.Recorder.Record(context.WithoutCancel(g.ctx), call, done) }
}

func (r *recording) serverInfo(envelope, result canon.Value, now time.Time) canon.Value {
	for _, source := range []canon.Value{envelope, result} {
		if info := source.Get("_meta").Get(mcp.MetaServerInfo); info.Exists() {
			return info
		}
	}
	if now.Before(r.discoveredUntil) {
		return r.discovered
	}
	return canon.Value{}
}

func (g *guard) failure(tool string, cause error) func() recorder.Outcome {
	return func() recorder.Outcome { return g.Recorder.Failure(tool, cause) }
}

// withoutTaskResult makes the client fetch a task's result, and so get its link.
func withoutTaskResult(notification mcp.Message) []byte {
	if !strings.HasPrefix(notification.Method, "notifications/tasks") || !notification.Params.Get("result").Exists() {
		return notification.Raw()
	}
	return mcp.Replace(notification.Value, notification.Params, mcp.WithoutMember(notification.Params, "result"))
}
