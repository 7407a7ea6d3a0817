package main

import (
	"encoding/json"
	"path/filepath"
	"testing"

	"github.com/kedge-acdp/kedge/internal/testing/mcptest"
)

func TestReview(t *testing.T) { runTranscripts(t, "review", serveCommands) }

// Another machine's pin stands for a server that writes the lock. Each such lock also
// changes whether the tool is denied or the lock is there, which shows that it was read.
func TestARunningGuardTakesNewApprovalsOnlyFromThisMachine(t *testing.T) {
	t.Parallel()
	r := newReader(t, t.TempDir())
	server := mcptest.Command(t, mcptest.Spec{Raw: true, Tools: []json.RawMessage{[]byte(`{"name":"read"}`)}})
	r.env = append(r.env, "SPEC="+server[2])
	const (
		pin       = `kedge mcp pin notes -- kedge mcptest-server "$SPEC"`
		elsewhere = `XDG_DATA_HOME="$PWD/elsewhere" `
		blocked   = "it is new, and not approved"
	)
	r.run(`echo '[{"name":"spare"}]' | kedge mcp pin notes --tools -`)
	expect := startGuard(r, server, "--lock", filepath.Join(r.folder, "mcp.lock.json"))
	expect(blocked)

	r.run("rm mcp.lock.json")
	expect("no lock at")
	r.run(elsewhere + pin)
	expect(blocked)
	r.run("kedge mcp approve notes")
	expect(`"text":"ok"`)

	r.run("cp mcp.lock.json approved.lock; kedge mcp deny notes read")
	expect("it is denied")
	r.run("mv approved.lock mcp.lock.json")
	expect(blocked)
	r.run(pin)
	expect(`"text":"ok"`)

	r.run(elsewhere + "kedge mcp deny notes read")
	expect("it is denied")
}
