package drill

import (
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/kedge-acdp/kedge/internal/registry/store"
)

// A cluster is a PostgreSQL server of one test's own, on a Unix socket.
type cluster struct {
	t        testing.TB
	programs string
	folder   string
	owner    *syscall.Credential
}

// openFolder returns a temporary folder that another user can be given.
func openFolder(t testing.TB) string {
	folder := must(os.MkdirTemp("", "kedge-drill"))
	t.Cleanup(func() { os.RemoveAll(folder) })
	return folder
}

func startCluster(t testing.TB, folder string, initOptions ...string) *cluster {
	t.Helper()
	installed := must(filepath.Glob("/usr/lib/postgresql/*/bin"))
	if len(installed) == 0 {
		lacking(t, "there is no PostgreSQL server in /usr/lib/postgresql")
	}
	c := &cluster{t: t, programs: installed[len(installed)-1], folder: folder}
	if os.Geteuid() == 0 { // which PostgreSQL refuses
		account := must(user.Lookup("postgres"))
		uid, gid := must(strconv.Atoi(account.Uid)), must(strconv.Atoi(account.Gid))
		c.owner = &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
		must(0, os.Chown(folder, uid, gid))
	}
	must(0, c.run("initdb", append(initOptions, "--username=kedge", "--auth=trust", "--no-sync")...))
	t.Cleanup(c.crash)
	must(0, c.start())
	return c
}

func (c *cluster) run(program string, args ...string) error {
	command := exec.Command(filepath.Join(c.programs, program), args...)
	command.Dir, command.Env = c.folder, []string{"PGDATA=" + filepath.Join(c.folder, "data")}
	command.SysProcAttr = &syscall.SysProcAttr{Credential: c.owner}
	if output, err := command.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", program, err, output)
	}
	return nil
}

func (c *cluster) start() error {
	return c.run("pg_ctl", "start", "--wait", "--log=/dev/null", "--options=-h '' -k "+c.folder)
}

// crash ends the server without a checkpoint, if it runs.
func (c *cluster) crash() { _ = c.run("pg_ctl", "stop", "--mode=immediate") }

func (c *cluster) socket() string { return filepath.Join(c.folder, ".s.PGSQL.5432") }

func (c *cluster) location() store.Location {
	return store.Location{URL: "postgres://kedge@/postgres?host=" + c.folder}
}

func (c *cluster) cpuTime() time.Duration {
	pid, _, _ := strings.Cut(string(must(os.ReadFile(filepath.Join(c.folder, "data", "postmaster.pid")))), "\n")
	var total time.Duration
	for _, stat := range must(filepath.Glob("/proc/[0-9]*/stat")) {
		text, _ := os.ReadFile(stat)
		own, rest, _ := strings.Cut(string(text), " (postgres) ")
		if fields := strings.Fields(rest); len(fields) > 1 && (own == pid || fields[1] == pid) {
			total += cpuTime(must(strconv.Atoi(own)))
		}
	}
	return total
}
