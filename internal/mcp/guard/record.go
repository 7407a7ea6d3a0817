package guard

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/internal/format/trail"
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
	call      recorder.Call
	link      func() recorder.Link // set when it first completes
	isGivenUp bool
}

func (g *guard) noteGreeting(method string, result canon.Value) {
	switch r := &g.recording; {
	case result.Kind() != canon.Object:
	case method == mcp.MethodInitialize:
		r.handshake = result
		g.noteVersion(result.Get("serverInfo"))
	default:
		milliseconds, _ := result.Get("ttlMs").Int()
		r.discovered = result.Get("_meta").Get(mcp.MetaServerInfo)
		r.discoveredUntil = g.Now().Add(time.Duration(min(milliseconds, 1<<40)) * time.Millisecond)
		g.noteVersion(r.discovered)
	}
}

// noteVersion is for the calls that get no result, which would name it.
func (g *guard) noteVersion(serverInfo canon.Value) {
	if serverInfo.Exists() {
		g.trail.version.Store(strings.Clone(recorder.VersionIn(serverInfo)))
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
	var link func() recorder.Link
	switch r.Method {
	case mcp.MethodCallTool:
		link = g.callLink(r, response)
	case mcp.MethodGetTask, mcp.MethodCancelTask:
		status := result.Get("status").Text()
		if result = result.Get("result"); status == "completed" && r.Method == mcp.MethodGetTask {
			link = g.taskLink(r, response.Result, result)
		} else {
			g.noteTaskStatus(r, status)
		}
	case mcp.MethodTaskResult:
		link = g.taskLink(r, result, result)
	}
	if link == nil {
		return nil
	}
	return func() []byte {
		link := link()
		if link.Err != nil {
			g.logf("a result has no link: %v", link.Err)
		}
		return mcp.Replace(response.Value, result, link.Apply(result))
	}
}

func (g *guard) callLink(r *request, response mcp.Message) func() recorder.Link {
	result := response.Result
	switch kind := result.Get("resultType"); {
	case result.Kind() != canon.Object:
		code, _ := response.Get("error").Get("code").Int()
		g.endCall(r, trail.RPCError, fmt.Sprint("JSON-RPC error ", code))
	case kind.Text() == "task":
		g.recording.noteTask(strings.Clone(result.Get("taskId").Text()), r.call)
	case r.Params.Get("task").Exists() && result.Get("task").Exists() && !result.Get("content").Exists(): // revision 2025-11-25
		g.recording.noteTask(strings.Clone(result.Get("task").Get("taskId").Text()), r.call)
	case kind.Kind() <= canon.Null || kind.Text() == "complete":
		return g.publisher(r.call, result, result)
	default:
		g.endCall(r, trail.Incomplete, "")
	}
	return nil
}

// noteTaskStatus gives up a task that has ended badly. Under revision 2025-11-25 it may
// still have a result to fetch.
func (g *guard) noteTaskStatus(r *request, status string) {
	outcome := map[string]trail.Outcome{"failed": trail.RPCError, "cancelled": trail.Cancelled}[status]
	if task := g.recording.tasks[r.Params.Get("taskId").Text()]; outcome != "" && task != nil && task.link == nil && !task.isGivenUp {
		task.isGivenUp = true
		g.Recorder.GiveUp(task.call, outcome, "its task ended as "+status, g.Now())
	}
}

func (g *guard) taskLink(r *request, envelope, result canon.Value) func() recorder.Link {
	if result.Kind() != canon.Object {
		return nil
	}
	task := g.recording.tasks[r.Params.Get("taskId").Text()]
	if task == nil {
		return g.failure("", errors.New("the call that made this task is not known"))
	}
	if task.link == nil {
		task.link = sync.OnceValue(g.publisher(task.call, envelope, result))
		task.call = recorder.Call{}
	}
	return task.link
}

// publisher fixes now what the record says. The envelope is the response's whole
// result, which for a task holds the tool's.
func (g *guard) publisher(call recorder.Call, envelope, result canon.Value) func() recorder.Link {
	done := recorder.Completion{Result: result, At: g.Now(), Revision: call.Request.Revision()}
	if done.Revision != "" {
		done.ServerInfo = g.recording.serverInfo(envelope, result, done.At)
		g.noteVersion(done.ServerInfo)
	} else if handshake := g.recording.handshake; handshake.Exists() {
		done.Revision, done.ServerInfo = handshake.Get("protocolVersion").Text(), handshake.Get("serverInfo")
	} else {
		const why = "the result came before the answer to initialize"
		g.Recorder.End(call, trail.OutcomeOf(result.Get("isError").Bool()), "no record of the result: "+why, done.At)
		return g.failure(call.Tool(), errors.New(why))
	}
	// The tool has run, so its record is due even if the client is leaving.
	return func() recorder.Link { return g.Recorder.Record(context.WithoutCancel(g.ctx), call, done) }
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

func (g *guard) failure(tool string, cause error) func() recorder.Link {
	return func() recorder.Link { return g.Recorder.Failure(tool, cause) }
}

// withoutTaskResult makes the client fetch a task's result, and so get its link.
func withoutTaskResult(notification mcp.Message) []byte {
	if !strings.HasPrefix(notification.Method, "notifications/tasks") || !notification.Params.Get("result").Exists() {
		return notification.Raw()
	}
	return mcp.Replace(notification.Value, notification.Params, mcp.WithoutMember(notification.Params, "result"))
}
