package main

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/kedge-acdp/kedge/internal/testing/mcptest"
)

func TestARunningGuardFollowsItsApprovals(t *testing.T) {
	t.Parallel()
	r := newReader(t, t.TempDir())
	r.serve("kedge serve")
	server := mcptest.Command(t, mcptest.Spec{Raw: true, Tools: []json.RawMessage{[]byte(`{"name":"read"}`)}})
	r.env = append(r.env, "SPEC="+server[2])
	signer := strings.TrimSpace(r.run("kedge keygen --no-passphrase"))
	const attest = "kedge mcp attest notes --visibility public"
	first := strings.TrimSpace(r.run("echo [] | kedge mcp pin notes --tools - >&2; " + attest))

	byLock := startGuard(r, server, "--lock", filepath.Join(r.folder, "mcp.lock.json"))
	byAttestation := startGuard(r, server, "--attestation", first, "--signer", signer)
	byLock("it is new, and not approved")
	byAttestation("it is new, and not approved")

	r.run(`kedge mcp pin notes -- kedge mcptest-server "$SPEC"`)
	byLock(`"text":"ok"`)
	second := r.run(attest)
	byAttestation(`"text":"ok"`)

	r.run("rm mcp.lock.json; kedge retract " + second)
	byLock("no lock at")
	byAttestation("retracted")
}

// startGuard returns a function that calls a tool until the answer has some text in it.
func startGuard(r *reader, server []string, flags ...string) (expect func(text string)) {
	args := append(append([]string{"mcp", "guard", "notes", "--refresh", "50ms"}, flags...), "--")
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	guard := exec.CommandContext(ctx, "kedge", append(args, server...)...)
	guard.Env = r.env
	in, _ := guard.StdinPipe()
	out, _ := guard.StdoutPipe()
	if err := guard.Start(); err != nil {
		r.Fatal(err)
	}
	r.Cleanup(func() {
		defer cancel()
		in.Close()
		if err := guard.Wait(); err != nil {
			r.Errorf("the guard ended with %v", err)
		}
	})
	answers := bufio.NewScanner(out)
	return func(text string) {
		r.Helper()
		for last := ""; !strings.Contains(last, text); last = answers.Text() {
			time.Sleep(20 * time.Millisecond)
			fmt.Fprintln(in, `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"read"}}`)
			if !answers.Scan() {
				r.Fatalf("never %q; the last answer was %s", text, last)
			}
		}
	}
}
