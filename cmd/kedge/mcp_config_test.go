package main

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"golang.org/x/sync/errgroup"

	"github.com/kedge-acdp/kedge/toollock"
)

func TestMCPConfigurations(t *testing.T) {
	commands := maps.Clone(serveCommands)
	commands["mcphttp"], commands["startentry"], commands["clone"], commands["fill"] = serveMCPOverHTTP, startEntry, cloneFolder, fillIn
	commands["first"] = firstMatch
	runTranscripts(t, "mcp-config", commands)
}

// startentry FILE NAME runs the command of an entry under "mcpServers" in the current folder.
func startEntry(ts *testscript.TestScript, negated bool, args []string) {
	var config struct {
		MCPServers map[string]struct {
			Command string
			Args    []string
		}
	}
	ts.Check(json.Unmarshal([]byte(ts.ReadFile(args[0])), &config))
	entry := config.MCPServers[args[1]]
	if err := ts.Exec(entry.Command, entry.Args...); (err != nil) != negated {
		ts.Fatalf("the entry ended with %v", err)
	}
}

// first NAME PATTERN puts the first match in the last program's output into a variable.
func firstMatch(ts *testscript.TestScript, _ bool, args []string) {
	ts.Setenv(args[0], regexp.MustCompile(args[1]).FindString(ts.ReadFile("stdout")))
}

// clone FROM TO copies a folder.
func cloneFolder(ts *testscript.TestScript, _ bool, args []string) {
	ts.Check(os.CopyFS(ts.MkAbs(args[1]), os.DirFS(ts.MkAbs(args[0]))))
}

// fill FILE puts the transcript's folder in place of @WORK@.
func fillIn(ts *testscript.TestScript, _ bool, args []string) {
	text := strings.ReplaceAll(ts.ReadFile(args[0]), "@WORK@", filepath.ToSlash(ts.Getenv("WORK")))
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(text), 0o600))
}

func TestPinsAtOnceLoseNoEntry(t *testing.T) {
	const pins = 20
	folder := t.TempDir()
	var group errgroup.Group
	for n := range pins {
		pin := exec.Command("kedge", "mcp", "pin", fmt.Sprint("server", n), "--tools", "-")
		own := t.TempDir()
		pin.Dir, pin.Stdin, pin.Env = folder, strings.NewReader(`[{"name":"read"}]`), append(os.Environ(), "TMPDIR="+own, "HOME="+own)
		group.Go(pin.Run)
	}
	if err := group.Wait(); err != nil {
		t.Fatal(err)
	}
	text, _ := os.ReadFile(filepath.Join(folder, "mcp.lock.json"))
	lock, err := toollock.Parse(text)
	if err != nil {
		t.Fatal(err)
	}
	if files, _ := os.ReadDir(folder); len(lock.Servers) != pins || len(files) != 1 {
		t.Errorf("%d entries, and the files %v", len(lock.Servers), files)
	}
}
