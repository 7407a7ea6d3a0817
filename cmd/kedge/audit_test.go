package main

import (
	"maps"
	"os"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/kedge-acdp/kedge/acdp"
)

func TestAudit(t *testing.T) {
	commands := map[string]scriptCommand{"await-line": awaitLine, "copy-folder": copyFolder, "is-private": isPrivate, "replace": replace, "now": now}
	maps.Copy(commands, serveCommands)
	runTranscripts(t, "audit", commands)
}

func TestTheImpactOfALongChainStaysNarrow(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	chain := []acdp.ID{s.publish(acdp.Draft{Title: "Step", Visibility: acdp.Public})}
	for i := range 45 {
		chain = append(chain, s.publish(acdp.Draft{Title: "Step", Visibility: acdp.Public, DerivedFrom: chain[i:]}))
	}
	tree, _ := s.run("", "impact", string(chain[0]))
	if strings.Count(tree, "  Step") != len(chain) || strings.Count(tree, "(continued)") != 2 || strings.Contains(tree, strings.Repeat(" ", 60)) {
		t.Errorf("the tree is:\n%s", tree)
	}
}

// await-line FILE NAME waits for a background command to write a line, and puts it into a variable.
func awaitLine(ts *testscript.TestScript, _ bool, args []string) {
	for range 3000 {
		text, _ := os.ReadFile(ts.MkAbs(args[0]))
		if line, _, whole := strings.Cut(string(text), "\n"); whole {
			ts.Setenv(args[1], line)
			return
		}
		time.Sleep(10 * time.Millisecond)
	}
	ts.Fatalf("%s got no line", args[0])
}

// now NAME puts a time into a variable that lies between what went before and what follows.
func now(ts *testscript.TestScript, _ bool, args []string) {
	time.Sleep(2 * time.Millisecond) // receipts count milliseconds
	ts.Setenv(args[0], time.Now().Format(time.RFC3339Nano))
}

// copy-folder FROM TO makes a new folder with the files of another.
func copyFolder(ts *testscript.TestScript, _ bool, args []string) {
	ts.Check(os.CopyFS(ts.MkAbs(args[1]), os.DirFS(ts.MkAbs(args[0]))))
}

// is-private FILE demands that only its owner can read a file.
func isPrivate(ts *testscript.TestScript, _ bool, args []string) {
	info, err := os.Stat(ts.MkAbs(args[0]))
	ts.Check(err)
	if runtime.GOOS != "windows" && info.Mode().Perm() != 0o600 {
		ts.Fatalf("%s has the mode %v", args[0], info.Mode())
	}
}
