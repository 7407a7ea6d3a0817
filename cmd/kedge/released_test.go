package main

import (
	"maps"
	"os"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

// What users stored with the first release must open in every later one. That release
// made every file in testdata/released/files: do not edit them. Its keys guard nothing.
func TestReleasedFilesOpen(t *testing.T) {
	commands := maps.Clone(serveCommands)
	commands["released-files"] = func(ts *testscript.TestScript, _ bool, _ []string) {
		ts.Check(os.CopyFS(ts.MkAbs("."), os.DirFS("testdata/released/files")))
	}
	runTranscripts(t, "released", commands)
}
