package journal

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/kedge-acdp/kedge/internal/format/trail"
)

// fill makes a journal with a call each second up to epoch. The rare kinds of call are
// its oldest 300, where a scan would find them last.
func fill(b *testing.B, calls int) (folder string) {
	folder = b.TempDir()
	j := must(Open(b.Context(), folder))
	must(j.db.Exec("PRAGMA secure_delete = 0; PRAGMA journal_mode = OFF; PRAGMA cache_size = -65536"))
	must(j.db.Exec(`WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < ?1)
		INSERT INTO published SELECT ?2 - (?1 - i) * 1000, printf('%036d', i), ?2, ?3, iif(i <= 300, 'rare', 'server' || (i % 5)), '1.0',
			iif(i <= 300, 'rare', 'tool' || (i % 40)), ?4, iif(i <= 300, 'blocked', 'ok'), '', zeroblob(32), ?4, ?4, '', ?4, ?3 FROM n`,
		calls, epoch.UnixMilli(), strings.Repeat("d", 56), strings.Repeat("h", 71)))
	must(j.db.Exec("PRAGMA journal_mode = WAL"))
	must(0, j.Close())
	b.Logf("%d calls take %d MB", calls, must(os.Stat(filepath.Join(folder, File))).Size()/1e6)
	return folder
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	must(0, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// BenchmarkFirstPage opens a journal of 100,000 calls and one of a million in turn, and
// reads the first 100 calls that fit a filter. It reports medians.
func BenchmarkFirstPage(b *testing.B) {
	folders := []string{fill(b, 100_000), fill(b, 1_000_000)}
	for name, filter := range map[string]trail.Filter{
		"all": {}, "until": {Until: epoch.Add(-24 * time.Hour)}, "common-tool": {Tool: "tool7"}, "rare-server": {Server: "rare"},
		"rare-outcome-and-version": {Outcome: trail.Blocked, Version: "1.0"},
	} {
		b.Run(name, func(b *testing.B) {
			var wall, cpu [2][]time.Duration
			for b.Loop() {
				for i, folder := range folders {
					start, used := time.Now(), cpuTime()
					readFirstPage(b, folder, filter)
					wall[i], cpu[i] = append(wall[i], time.Since(start)), append(cpu[i], cpuTime()-used)
				}
			}
			median := func(times []time.Duration) float64 {
				return slices.Sorted(slices.Values(times))[len(times)/2].Seconds() * 1e3
			}
			b.ReportMetric(median(wall[1]), "million-ms")
			b.ReportMetric(median(wall[1])/median(wall[0]), "wall-ratio")
			b.ReportMetric(median(cpu[1])/median(cpu[0]), "cpu-ratio")
			b.ReportMetric(0, "ns/op")
		})
	}
}

func readFirstPage(b *testing.B, folder string, filter trail.Filter) {
	j, count := must(Open(b.Context(), folder)), 0
	defer j.Close()
	must(j.Sessions())
	for _, err := range j.List(filter) {
		if count = must(count+1, err); count == 100 {
			return
		}
	}
	b.Fatalf("only %d calls fit", count)
}
