package mcptest

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"
)

// Peers returns the folder of the clients and servers that others wrote. It skips
// the test where they are not installed, unless KEDGE_TEST_REQUIRE_ALL=1.
func Peers(t testing.TB) string {
	t.Helper()
	_, thisFile, _, _ := runtime.Caller(0)
	folder := filepath.Join(filepath.Dir(thisFile), "peers")
	_, err := exec.LookPath("node")
	if err == nil {
		_, err = os.Stat(filepath.Join(folder, "node_modules"))
	}
	need(t, folder, err)
	return folder
}

func need(t testing.TB, folder string, missing error) {
	t.Helper()
	stop := t.Skipf
	if os.Getenv("KEDGE_TEST_REQUIRE_ALL") == "1" {
		stop = t.Fatalf
	}
	if missing != nil {
		stop("needs Node, and %s/install.sh: %v", folder, missing)
	}
}

// Everything returns the script of @modelcontextprotocol/server-everything.
func Everything(t testing.TB) string {
	t.Helper()
	return filepath.Join(Peers(t), "node_modules", "@modelcontextprotocol", "server-everything", "dist", "index.js")
}

// Node22 returns a Node of version 22 or later.
func Node22(t testing.TB) string {
	t.Helper()
	folder := Peers(t)
	node, err := exec.LookPath(filepath.Join(folder, ".node", "bin", "node"))
	if err != nil {
		node = "node"
	}
	need(t, folder, exec.CommandContext(t.Context(), node, "-e", "process.exit(parseInt(process.versions.node) < 22 ? 1 : 0)").Run())
	return node
}

// Python returns a Python that has the official SDK, and the folder of that SDK's examples.
func Python(t testing.TB) (python, examples string) {
	t.Helper()
	folder := Peers(t)
	examples = filepath.Join(folder, ".venv", "source", "examples")
	_, err := os.Stat(examples)
	need(t, folder, err)
	return filepath.Join(folder, ".venv", "bin", "python"), examples
}
