package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"kedge": main})
}

// runTranscripts runs each transcript in testdata/folder, in a home of its own.
// Beside the given commands they have those of script_test.go.
func runTranscripts(t *testing.T, folder string, commands map[string]scriptCommand) {
	t.Helper()
	testscript.Run(t, testscript.Params{
		Dir:                 filepath.Join("testdata", folder),
		RequireExplicitExec: true,
		Cmds:                withCommonCommands(commands),
		Setup: func(env *testscript.Env) error {
			home := filepath.Join(env.WorkDir, ".home")
			env.Setenv("HOME", home)
			return os.MkdirAll(home, 0o700)
		},
	})
}

func TestUsage(t *testing.T) { runTranscripts(t, "usage", nil) }
