package main

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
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

// A cost is what one run took.
type cost struct {
	elapsed, processor time.Duration
	peakBytes          float64 // 0 for a run too short to look at, and outside Linux
}

// fastest repeats a command. In its arguments, RUN stands for the number of the run.
func (s *shell) fastest(runs int, arguments string) (best cost) {
	for run := range runs {
		cmd := s.command(strings.Fields(strings.ReplaceAll(arguments, "RUN", fmt.Sprint(run)))...)
		if used := measure(cmd); run == 0 || used.elapsed < best.elapsed {
			best = used
		}
	}
	return best
}

var peakLine = regexp.MustCompile(`VmHWM:\s*(\d+)`)

// measure watches the memory as the process runs: the figure that Linux gives at
// its end includes that of its parent.
func measure(cmd *exec.Cmd) (used cost) {
	var said bytes.Buffer
	start := time.Now()
	cmd.Stderr = &said
	check(cmd.Start())
	done := make(chan error)
	go func() { done <- cmd.Wait() }()
	for ticks := time.Tick(10 * time.Millisecond); ; {
		select {
		case <-ticks:
			status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", cmd.Process.Pid))
			if match := peakLine.FindSubmatch(status); match != nil {
				used.peakBytes = 1024 * must(strconv.ParseFloat(string(match[1]), 64))
			}
		case err := <-done:
			if err != nil {
				fail(fmt.Errorf("%.300s: %w\n%.2000s", cmd, err, &said))
			}
			used.elapsed, used.processor = time.Since(start), cmd.ProcessState.UserTime()+cmd.ProcessState.SystemTime()
			return used
		}
	}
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

		printHeader("Commands", "Command", "Time")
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
			printRow(row[0], duration(s.fastest(8*b.runs, row[1]).elapsed))
		}
	})
}

func (b *bench) filesSection() {
	b.withShell(func(s *shell) {
		key := b.Key(did.Ed25519, "")
		records := generate(10*variety, func() []byte { return must(key.Sign(b.draft(usualRows))) })
		s.write("10000.jsonl", records...)
		s.write("100000.jsonl", slices.Repeat(records, 10)...)
		s.write("signers.jsonl", generate(10*variety, func() []byte { return must(b.Key(did.Ed25519, "").Sign(b.draft(usualRows))) })...)
		s.write("large.json", largeArray(records))

		printHeader("Commands on large files", costColumns...)
		s.costRows([][2]string{
			{"`kedge verify --offline`, 10,000 records of one signer", "verify --offline 10000.jsonl"},
			{"The same, 100,000 records", "verify --offline 100000.jsonl"},
			{"The same, with `--json`", "verify --offline --json 100000.jsonl"},
			{"`kedge verify --offline`, 10,000 records of as many signers", "verify --offline signers.jsonl"},
			{"`kedge canon`, 50 MB", "canon large.json"},
			{"`kedge digest`, 50 MB", "digest large.json"},
		})
	})
}

// answersSection measures the commands' memory on what strangers can put in a registry.
func (b *bench) answersSection() {
	b.withShell(func(s *shell) {
		server := must(s.kedge.Start("serve"))
		defer func() { check(server.Stop()) }()
		s.registry = server.Announced
		publish := func(artifact string, count int, members string) (ids string) {
			s.write(artifact, []byte(artifact))
			s.write("drafts.jsonl", generate(count, func() []byte { return fmt.Appendf(nil, `{"title":"%s %d"%s}`, artifact, b.Int(), members) })...)
			return s.output("publish", "drafts.jsonl", "--visibility", "public", "--anchor", artifact)
		}
		// Of all JSON, an array of digits takes the most memory to parse.
		digits := `{"type":"raw_data","embedded":{"encoding":"json","content":[0` + strings.Repeat(",0", 32_000) + `]}}`
		large := publish("large", 100, `,"data_refs":[`+digits+strings.Repeat(","+digits, 15)+`]`)
		publish("busy", 10*variety, "")

		printHeader("Commands on large answers", costColumns...)
		s.costRows([][2]string{
			{"`kedge who`, 100 records of 1 MiB", "who large"},
			{"`kedge search`, the same", "search large"},
			{"`kedge verify`, the same", "verify " + large},
			{"`kedge who`, 10,000 records", "who busy"},
			{"`kedge search`, the same", "search busy"},
		})
	})
}

var costColumns = []string{"Command", "Time", "Cores used", "Peak memory"}

// costRows prints a row for each pair of a label and arguments.
func (s *shell) costRows(rows [][2]string) {
	for _, row := range rows {
		used := s.fastest(s.runs, row[1])
		printRow(row[0], duration(used.elapsed), figure(float64(used.processor)/float64(used.elapsed)), size(used.peakBytes))
	}
}
