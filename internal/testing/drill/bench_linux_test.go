package drill

import (
	"fmt"
	"net/http"
	"os"
	"testing"
	"time"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/internal/testing/testregistry"
)

// BenchmarkNodes measures publishes and reads by id over 256 connections, spread
// over one, two and three nodes on one PostgreSQL. It also reports the processor
// time of a request in the nodes, the database and the load tool, which says where
// a deployment with a machine for each would reach its limit.
func BenchmarkNodes(b *testing.B) {
	const connections, preloaded = 256, 5000
	for count := 1; count <= 3; count++ {
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			c, l := startCluster(b, openFolder(b)), newLedger(b)
			nodes := make([]*node, count)
			for i := range nodes {
				nodes[i] = startNode(b, c.location())
			}
			inParallel(connections, preloaded, func(i int) { l.publish(l.caller, nodes[i%count], l.newRequest()) })
			measure := func(b *testing.B, want int, send func(n *node, i int) answer) {
				before := cpuTimes(c, nodes)
				b.ResetTimer()
				inParallel(connections, b.N, func(i int) {
					if got := send(nodes[i%count], i); got.status != want {
						b.Errorf("%d %s", got.status, got.json.Raw())
					}
				})
				b.StopTimer()
				b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "requests/s")
				for part, after := range cpuTimes(c, nodes) {
					b.ReportMetric(float64((after-before[part]).Microseconds())/float64(b.N), part+"-µs")
				}
			}
			b.Run("publish", func(b *testing.B) {
				requests := make([]*acdp.Request, b.N)
				inParallel(4, b.N, func(i int) { requests[i] = l.newRequest() })
				measure(b, http.StatusCreated, func(n *node, i int) answer { return l.caller.publish(n, requests[i]) })
			})
			b.Run("read", func(b *testing.B) {
				measure(b, http.StatusOK, func(n *node, i int) answer {
					return l.caller.get(n.url + testregistry.Path(l.entries[i*7919%preloaded].id))
				})
			})
		})
	}
}

func cpuTimes(c *cluster, nodes []*node) map[string]time.Duration {
	times := map[string]time.Duration{"database": c.cpuTime(), "tool": cpuTime(os.Getpid())}
	for _, n := range nodes {
		times["nodes"] += cpuTime(n.process.Process.Pid)
	}
	return times
}
