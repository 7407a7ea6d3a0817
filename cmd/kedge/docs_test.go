package main

import (
	"bufio"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// In the README and the manual, a block marked sh is run as it stands, and a block
// marked go that is a whole program is too. Blocks that need a real host or a
// person are marked text.

const repository = "../.."

func codeBlocks(t *testing.T, page, language string) (blocks []string) {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(repository, page))
	if err != nil {
		t.Fatal(err)
	}
	for _, match := range regexp.MustCompile("(?ms)^```"+language+"\n(.*?)^```$").FindAllStringSubmatch(string(text), -1) {
		blocks = append(blocks, match[1])
	}
	return blocks
}

// A reader is someone who follows a page: a new home, and a shell in a folder.
type reader struct {
	*testing.T
	folder string
	env    []string
}

func newReader(t *testing.T, folder string) *reader {
	if _, err := exec.LookPath("bash"); err != nil {
		t.Skip("the manual's commands need bash")
	}
	home := t.TempDir()
	passphrase := filepath.Join(home, "passphrase")
	if err := os.WriteFile(passphrase, []byte("typed at the prompt\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	return &reader{t, folder, append(os.Environ(),
		"XDG_CONFIG_HOME="+filepath.Join(home, "config"), "XDG_DATA_HOME="+filepath.Join(home, "data"), "SSH_AUTH_SOCK=",
		"KEDGE_SERVE_LISTEN=127.0.0.1:0", "PASSPHRASE_FILE="+passphrase,
		"GOBIN="+home, "PATH="+home+string(os.PathListSeparator)+os.Getenv("PATH"),
	)}
}

func (r *reader) shell(ctx context.Context, script string) *exec.Cmd {
	command := exec.CommandContext(ctx, "bash", "-euo", "pipefail", "-c", script)
	command.Dir, command.Env, command.Stderr = r.folder, r.env, r.Output()
	return command
}

func (r *reader) run(script string) string {
	r.Helper()
	output, err := r.shell(r.Context(), script).Output()
	if err != nil {
		r.Fatalf("%v, after printing:\n%s", err, output)
	}
	return string(output)
}

// serve runs a registry in a second terminal, which the end of the test interrupts.
func (r *reader) serve(script string) {
	r.Helper()
	// Job control gives the command a process group, as a terminal would.
	command := r.shell(context.Background(), "set -m; "+strings.TrimSpace(script)+" & read -r _ || kill -INT -- -$!; wait $! || true")
	keyboard, _ := command.StdinPipe()
	screen, _ := command.StdoutPipe()
	if err := command.Start(); err != nil {
		r.Fatal(err)
	}
	r.Cleanup(func() {
		keyboard.Close()
		_ = command.Wait()
	})
	url, err := bufio.NewReader(screen).ReadString('\n')
	if err != nil {
		r.Fatalf("the registry printed no URL: %v", err)
	}
	r.env = append(r.env, "KEDGE_REGISTRY="+strings.TrimSpace(url))
}

func TestREADME(t *testing.T) {
	t.Parallel()
	blocks := codeBlocks(t, "README.md", "sh")
	r := newReader(t, repository)
	r.serve(blocks[0])
	// The third block is the command that runs this test.
	output := r.run(`export KEDGE_PASSPHRASE_FILE="$PASSPHRASE_FILE"` + "\n" + blocks[1] + strings.Join(blocks[3:], ""))

	// The sample output has the real labels and verdicts, in their order.
	for line := range strings.Lines(codeBlocks(t, "README.md", "text")[0]) {
		start := strings.TrimSpace(regexp.MustCompile(`^(  [a-z1 ]{15}(ok|active|match)?|[A-Z].*)`).FindString(line))
		var found bool
		if _, output, found = strings.Cut(output, start); !found {
			t.Fatalf("verify does not print %q where the README shows it", start)
		}
	}
}

func TestManual(t *testing.T) {
	t.Parallel()
	pages, err := filepath.Glob(filepath.Join(repository, "docs", "*.md"))
	if err != nil || len(pages) == 0 {
		t.Fatalf("no pages: %v", err)
	}
	for _, path := range pages {
		page := filepath.Join("docs", filepath.Base(path))
		script := strings.Join(codeBlocks(t, page, "sh"), "")
		programs := slices.DeleteFunc(codeBlocks(t, page, "go"), func(block string) bool { return !strings.HasPrefix(block, "package main") })
		if script == "" && len(programs) == 0 {
			continue
		}
		t.Run(filepath.Base(path), func(t *testing.T) {
			t.Parallel()
			r := newReader(t, t.TempDir())
			r.serve("kedge serve")
			r.run(script)
			r.folder = repository
			for _, program := range programs {
				source := filepath.Join(t.TempDir(), "main.go")
				if err := os.WriteFile(source, []byte(program), 0o600); err != nil {
					t.Fatal(err)
				}
				r.env = append(r.env, "SOURCE="+source)
				r.run(`go run "$SOURCE"`)
			}
		})
	}
}
