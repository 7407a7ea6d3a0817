package transport

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"sync"
	"time"

	"github.com/kedge-acdp/kedge/internal/mcp"
)

const (
	// exitGrace is how long a server gets to end by itself after its input closes,
	// and again after it is asked to. Official clients give it two to five seconds.
	exitGrace = 5 * time.Second
	// lastWords is how long the output of a server that has ended may pause.
	lastWords = 500 * time.Millisecond
)

// A process is a server on the stdio transport.
type process struct {
	family  family
	sending sync.Mutex
	stdin   io.WriteCloser
	stdout  *os.File
	lines   *mcp.LineReader

	exited  chan struct{}
	exitErr error // set before exited closes
	stop    func()
	unwatch func() bool
}

func startProcess(ctx context.Context, target mcp.Target, stderr io.Writer) (*process, error) {
	command, err := newCommand(target)
	if err != nil {
		return nil, fmt.Errorf("cannot start the server: %w", err)
	}
	// A launcher such as npx may end before the real server has. Through a pipe, Wait
	// waits for all who hold stderr.
	command.Stderr, command.WaitDelay = struct{ io.Writer }{stderr}, exitGrace

	// Unlike StdoutPipe, a pipe of our own outlives Wait, so the last words are read.
	stdout, serverEnd, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer serverEnd.Close()
	command.Stdout = serverEnd
	mcp.WidenPipe(stdout)

	p := &process{stdout: stdout, exited: make(chan struct{})}
	if p.stdin, err = command.StdinPipe(); err == nil {
		p.family, err = startFamily(command)
	}
	if err != nil {
		stdout.Close()
		return nil, fmt.Errorf("cannot start the server: %w", err)
	}
	p.lines = mcp.NewLineReader(p)
	p.stop = sync.OnceFunc(func() { p.escalate(ctx) })
	p.unwatch = context.AfterFunc(ctx, p.stop)
	go p.reap(command)
	return p, nil
}

func (p *process) reap(command *exec.Cmd) {
	if err := command.Wait(); !errors.Is(err, exec.ErrWaitDelay) {
		p.exitErr = err
	}
	p.family.kill()
	close(p.exited)
	p.limitNextRead()
}

// Read reads the server's output. Once the server is gone it no longer waits
// for a descendant that left the family and still holds the pipe.
func (p *process) Read(buffer []byte) (int, error) {
	select {
	case <-p.exited:
		p.limitNextRead()
	default:
	}
	n, err := p.stdout.Read(buffer)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		err = io.EOF
	}
	return n, err
}

func (p *process) limitNextRead() { _ = p.stdout.SetReadDeadline(time.Now().Add(lastWords)) }

func (p *process) Send(frame mcp.Frame) error {
	p.sending.Lock()
	defer p.sending.Unlock()
	if _, err := p.stdin.Write(frame.Line); err != nil {
		return fmt.Errorf("the server no longer reads its input: %w", err)
	}
	return nil
}

func (p *process) Receive() ([]byte, error) {
	line, err := p.lines.Next()
	if errors.Is(err, io.EOF) && p.exitsWithin(exitGrace+lastWords) && p.exitErr != nil {
		return nil, fmt.Errorf("the server ended: %w", p.exitErr)
	}
	return line, err
}

func (p *process) CloseSend() { p.stdin.Close() }

func (p *process) Close() {
	p.unwatch()
	p.stop()
	p.stdout.Close()
}

// escalate ends the server in the order that the protocol gives. If ctx ends, whoever
// started Kedge is asking it to end, so the server is soon asked too.
func (p *process) escalate(ctx context.Context) {
	p.CloseSend()
	select {
	case <-p.exited:
		return
	case <-time.After(exitGrace):
	case <-ctx.Done():
		if p.exitsWithin(lastWords) {
			return
		}
	}
	if p.family.terminate(); !p.exitsWithin(exitGrace) {
		p.family.kill()
	}
	<-p.exited
}

func (p *process) exitsWithin(limit time.Duration) bool {
	select {
	case <-p.exited:
		return true
	case <-time.After(limit):
		return false
	}
}
