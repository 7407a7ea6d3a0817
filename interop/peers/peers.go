// Package peers runs other implementations as child processes. Each reads one JSON
// question a line, {"op": NAME, ...}, and answers {"ok": ...} or {"error": "..."}.
//
// The script install.sh, one folder up, installs them.
package peers

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"
)

// A Program is an implementation that can be started.
type Program struct {
	Name    string
	needs   string // a file that install.sh makes
	command []string
}

// The programs.
var (
	Rust   = Program{"rust", rustBinary, []string{rustBinary}}
	Python = Program{"python", python, []string{python, here("python/peer.py")}}
	Node   = Program{"node", here("node/node_modules/canonicalize"), []string{"node", here("node/peer.mjs")}}
)

var (
	rustBinary = filepath.Join(cmp.Or(os.Getenv("CARGO_TARGET_DIR"), here("rust/target")), "release", "peer")
	python     = here("python/.venv/bin/python")
)

func here(path string) string {
	_, thisFile, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(thisFile), path)
}

// ErrNotInstalled is why a program that install.sh has not installed cannot start.
var ErrNotInstalled = errors.New("not installed")

// A Peer is a running Program. It answers one question at a time.
type Peer struct {
	name    string
	process *exec.Cmd
	stdin   io.WriteCloser
	answers *json.Decoder
}

// Start starts the program.
func (p Program) Start() (*Peer, error) {
	if _, err := os.Stat(p.needs); err != nil {
		return nil, fmt.Errorf("the %s peer is %w: run interop/install.sh %[1]s", p.Name, ErrNotInstalled)
	}
	process := exec.Command(p.command[0], p.command[1:]...)
	process.Env = append(os.Environ(), "NO_PROXY=*") // all its servers are on loopback
	process.Stderr = os.Stderr
	stdin, err := process.StdinPipe()
	if err != nil {
		return nil, err
	}
	stdout, err := process.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := process.Start(); err != nil {
		return nil, err
	}
	return &Peer{p.Name, process, stdin, json.NewDecoder(stdout)}, nil
}

// StartFor starts the program for the length of a test. If it is not installed, the
// test is skipped, or fails under KEDGE_TEST_REQUIRE_ALL=1.
func (p Program) StartFor(t testing.TB) *Peer {
	t.Helper()
	peer, err := p.Start()
	if errors.Is(err, ErrNotInstalled) && os.Getenv("KEDGE_TEST_REQUIRE_ALL") != "1" {
		t.Skip(err)
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(peer.Close)
	return peer
}

// Close waits for the peer to end.
func (p *Peer) Close() {
	_ = p.stdin.Close()
	_ = p.process.Wait() // a crash has already failed a question
}

// Args are the members of a question besides its op.
type Args = map[string]any

// A Refusal is a peer's own answer that it cannot do what was asked.
type Refusal string

func (r Refusal) Error() string { return string(r) }

// Ask decodes the peer's answer into result, which may be nil.
func (p *Peer) Ask(op string, args Args, result any) error {
	question := Args{"op": op}
	maps.Copy(question, args)
	if err := json.NewEncoder(p.stdin).Encode(question); err != nil {
		return fmt.Errorf("asking the %s peer: %w", p.name, err)
	}
	answer := struct {
		OK    any
		Error Refusal
	}{OK: result}
	if err := p.answers.Decode(&answer); err != nil {
		return fmt.Errorf("reading the %s peer's answer: %w", p.name, err)
	}
	if answer.Error != "" {
		return answer.Error
	}
	return nil
}

// Run runs a job that takes text and returns text.
func (p *Peer) Run(job string, text []byte) ([]byte, error) {
	var result string
	err := p.Ask(job, Args{"text": string(text)}, &result)
	return []byte(result), err
}
