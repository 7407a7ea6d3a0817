// Package guard stands between an MCP client and a server. It lets through only
// the tools, prompts and instructions that are approved, and can sign what tools return.
//
// One goroutine reads each side, and writes to the other without a hand-over, so
// an ordinary message costs one parse. Only two things wait elsewhere: calls that
// are held while the guard lists the tools, and results that are being recorded.
package guard

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/kedge-acdp/kedge/internal/mcp"
	"github.com/kedge-acdp/kedge/internal/mcp/recorder"
	"github.com/kedge-acdp/kedge/toollock"
)

// Config sets up a guard.
type Config struct {
	Connect      func(context.Context) (mcp.Conn, error)
	Approvals    *Approvals
	HowToApprove string             // a sentence for the error of a blocked call
	Recorder     *recorder.Recorder // started; nil to record nothing
	// KeepBlocked, if set, is given what the entry does not allow, for a later review.
	KeepBlocked func(ctx context.Context, entry *toollock.Entry, blocked []toollock.Item) error
	// Timeout bounds a listing, and the wait for answers after the client has left.
	Timeout time.Duration
	Log     func(message string)
	Now     func() time.Time
}

type guard struct {
	Config
	ctx    context.Context
	stop   context.CancelCauseFunc
	server mcp.Conn
	remote mcp.RemoteConn // server again, if it is reached over HTTP

	writing sync.Mutex
	client  io.Writer

	// admitting is held from judging a frame until it is sent, so that a
	// cancellation cannot overtake its request. It is taken before mu.
	admitting sync.Mutex

	// mu is never held while reading or writing: either side may be slow.
	mu       sync.Mutex
	inFlight inFlight
	tools    toolState
	held     heldCalls
	trail    trailState
	greeting mcp.Message // the answer to initialize

	listedPrompts sync.Map // of each pinned prompt's name to the toollock.Item last listed

	recording  recording      // belongs to the goroutine that reads the server
	publishing sync.WaitGroup // results that wait for their record
}

var errClientLeft = errors.New("the client has left")

// Run relays until either side ends or ctx does, and then stops the server. It
// may leave a read of in unfinished.
func Run(ctx context.Context, config Config, in io.Reader, out io.Writer) error {
	server, err := config.Connect(ctx)
	if err != nil {
		return err
	}
	defer server.Close()
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	context.AfterFunc(ctx, server.Close)
	g := &guard{Config: config, ctx: ctx, stop: stop, server: server, client: out}
	g.remote, _ = server.(mcp.RemoteConn)
	go g.readClient(mcp.NewLineReader(in))
	go g.Approvals.watch(ctx, g.approvalsChanged)

	err = g.readServer()
	g.publishing.Wait()
	g.endTrail()
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	if errors.Is(err, io.EOF) || errors.Is(err, errClientLeft) || errors.Is(err, context.Canceled) {
		return nil
	}
	g.failWaiting(err)
	return err
}

func (g *guard) readServer() error {
	for {
		line, err := g.server.Receive()
		if failure, ok := errors.AsType[*mcp.RequestError](err); ok {
			g.Log(failure.Error())
			g.failRequest(failure.ID, failure.Cause)
		} else if err != nil {
			return err
		} else {
			g.fromServer(line)
		}
	}
}

func (g *guard) readClient(lines *mcp.LineReader) {
	for {
		line, err := lines.Next()
		switch {
		case errors.Is(err, io.EOF):
			g.drain()
			return
		case err != nil:
			g.stop(fmt.Errorf("from the client: %w", err))
			return
		}
		g.fromClient(line)
	}
}

// answerGrace is how long a server's input stays open after the client's has
// ended: some servers drop the answers that they owe when it closes.
const answerGrace = 2 * time.Second

// drain passes on the end of the client's input, after the calls that are held,
// and lets the server answer what it has.
func (g *guard) drain() {
	isAnswered := func() bool { return len(g.inFlight.awaited()) == 0 }
	g.waitUntil(func() bool { return !g.held.releasing }, 2*g.Timeout)
	g.waitUntil(isAnswered, answerGrace)
	g.server.CloseSend()
	g.waitUntil(isAnswered, g.Timeout)
	g.stop(errClientLeft)
}

func (g *guard) waitUntil(done func() bool, limit time.Duration) {
	ctx, cancel := context.WithTimeout(g.ctx, limit)
	defer cancel()
	for {
		g.mu.Lock()
		isDone := done()
		g.mu.Unlock()
		if isDone || !mcp.Pause(ctx, 10*time.Millisecond) {
			return
		}
	}
}

// failWaiting tells the client why its requests will get no answer.
func (g *guard) failWaiting(cause error) {
	g.mu.Lock()
	awaited, held := g.inFlight.awaited(), g.held.frames
	g.held.frames = nil
	g.mu.Unlock()
	for _, request := range awaited {
		g.failRequest(request.ID, cause)
	}
	for _, frame := range held {
		answers := make([][]byte, len(frame.Messages))
		for i, message := range frame.Messages {
			if message.IsRequest() {
				answers[i] = refusal(message, mcp.CodeInternal, cause)
			}
		}
		g.toClient(frame.With(answers))
	}
}

func (g *guard) toClient(line []byte) {
	if line == nil {
		return
	}
	g.writing.Lock()
	defer g.writing.Unlock()
	if _, err := g.client.Write(line); err != nil {
		g.stop(errClientLeft)
	}
}

// refusal returns the guard's own answer to a request.
func refusal(request mcp.Message, code int, cause error) []byte {
	return mcp.ErrorResponse(request.ID, code, "Kedge guard: "+cause.Error())
}

func (g *guard) logf(format string, args ...any) { g.Log(fmt.Sprintf(format, args...)) }
