package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/kedge-acdp/kedge/internal/testing/mcptest"
)

// BenchmarkGuard makes the same call in turn to a server that does no work:
// directly, through a plain pipe (cat on each side), and through the guard. It
// reports the median of each.
func BenchmarkGuard(b *testing.B) {
	server := mcptest.Command(b, mcptest.Spec{Raw: true, Tools: []json.RawMessage{[]byte(`{"name":"fill"}`)}})
	lock := filepath.Join(b.TempDir(), "mcp.lock.json")
	if output, err := exec.Command("kedge", append([]string{"mcp", "pin", "s", "--lock", lock, "--"}, server...)...).CombinedOutput(); err != nil {
		b.Fatalf("%v: %s", err, output)
	}
	routes := []func(size int) time.Duration{
		startCaller(b, server),
		startCaller(b, append([]string{"sh", "-c", `cat | "$@" | cat`, "sh"}, server...)),
		startCaller(b, append([]string{"kedge", "mcp", "guard", "s", "--lock", lock, "--"}, server...)),
	}
	for _, size := range []int{0, 1e6, 10e6, 40e6} {
		b.Run(fmt.Sprintf("result=%dMB", size/1e6), func(b *testing.B) {
			var times [3][]time.Duration
			for b.Loop() {
				for i, call := range routes {
					times[i] = append(times[i], call(size))
				}
			}
			var medians [3]float64
			for i, name := range []string{"direct-µs", "pipe-µs", "guard-µs"} {
				slices.Sort(times[i])
				medians[i] = times[i][len(times[i])/2].Seconds() * 1e6
				b.ReportMetric(medians[i], name)
			}
			b.ReportMetric(medians[2]/medians[1], "guard/pipe")
			b.ReportMetric(0, "ns/op")
		})
	}
}

// startCaller returns a function that times one call with a result of some size.
func startCaller(b *testing.B, command []string) func(size int) time.Duration {
	process := exec.Command(command[0], command[1:]...)
	in, _ := process.StdinPipe()
	out, _ := process.StdoutPipe()
	if err := process.Start(); err != nil {
		b.Skip(err)
	}
	b.Cleanup(func() {
		in.Close()
		_ = process.Wait()
	})
	lines, id := bufio.NewReaderSize(out, 64<<20), 0
	return func(size int) time.Duration {
		id++
		start := time.Now()
		fmt.Fprintf(in, `{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":{"name":"fill","arguments":{"size":%d}}}`+"\n", id, size)
		line, err := lines.ReadSlice('\n')
		took := time.Since(start)
		if err != nil || len(line) < size || !bytes.Contains(line, []byte(`"text":"ok`)) {
			b.Fatalf("%v: %.200s", err, line)
		}
		return took
	}
}
