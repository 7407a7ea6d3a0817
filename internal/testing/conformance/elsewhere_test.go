package conformance

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

// An otherPackage is one run of the tests that the catalogue names in a folder.
type otherPackage struct {
	verdicts map[string]string // by test: "pass", "fail" or "skip"
	output   string
}

var otherPackages sync.Map // of a folder to the function that runs it once

// wantPassedElsewhere demands that the tests of an entry ran to their end, and passed.
func wantPassedElsewhere(t *testing.T, names string) {
	folder, functions, _ := strings.Cut(names, ".")
	once, _ := otherPackages.LoadOrStore(folder, sync.OnceValue(func() otherPackage { return runOtherPackage(folder) }))
	run := once.(func() otherPackage)()
	for function := range strings.FieldsSeq(functions) {
		if verdict := run.verdicts[function]; verdict != "pass" {
			t.Errorf("%s in %s has the verdict %q:\n%s", function, folder, verdict, run.output)
		}
	}
}

func runOtherPackage(folder string) otherPackage {
	var tests []string
	for _, entry := range catalogue() {
		if functions, ok := strings.CutPrefix(entry.elsewhere, folder+"."); ok {
			tests = append(tests, strings.Fields(functions)...)
		}
	}
	command := exec.Command("go", "test", "-json", "-vet=off", "-run", "^("+strings.Join(tests, "|")+")$")
	command.Dir = filepath.Join("..", "..", "..", folder)
	must(os.ReadDir(command.Dir)) // so that a change there voids this package's cached result
	events, _ := command.CombinedOutput()

	run := otherPackage{verdicts: map[string]string{}}
	for line := range strings.Lines(string(events)) {
		event := struct{ Action, Test, Output string }{}
		if json.Unmarshal([]byte(line), &event) != nil {
			event.Output = line
		}
		run.output += event.Output
		// A skipped subtest ends before its parent, which must not then count as passed.
		test, _, isSubtest := strings.Cut(event.Test, "/")
		if isVerdict := event.Action == "fail" || event.Action == "skip" || event.Action == "pass" && !isSubtest; isVerdict && run.verdicts[test] == "" {
			run.verdicts[test] = event.Action
		}
	}
	return run
}
