package server_test

import (
	"bufio"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/internal/registry/store"
	"github.com/kedge-acdp/kedge/internal/serverkey"
	"github.com/kedge-acdp/kedge/internal/testing/testregistry"
)

// largeRegistry starts a registry with the corpus of a size, from a folder under
// KEDGE_BENCH_DATA. It publishes what the folder lacks, which takes minutes once.
func largeRegistry(b *testing.B, size int) *testregistry.Registry {
	root := os.Getenv("KEDGE_BENCH_DATA")
	if root == "" {
		b.Skip("KEDGE_BENCH_DATA does not name a folder for large stores (3 GB)")
	}
	dir := filepath.Join(root, strconv.Itoa(size))
	key, err := serverkey.LoadOrGenerate(filepath.Join(dir, "registry.key"))
	check(b, err)
	reg := testregistry.Start(b, testregistry.Options{At: store.Location{Dir: dir}, Key: key, ReadRate: unreachedRate})
	head, err := reg.Store.Head(b.Context())
	check(b, err)
	if int(head.TreeSize) < size {
		// An interrupted load stopped out of order. Idempotency keys make the overlap harmless.
		records, first := newCorpus(b, size), max(0, int(head.TreeSize)-20_000)
		inParallel(b, 1024, size-first, func(i int) error {
			_, err := records.publish(b, reg.Registry, first+i)
			return err
		})
	}
	return reg
}

// A scaleQuery gives the path of the i-th request, and how many matches it must have.
type scaleQuery struct {
	name    string
	path    func(i int) string
	matches int
}

func scaleQueries(b *testing.B, reg *testregistry.Registry, size int) []scaleQuery {
	ids := sampleIDs(b, reg, size)
	return []scaleQuery{
		{"search-common", func(i int) string { return fmt.Sprint("/contexts/search?q=word", i%10) }, 20},
		{"search-two-common", func(i int) string { return fmt.Sprintf("/contexts/search?q=word%d+word%d", 10+i%10, 20+i%7) }, 20},
		{"search-rare", func(i int) string { return fmt.Sprint("/contexts/search?q=rare", i%rareKinds) }, recordsPerRare},
		{"search-mixed", func(i int) string { return fmt.Sprint("/contexts/search?type=analysis&q=analysis+rare", i%rareKinds) }, recordsPerRare},
		{"search-disjoint", func(int) string { return "/contexts/search?tags=team1,team2" }, 0},
		{"anchor", func(i int) string { return "/anchors/" + rareAnchor(i%rareKinds) + "?scheme=kedge.file" }, recordsPerRare},
		{"read", func(i int) string { return testregistry.Path(ids[i%len(ids)]) }, 0},
		{"inclusion-proof", func(i int) string { return "/log/proof?ctx_id=" + string(ids[i%len(ids)]) }, 0},
		{"consistency-proof", func(i int) string { return fmt.Sprintf("/log/proof?first=%d&second=%d", 1+i*7919%size, size) }, 0},
	}
}

// sampleIDs returns public records from all over the log.
func sampleIDs(b *testing.B, reg *testregistry.Registry, size int) (ids []acdp.ID) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 10_000 {
		seq := random.Int64N(int64(size))
		check(b, reg.Store.EachReceipt(b.Context(), seq, seq+1, func(record store.Record) {
			if receipt, err := canon.Parse(record.Receipt); err == nil && record.Readers == "" {
				ids = append(ids, acdp.ID(receipt.Get("ctx_id").Text()))
			}
		}))
	}
	return ids
}

// BenchmarkScale measures single requests at 100,000 and at 1,000,000 records.
func BenchmarkScale(b *testing.B) {
	for _, size := range []int{100_000, 1_000_000} {
		b.Run(strconv.Itoa(size), func(b *testing.B) {
			reg := largeRegistry(b, size)
			for _, query := range scaleQueries(b, reg, size) {
				b.Run(query.name, func(b *testing.B) {
					if got := reg.Read(b, "", query.path(1)).JSON.Get("matches").Len(); got != query.matches {
						b.Fatalf("%d matches, want %d", got, query.matches)
					}
					measureLoad(b, 1, func(client *http.Client, i int) error { return fetch(client, reg.URL+query.path(i)) })
				})
			}
		})
	}
}

// BenchmarkMemory reports the peak resident memory of the real `kedge serve` on a
// copy of 1,000,000 records, under publishes and every kind of read at once.
func BenchmarkMemory(b *testing.B) {
	const size = 1_000_000
	if _, err := os.Stat("/proc/self/status"); err != nil {
		b.Skip("peak memory is read from /proc")
	}
	source, dir := largeRegistry(b, size), b.TempDir()
	queries := scaleQueries(b, source, size)
	source.Close()
	check(b, os.CopyFS(dir, os.DirFS(source.Options.At.Dir)))
	url, pid := startProcess(b, dir)

	records, published := newCorpus(b, size), size
	b.Run(strconv.Itoa(size), func(b *testing.B) {
		measureLoad(b, 128, func(client *http.Client, i int) error {
			if i%4 == 0 {
				return fetch(client, url+queries[i/4%len(queries)].path(i))
			}
			request, err := records.request(published + i)
			if err != nil {
				return err
			}
			return post(client, url, request)
		})
		published += b.N
		status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
		check(b, err)
		kibibytes, err := strconv.ParseFloat(string(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(status)[1]), 64)
		check(b, err)
		b.ReportMetric(kibibytes*1024/1e6, "peak-MB")
	})
}

func startProcess(b *testing.B, dir string) (url string, pid int) {
	binary := filepath.Join(b.TempDir(), "kedge")
	if output, err := exec.Command("go", "build", "-o", binary, "../../../cmd/kedge").CombinedOutput(); err != nil {
		b.Fatalf("%v: %s", err, output)
	}
	process := exec.Command(binary, "serve", "--listen", "127.0.0.1:0", "--data", dir)
	stdout, err := process.StdoutPipe()
	check(b, err)
	check(b, process.Start())
	b.Cleanup(func() {
		_ = process.Process.Signal(os.Interrupt)
		_ = process.Wait()
	})
	line, err := bufio.NewReader(stdout).ReadString('\n')
	check(b, err)
	return strings.TrimSpace(line), process.Process.Pid
}
