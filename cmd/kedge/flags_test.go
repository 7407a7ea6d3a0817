package main

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

func TestFlags(t *testing.T) {
	runTranscripts(t, "flags", map[string]scriptCommand{"repeat-every-flag": repeatEveryFlag})
}

var (
	completedCommand = regexp.MustCompile(`(?m)^([a-z][\w-]*)\t`)
	flagInHelp       = regexp.MustCompile(`(?m)^(?:  -\w, | {6})--([\w-]+)( \S)?(.*)$`)
	flagInError      = regexp.MustCompile(`--([\w-]+) (?:takes one value|was given as both)`)
)

// repeat-every-flag gives every command each of its flags twice, and demands that
// all but the repeatable ones are refused. It prints the refused flags of each.
func repeatEveryFlag(ts *testscript.TestScript, _ bool, _ []string) {
	var report strings.Builder
	for _, command := range commandsFrom(ts, nil) {
		args, want := flagsTwice(ts, command)
		// The unknown flag keeps the command from running, even if nothing is refused.
		exits(ts, false, slices.Concat([]string{"2", "kedge"}, command, args, []string{"--no-such-flag"}))
		var refused []string
		for _, match := range flagInError.FindAllStringSubmatch(ts.ReadFile("stderr"), -1) {
			refused = append(refused, match[1])
		}
		if slices.Sort(want); !slices.Equal(refused, want) {
			ts.Fatalf("kedge %v refuses %v twice, want %v", command, refused, want)
		}
		fmt.Fprintf(&report, "%s: %s\n", strings.Join(command, " "), strings.Join(refused, " "))
	}
	fmt.Fprint(ts.Stdout(), report.String())
}

// commandsFrom returns a command and all below it, as the shell's completion finds them.
func commandsFrom(ts *testscript.TestScript, command []string) [][]string {
	commands := [][]string{command}
	ts.Check(ts.Exec("kedge", slices.Concat([]string{"__complete"}, command, []string{""})...))
	for _, match := range completedCommand.FindAllStringSubmatch(ts.ReadFile("stdout"), -1) {
		if name := match[1]; name != "help" && name != "completion" { // cobra's own
			commands = append(commands, commandsFrom(ts, slices.Concat(command, []string{name}))...)
		}
	}
	return commands
}

// flagsTwice returns arguments that give each flag in a command's help two values,
// and the names of the flags that take only one.
func flagsTwice(ts *testscript.TestScript, command []string) (args, single []string) {
	ts.Check(ts.Exec("kedge", slices.Concat(command, []string{"--help"})...))
	_, help, _ := strings.Cut(ts.ReadFile("stdout"), "\nFlags:\n")
	for _, match := range flagInHelp.FindAllStringSubmatch(help, -1) {
		name, isSwitch, usage := match[1], match[2] == "", match[3]
		switch {
		case name == "version" && len(command) == 0: // cobra's own
			continue
		case isSwitch:
			args = append(args, "--"+name, "--"+name+"=false")
		default:
			args = append(args, "--"+name+"=1", "--"+name+"=2")
		}
		if !strings.Contains(usage, "repeatable") {
			single = append(single, name)
		}
	}
	return args, single
}
