package main

import (
	"bufio"
	"bytes"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/internal/parallel"
	"github.com/kedge-acdp/kedge/internal/registry"
	"github.com/kedge-acdp/kedge/internal/testing/testregistry"
)

var auditRecords = flag.Int("audit-records", 2000, "how many descendants BenchmarkAudit publishes")

// BenchmarkAudit runs each command once over a tree of records with ten children each:
// pass -benchtime 1x. It reports the CPU time of the command and of the registry, which is this process.
func BenchmarkAudit(b *testing.B) {
	reg, folder := testregistry.Start(b, testregistry.Options{}), b.TempDir()
	root := publishTree(b, reg, *auditRecords)
	exported, plain := filepath.Join(folder, "export.jsonl"), filepath.Join(folder, "envelopes.jsonl")
	var baseline float64
	measure := func(name, output string, args ...string) {
		b.Run(name, func(b *testing.B) {
			command := exec.Command("kedge", args...)
			command.Env = append(os.Environ(), "XDG_DATA_HOME="+folder, "XDG_CONFIG_HOME="+folder, "KEDGE_REGISTRY="+reg.URL)
			stdout := valueOf(os.Create(output))
			defer stdout.Close()
			command.Stdout = stdout
			before := ownCPU()
			peak := runForPeak(b, command)
			seconds := (command.ProcessState.UserTime() + command.ProcessState.SystemTime()).Seconds()
			b.ReportMetric(seconds, "cpu-s")
			b.ReportMetric((ownCPU() - before).Seconds(), "registry-cpu-s")
			b.ReportMetric(peak, "peak-MB")
			if name == "verify-envelopes" {
				baseline = seconds
			} else if baseline > 0 {
				b.ReportMetric(seconds/baseline, "cpu/verify")
			}
		})
	}
	measure("export", exported, "export")
	keepEnvelopes(exported, plain)
	measure("verify-envelopes", os.DevNull, "verify", "--offline", plain)
	measure("verify-export", os.DevNull, "verify", "--offline", exported)
	measure("impact", os.DevNull, "impact", string(root))
}

func publishTree(b *testing.B, reg *testregistry.Registry, descendants int) (root acdp.ID) {
	signer := testregistry.NewSigner(b)
	ids := []acdp.ID{reg.Publish(b, signer, acdp.Draft{Title: "Measured", Visibility: acdp.Public})}
	for len(ids) <= descendants {
		var level []int
		for i := len(ids); i <= min(descendants, 10*len(ids)); i++ {
			level = append(level, i)
		}
		ids = append(ids, slices.Collect(parallel.Map(slices.Values(level), 64, func(i int) acdp.ID {
			draft := acdp.Draft{
				Title: fmt.Sprint("Analysis ", i), Visibility: acdp.Public, DerivedFrom: []acdp.ID{ids[(i-1)/10]},
				Anchors: []acdp.Anchor{{Scheme: "kedge.file", Hash: fmt.Sprintf("sha256:%064x", i)}},
			}
			return valueOf(reg.Registry.Publish(b.Context(), registry.Submission{Request: valueOf(draft.Sign(signer)).JSON()})).ID
		}))...)
	}
	return ids[0]
}

// keepEnvelopes writes an export's records as kedge get would.
func keepEnvelopes(exported, plain string) {
	in, out := valueOf(os.Open(exported)), valueOf(os.Create(plain))
	defer in.Close()
	defer out.Close()
	for lines := bufio.NewScanner(in); lines.Scan(); {
		if line := valueOf(canon.Parse(lines.Bytes())); line.Get("kind").Text() == "record" {
			valueOf(fmt.Fprintf(out, "%s\n", line.Get("answer").Raw()))
		}
	}
}

func ownCPU() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // its arguments are valid
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

var peakMemory = regexp.MustCompile(`VmHWM:\s*(\d+)`)

// runForPeak polls, since the peak that a child reports at its end includes its parent's.
func runForPeak(b *testing.B, command *exec.Cmd) (megabytes float64) {
	var stderr bytes.Buffer
	command.Stderr = &stderr
	if err := command.Start(); err != nil {
		b.Fatal(err)
	}
	ended := make(chan error)
	go func() { ended <- command.Wait() }()
	for {
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", command.Process.Pid))
		if match := peakMemory.FindSubmatch(status); match != nil {
			megabytes = float64(valueOf(strconv.Atoi(string(match[1])))) * 1024 / 1e6
		}
		select {
		case err := <-ended:
			if err != nil {
				b.Fatalf("%v: %s", err, &stderr)
			}
			return megabytes
		case <-time.After(20 * time.Millisecond):
		}
	}
}
