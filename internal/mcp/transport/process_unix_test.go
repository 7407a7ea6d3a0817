//go:build unix

package transport_test

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kedge-acdp/kedge/internal/mcp"
	"github.com/kedge-acdp/kedge/internal/mcp/transport"
)

func TestACommandIsFoundInItsOwnPath(t *testing.T) {
	folder := t.TempDir()
	if err := errors.Join(os.Mkdir(filepath.Join(folder, "bin"), 0o700), os.WriteFile(filepath.Join(folder, "bin", "cat"), []byte("#!/bin/sh\necho mine\n"), 0o700)); err != nil {
		t.Fatal(err)
	}
	for _, target := range []mcp.Target{
		{Command: []string{"cat"}, Env: []string{"PATH=" + folder + "/bin:/bin"}},
		{Command: []string{"cat"}, Env: []string{"PATH=bin"}, Dir: folder},
		{Command: []string{"./bin/cat"}, Dir: folder},
	} {
		conn := connect(t, target)
		conn.CloseSend()
		if line, err := conn.Receive(); string(line) != "mine\n" {
			t.Errorf("%+v: got %q, %v", target, line, err)
		}
	}
	if _, err := transport.Connect(t.Context(), mcp.Target{Command: []string{"cat"}, Env: []string{"PATH=" + folder}}, io.Discard); !errors.Is(err, exec.ErrNotFound) {
		t.Errorf("outside its own PATH: %v", err)
	}
}

func TestAServerHasTimeToShutDown(t *testing.T) {
	const save = "sleep 1.5; touch saved; exit"
	for name, script := range map[string]string{
		"when its input ends":       "echo up; cat; " + save,
		"on a signal":               "trap '" + save + "' TERM; echo up; while :; do sleep 1; done",
		"on a signal to a launcher": `sh -c "trap '` + save + `' TERM; echo up; while :; do sleep 1; done"; true`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ctx, interrupt := context.WithCancel(t.Context())
			defer interrupt()
			folder := t.TempDir()
			conn, err := transport.Connect(ctx, mcp.Target{Command: []string{"sh", "-c", script}, Dir: folder}, io.Discard)
			if err == nil {
				_, err = conn.Receive()
			}
			if err != nil {
				t.Fatal(err)
			}
			if strings.Contains(name, "signal") {
				interrupt()
			}
			conn.Close()
			if _, err := os.Stat(filepath.Join(folder, "saved")); err != nil {
				t.Error(err)
			}
		})
	}
}
