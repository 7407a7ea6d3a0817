package drill

import (
	"flag"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/kedge-acdp/kedge/internal/registry/store"
)

var baseline = flag.String("baseline", "", "compare recorded calls with those of this kedge `binary`")

// BenchmarkRecordedCall makes the same call in turn through three guards: the baseline's
// and this one's to one registry, and this one's to a registry that hangs. It reports
// the median and the mean of the wall time, and the guard's own CPU time for a call.
func BenchmarkRecordedCall(b *testing.B) {
	if *baseline == "" {
		b.Skip("pass -baseline")
	}
	program := binary()
	healthy, hanging := startNode(b, store.Location{Dir: b.TempDir()}), startNode(b, store.Location{Dir: b.TempDir()})
	must(0, hanging.process.Process.Signal(syscall.SIGSTOP))
	routes := []*route{
		newRoute(b, "baseline", *baseline, healthy, `"ctx_id"`), newRoute(b, "healthy", program, healthy, `"ctx_id"`), newRoute(b, "hanging", program, hanging, `"failed"`),
	}
	for b.Loop() {
		// In runs, so that what a guard does in the background falls mostly on its own calls.
		for _, r := range routes {
			for range 500 {
				r.times = append(r.times, r.time(b))
			}
		}
	}
	for _, r := range routes {
		for i, measure := range []string{"median", "mean", "cpu"} {
			if r == routes[0] {
				b.ReportMetric(r.measures()[i]*1e6, r.name+"-"+measure+"-µs")
			} else {
				b.ReportMetric(r.measures()[i]/routes[0].measures()[i], r.name+"-"+measure+"-ratio")
			}
		}
	}
	b.ReportMetric(routes[2].first.Seconds(), "hanging-first-call-s")
	b.ReportMetric(0, "ns/op")
}

type route struct {
	*guard
	name, wanted    string
	first, cpuFirst time.Duration
	times           []time.Duration
}

func newRoute(b *testing.B, name, program string, registry *node, wanted string) *route {
	r := &route{guard: newAccount(b, program).startGuard(registry.url, "1", os.DevNull), name: name, wanted: wanted}
	b.Cleanup(r.kill)
	r.first, r.cpuFirst = r.time(b), cpuTime(r.Process.Pid)
	return r
}

func (r *route) time(b *testing.B) time.Duration {
	start := time.Now()
	if r.call(0); !r.answers.Scan() || !strings.Contains(r.answers.Text(), r.wanted) {
		b.Fatalf("%s: no %s in %s", r.name, r.wanted, r.answers.Text())
	}
	return time.Since(start)
}

// measures returns the median, the mean and the CPU time of a call, in seconds.
func (r *route) measures() [3]float64 {
	var sum time.Duration
	for _, took := range r.times {
		sum += took
	}
	count := float64(len(r.times))
	return [3]float64{slices.Sorted(slices.Values(r.times))[len(r.times)/2].Seconds(), sum.Seconds() / count, (cpuTime(r.Process.Pid) - r.cpuFirst).Seconds() / count}
}
