package drill

import (
	"bufio"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/kedge-acdp/kedge/internal/registry/store"
	"github.com/kedge-acdp/kedge/internal/serverkey"
	"github.com/kedge-acdp/kedge/internal/testing/deadport"
)

var (
	requireAll  = os.Getenv("KEDGE_TEST_REQUIRE_ALL") == "1"
	runAll      = flag.Bool("all", requireAll, "also run the drills that are slow or need root")
	kills       = flag.Int("kills", 3, "rounds of SIGKILL")
	timeouts    = flag.Bool("timeouts", false, "also run the drill that waits a minute for a standby")
	givenBinary = flag.String("kedge", "", "drill this `binary` instead of one built from the source")

	// scratch holds the binary and the key of every node.
	scratch string
)

func TestMain(m *testing.M) {
	scratch = must(os.MkdirTemp("", "kedge-drill"))
	defer os.RemoveAll(scratch)
	m.Run()
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func slow(t testing.TB) {
	if !*runAll {
		t.Skip("a slow drill: pass -all")
	}
}

func lacking(t testing.TB, why string) {
	t.Helper()
	if requireAll {
		t.Fatal(why)
	}
	t.Skip(why)
}

var binary = sync.OnceValue(func() string {
	must(serverkey.LoadOrGenerate(filepath.Join(scratch, "key")))
	if *givenBinary != "" {
		return *givenBinary
	}
	path := filepath.Join(scratch, "kedge")
	if output, err := exec.Command("go", "build", "-o", path, "../../../cmd/kedge").CombinedOutput(); err != nil {
		panic(fmt.Sprintf("%v: %s", err, output))
	}
	return path
})

func kedge(at store.Location, args ...string) *exec.Cmd {
	if at.URL != "" {
		args = append(args, "--db", at.URL)
	} else {
		args = append(args, "--data", at.Dir)
	}
	command := exec.Command(binary(), args...)
	command.Env = []string{"HOME=" + scratch}
	return command
}

// A node is a kedge serve process.
type node struct {
	url     string
	process *exec.Cmd
	logPath string
}

func startNode(t testing.TB, at store.Location) *node {
	t.Helper()
	const unreachedRate = "100000000"
	return launch(t, at, "--key", filepath.Join(scratch, "key"), "--publish-rate", unreachedRate, "--read-rate", unreachedRate)()
}

// launch starts a node, and returns the function that waits until it serves.
func launch(t testing.TB, at store.Location, flags ...string) (await func() *node) {
	n := &node{process: kedge(at, append([]string{"serve", "--listen", "127.0.0.1:0"}, flags...)...)}
	log := must(os.CreateTemp(scratch, "log"))
	defer log.Close()
	n.process.Stderr, n.logPath = log, log.Name()
	stdout := must(n.process.StdoutPipe())
	must(0, n.process.Start())
	t.Cleanup(n.kill)
	return func() *node {
		t.Helper()
		line, err := bufio.NewReader(stdout).ReadString('\n')
		if err != nil {
			t.Fatalf("the node did not start: %s", n.log())
		}
		n.url = strings.TrimSpace(line)
		return n
	}
}

func (n *node) kill() {
	_ = n.process.Process.Signal(syscall.SIGKILL)
	_ = n.process.Wait()
	deadport.Keep(n.url)
}

func (n *node) log() string { return string(must(os.ReadFile(n.logPath))) }

func (n *node) hasFailed() bool { return strings.Contains(n.log(), "request failed") }

// hasStopped reports whether the node has found its log shorter than it had seen it.
func (n *node) hasStopped() bool { return strings.Contains(n.log(), "has lost commits") }

// expectBoundedMemory leaves room for the garbage collector.
func (n *node) expectBoundedMemory(t *testing.T) {
	t.Helper()
	status := must(os.ReadFile(fmt.Sprintf("/proc/%d/status", n.process.Process.Pid)))
	megabytes := must(strconv.Atoi(string(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(status)[1]))) * 1024 / 1e6
	if t.Logf("peak memory: %d MB", megabytes); megabytes > 400 {
		t.Errorf("the node took %d MB", megabytes)
	}
}

// cpuTime returns the processor time of a process.
func cpuTime(pid int) time.Duration {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if err != nil {
		return 0
	}
	var ticks int
	for _, field := range strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))[11:15] {
		ticks += must(strconv.Atoi(field)) // user and system time, and those of children that have ended
	}
	return time.Duration(ticks) * 10 * time.Millisecond
}

func fsck(t testing.TB, at store.Location) {
	t.Helper()
	if output, err := kedge(at, "fsck").CombinedOutput(); err != nil {
		t.Fatalf("fsck: %v\n%s", err, output)
	}
}

// eventually waits for something that must come, with a deadline that only ends a hang.
func eventually(t testing.TB, what string, isSo func() bool) {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !isSo(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited in vain until %s", what)
		}
	}
}
