// Package command builds the kedge command, and runs it as users do.
package command

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

// Root returns the folder of the main module.
func Root() string {
	_, thisFile, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(thisFile), "..", "..")
}

// Kedge is a built command, and a folder that is its home and where it runs.
type Kedge struct{ Binary, Home string }

// Build builds the command into a folder.
func Build(folder string) (Kedge, error) {
	k := Kedge{filepath.Join(folder, "kedge"), folder}
	build := exec.Command("go", "build", "-o", k.Binary, "./cmd/kedge")
	build.Dir = Root()
	_, err := Output(build)
	return k, err
}

// Command prepares a run that none of the user's own settings reach.
func (k Kedge) Command(args ...string) *exec.Cmd {
	cmd := exec.Command(k.Binary, args...)
	cmd.Dir = k.Home
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + k.Home}
	return cmd
}

// Run returns what a run prints.
func (k Kedge) Run(args ...string) ([]byte, error) { return Output(k.Command(args...)) }

// Output is like cmd.Output, but its error quotes what the command said.
func Output(cmd *exec.Cmd) ([]byte, error) {
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s: %w\n%.2000s%s", cmd, err, stdout, &stderr)
	}
	return stdout, err
}

// A Server is a running kedge serve or kedge witness.
type Server struct {
	// Announced is the line that it printed: its URL, or for a witness DID=URL.
	Announced string
	process   *exec.Cmd
	stdout    io.Reader
	stderr    bytes.Buffer
}

// Start starts a server on a free loopback port, and waits until it listens.
func (k Kedge) Start(args ...string) (*Server, error) {
	s := &Server{process: k.Command(slices.Concat(args, []string{"--listen", "127.0.0.1:0"})...)}
	s.process.Stderr = &s.stderr
	var err error
	if s.stdout, err = s.process.StdoutPipe(); err != nil {
		return nil, err
	}
	if err := s.process.Start(); err != nil {
		return nil, err
	}
	line, err := bufio.NewReader(s.stdout).ReadString('\n')
	if err != nil {
		return nil, fmt.Errorf("kedge %s printed no URL: %w", args[0], s.Stop())
	}
	s.Announced = strings.TrimSpace(line)
	return s, nil
}

// Stop interrupts the server, and waits for it to end.
func (s *Server) Stop() error {
	_ = s.process.Process.Signal(os.Interrupt) // it may have ended already
	_, _ = io.Copy(io.Discard, s.stdout)
	if err := s.process.Wait(); err != nil {
		return fmt.Errorf("%w\n%s", err, &s.stderr)
	}
	return nil
}
