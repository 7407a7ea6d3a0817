package main

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/kedge-acdp/kedge/did"
	"github.com/kedge-acdp/kedge/interop/command"
)

// A shell times whole runs of the command, from start to exit.
type shell struct {
	*bench
	kedge    command.Kedge
	registry string
}

func (b *bench) withShell(use func(*shell)) {
	folder := must(os.MkdirTemp("", "kedge-bench"))
	defer os.RemoveAll(folder)
	s := &shell{bench: b, kedge: must(command.Build(folder))}
	s.output("keygen", "--no-passphrase")
	use(s)
}

func (s *shell) write(name string, parts ...[]byte) {
	check(os.WriteFile(filepath.Join(s.kedge.Home, name), bytes.Join(parts, []byte("\n")), 0o600))
}

func (s *shell) command(args ...string) *exec.Cmd {
	cmd := s.kedge.Command(args...)
	if s.registry != "" {
		cmd.Env = append(cmd.Env, "KEDGE_REGISTRY="+s.registry)
	}
	return cmd
}

func (s *shell) output(args ...string) string {
	return strings.TrimSpace(string(must(command.Output(s.command(args...)))))
}

// row prints the fastest run. In the arguments, RUN stands for the number of the run.
func (s *shell) row(label string, runs int, arguments string) {
	var best time.Duration
	var state *os.ProcessState
	for run := range runs {
		cmd := s.command(strings.Fields(strings.ReplaceAll(arguments, "RUN", fmt.Sprint(run)))...)
		start := time.Now()
		if err := cmd.Run(); err != nil {
			fail(fmt.Errorf("kedge %s: %w", arguments, err))
		}
		if elapsed := time.Since(start); run == 0 || elapsed < best {
			best, state = elapsed, cmd.ProcessState
		}
	}
	printRow(label, duration(best), figure(float64(state.UserTime()+state.SystemTime())/float64(best)))
}

func (b *bench) commandsSection() {
	b.withShell(func(s *shell) {
		server := must(s.kedge.Start("serve"))
		defer func() { check(server.Stop()) }()
		s.registry = server.Announced
		s.write("draft.json", b.Draft(usualRows))
		s.write("tools.json", b.Tools(20))
		var ids []string
		for i := range 20 {
			ids = append(ids, s.output("publish", "--title", fmt.Sprint("Weekly report ", i), "--visibility", "public", "--anchor", "tools.json"))
		}
		last := s.output("publish", "--title", "Summary", "--visibility", "public", "--derived-from", strings.Join(ids, ","))
		s.write("record.json", []byte(s.output("get", ids[0])))

		printHeader("Commands", "Command", "Time", "Cores used")
		for _, row := range [][2]string{
			{"`kedge --version`", "--version"},
			{"`kedge sign`", "sign draft.json"},
			{"`kedge verify --offline`", "verify --offline record.json"},
			{"`kedge mcp hash`, 20 tools", "mcp hash tools.json"},
			{"`kedge publish`", "publish draft.json --title RUN"},
			{"`kedge get`", "get " + last},
			{"`kedge verify`", "verify " + last},
			{"`kedge lineage`", "lineage " + last},
			{"`kedge search`, 20 matches", "search weekly report"},
			{"`kedge who`, 20 records", "who tools.json"},
			{"`kedge trace`, 21 records", "trace " + last},
		} {
			s.row(row[0], 8*b.runs, row[1])
		}
	})
}

func (b *bench) filesSection() {
	b.withShell(func(s *shell) {
		key := b.Key(did.Ed25519, "")
		records := generate(10*variety, func() []byte { return must(key.Sign(b.draft(usualRows))) })
		s.write("100000.jsonl", slices.Repeat(records, 10)...)
		s.write("signers.jsonl", generate(10*variety, func() []byte { return must(b.Key(did.Ed25519, "").Sign(b.draft(usualRows))) })...)
		s.write("large.json", largeArray(records))

		printHeader("Commands on large files", "Command", "Time", "Cores used")
		s.row("`kedge verify --offline`, 100,000 records of one signer", b.runs, "verify --offline 100000.jsonl")
		s.row("The same with `--json`", b.runs, "verify --offline --json 100000.jsonl")
		s.row("`kedge verify --offline`, 10,000 records of as many signers", b.runs, "verify --offline signers.jsonl")
		s.row("`kedge canon`, 50 MB", b.runs, "canon large.json")
		s.row("`kedge digest`, 50 MB", b.runs, "digest large.json")
	})
}
