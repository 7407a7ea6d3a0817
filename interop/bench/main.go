// Command bench measures Kedge beside other implementations and its own baselines,
// and prints the tables of docs/performance.md.
//
//	go run ./bench [flags] [SECTION...]
package main

import (
	"flag"
	"fmt"
	"os"
	"regexp"
	"runtime"
	"runtime/pprof"
	"slices"
	"sync"
	"time"

	"github.com/kedge-acdp/kedge/interop/corpus"
	"github.com/kedge-acdp/kedge/interop/peers"
)

type bench struct {
	corpus.Generator
	rust, node func() *peers.Peer // started when a section needs them

	perRow time.Duration
	runs   int
	files  []string
}

type section struct {
	name string
	run  func(*bench)
}

var sections = []section{
	{"network", (*bench).networkSection},
	{"canon", (*bench).canonSection},
	{"large", (*bench).largeSection},
	{"hash", (*bench).hashSection},
	{"definitions", (*bench).definitionsSection},
	{"verify", (*bench).verifySection},
	{"sign", (*bench).signSection},
	{"publish", (*bench).publishSection},
	{"read", (*bench).readSection},
	{"scale", (*bench).scaleSection},
	{"memory", (*bench).memorySection},
	{"guard", (*bench).guardSection},
	{"commands", (*bench).commandsSection},
	{"every", (*bench).tourSection},
	{"files", (*bench).filesSection},
	{"answers", (*bench).answersSection},
}

func main() {
	defer exitOnFailure()
	var b bench
	seed := flag.Uint64("seed", 1, "seed of the generated inputs")
	profile := flag.String("cpuprofile", "", "write a CPU profile of this process to a `file`")
	flag.DurationVar(&b.perRow, "time", 3*time.Second, "how long to go on measuring a row of the library")
	flag.IntVar(&b.runs, "runs", 3, "how often to repeat each measurement, at least")
	flag.Func("file", "also canonicalise this JSON `file` (repeatable)", func(path string) error {
		b.files = append(b.files, path)
		return nil
	})
	flag.Usage = usage
	flag.Parse()
	chosen := choose(flag.Args())

	b.rust, b.node = startOnce(peers.Rust), startOnce(peers.Node)
	if *profile != "" {
		check(pprof.StartCPUProfile(must(os.Create(*profile))))
		defer pprof.StopCPUProfile()
	}
	fmt.Printf("%s, %d cores, %s/%s, %s.\n", processor(), runtime.NumCPU(), runtime.GOOS, runtime.GOARCH, runtime.Version())
	for _, s := range chosen {
		b.Generator = corpus.New(*seed)
		s.run(&b)
	}
}

// startOnce leaves the peer to end with this process, which closes its input.
func startOnce(program peers.Program) func() *peers.Peer {
	return sync.OnceValue(func() *peers.Peer { return must(program.Start()) })
}

func usage() {
	fmt.Fprint(os.Stderr, "usage: go run ./bench [flags] [SECTION...]\n\nsections, by default all:")
	for _, s := range sections {
		fmt.Fprint(os.Stderr, " ", s.name)
	}
	fmt.Fprint(os.Stderr, "\n\n")
	flag.PrintDefaults()
}

func choose(names []string) (chosen []section) {
	if len(names) == 0 {
		return sections
	}
	for _, name := range names {
		i := slices.IndexFunc(sections, func(s section) bool { return s.name == name })
		if i < 0 {
			usage()
			os.Exit(2)
		}
		chosen = append(chosen, sections[i])
	}
	return chosen
}

func processor() string {
	info, _ := os.ReadFile("/proc/cpuinfo") // only Linux has it
	if match := regexp.MustCompile(`(?m)^cpu family\s*: (.*)\n.*\nmodel name\s*: (.*)$`).FindSubmatch(info); match != nil {
		return fmt.Sprintf("%s (family %s)", match[2], match[1])
	}
	return "Unknown processor"
}

// No figure is worth printing after an error, so any error ends the run. It panics,
// so that servers are stopped and folders removed on the way out.
type failure struct{ error }

func fail(err error) { panic(failure{err}) }

func exitOnFailure() {
	switch cause := recover().(type) {
	case nil:
	case failure:
		fmt.Fprintln(os.Stderr, "bench:", cause.error)
		os.Exit(1)
	default:
		panic(cause)
	}
}

func check(err error) {
	if err != nil {
		fail(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
