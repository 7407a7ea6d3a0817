package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kedge-acdp/kedge/interop/command"
)

// These sections run benchmarks of the main module, and relate their results.

// results holds the metrics of each sub-benchmark, by name and then by unit.
type results map[string]map[string]float64

var resultLine = regexp.MustCompile(`(?m)^Benchmark\w+/(\S+?)(?:-\d+)?\s+\d+\s+(.*)$`)

// goBench keeps, of several runs, that with the least time for an operation.
func (b *bench) goBench(pkg, pattern, benchtime string, runs int) results {
	best := results{}
	for range runs {
		test := exec.Command("go", "test", pkg, "-run", "^$", "-bench", pattern, "-benchtime", benchtime)
		test.Dir = command.Root()
		for _, line := range resultLine.FindAllStringSubmatch(string(must(command.Output(test))), -1) {
			metrics := map[string]float64{}
			for pair := range slices.Chunk(strings.Fields(line[2]), 2) {
				metrics[pair[1]] = must(strconv.ParseFloat(pair[0], 64))
			}
			if earlier := best[line[1]]; earlier == nil || metrics["ns/op"] < earlier["ns/op"] {
				best[line[1]] = metrics
			}
		}
	}
	return best
}

func (r results) get(name, unit string) float64 {
	value, ok := r[name][unit]
	if !ok {
		fail(errors.New("no benchmark reported " + unit + " for " + name))
	}
	return value
}

func milliseconds(n float64) string { return duration(time.Duration(n * 1e6)) }

// compare prints a row that relates the rate of one benchmark to that of another.
func (r results) compare(work, name, baseline, baselineName string, t target) {
	rate, base := r.get(name, "requests/s"), r.get(baselineName, "requests/s")
	printRow(work, figure(rate), milliseconds(r.get(name, "p50-ms")), milliseconds(r.get(name, "p99-ms")),
		baseline+": "+figure(base), t.atLeast(rate/base))
}

var rateColumns = []string{"Work", "Requests/s", "Median", "99th percentile", "Baseline, per second", "Ratio"}

const serverPackage = "./internal/registry/server"

func (b *bench) publishSection() {
	r := b.goBench(serverPackage, "^BenchmarkPublish$", "10000x", b.runs)
	printHeader("Durable publish over HTTP", rateColumns...)
	r.compare("SQLite", "sqlite", "Batches of one", "sqlite-batches-of-one", 0)
	r.compare("SQLite", "sqlite", "`ed25519.Verify`, one core", "bare-ed25519-verify", 0.4)
	if r["postgres"] != nil {
		r.compare("PostgreSQL", "postgres", "Batches of one", "postgres-batches-of-one", 0)
	}
}

func (b *bench) readSection() {
	r := b.goBench(serverPackage, "^BenchmarkRead$", "50000x", b.runs)
	printHeader("Read over HTTP", rateColumns...)
	r.compare("Read by id", "kedge", "Bare `net/http`", "bare-net-http", 0.5)
	r.compare("With its proof", "with-proof", "Bare `net/http`", "bare-net-http", 0.3)
}

func hasLargeStores(section string) bool {
	if os.Getenv("KEDGE_BENCH_DATA") == "" {
		fmt.Fprintf(os.Stderr, "bench: skipping %s: set KEDGE_BENCH_DATA to a folder for 3 GB of stores\n", section)
		return false
	}
	return true
}

func (b *bench) scaleSection() {
	if !hasLargeStores("scale") {
		return
	}
	r := b.goBench(serverPackage, "^BenchmarkScale$", "300x", b.runs)
	printHeader("Ten times the records", "Median request", "100,000 records", "1,000,000 records", "Ratio")
	for _, query := range [][2]string{
		{"search-common", "Search: a common word"},
		{"search-two-common", "Search: two common words"},
		{"search-rare", "Search: a rare word"},
		{"search-mixed", "Search: a rare word, a common one and a type"},
		{"search-disjoint", "Search: two common tags that never meet"},
		{"anchor", "Anchor look-up"},
		{"read", "Read by id"},
		{"inclusion-proof", "Inclusion proof"},
		{"consistency-proof", "Consistency proof"},
	} {
		small, large := r.get("100000/"+query[0], "p50-ms"), r.get("1000000/"+query[0], "p50-ms")
		printRow(query[1], milliseconds(small), milliseconds(large), target(2).atMost(large/small))
	}
}

func (b *bench) memorySection() {
	if !hasLargeStores("memory") {
		return
	}
	peak := b.goBench(serverPackage, "^BenchmarkMemory$", "30000x", 1).get("1000000", "peak-MB")
	printHeader("Memory of the registry", "Load", "Peak resident", "Of the limit of 300 MB")
	printRow("1,000,000 records, 128 connections that publish and read", size(peak*1e6), target(1).atMost(peak/300))
}

func (b *bench) guardSection() {
	printHeader("A call through the guard", "Result", "Direct", "Plain pipe", "Guard", "Guard to pipe")
	for _, row := range []struct {
		label, name, benchtime string
		target                 target
	}{{"Small", "result=0MB", "5000x", 2}, {"1 MB", "result=1MB", "100x", 1.5}, {"10 MB", "result=10MB", "15x", 1.5}} {
		r := b.goBench("./cmd/kedge", "^BenchmarkGuard$/^"+row.name+"$", row.benchtime, 1)
		median := func(unit string) string { return milliseconds(r.get(row.name, unit) / 1000) }
		printRow(row.label, median("direct-µs"), median("pipe-µs"), median("guard-µs"), row.target.atMost(r.get(row.name, "guard/pipe")))
	}
}
