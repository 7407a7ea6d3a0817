package drill

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/internal/registry/store"
	"github.com/kedge-acdp/kedge/internal/testing/storetest"
)

func TestSIGKILLUnderLoad(t *testing.T) {
	storetest.OnBoth(t, func(t *testing.T, at store.Location) {
		l, random := newLedger(t), rand.New(rand.NewPCG(1, 1))
		for round := 1; round <= *kills; round++ {
			n := startNode(t, at)
			stop := l.load(n)
			l.awaitMore(&l.acknowledged, 100)
			time.Sleep(time.Duration(random.Int64N(int64(50 * time.Millisecond))))
			n.kill()
			stop()
			// In the other rounds it is the next node that finds what the crash left.
			if round%10 == 2 {
				fsck(t, at)
			}
		}
		l.settle(startNode(t, at), at)
	})
}

func TestPostgreSQLRestartsUnderLoad(t *testing.T) {
	slow(t)
	c, l := startCluster(t, openFolder(t)), newLedger(t)
	nodes := []*node{startNode(t, c.location()), startNode(t, c.location())}
	stop := l.load(nodes...)
	for _, mode := range []string{"fast", "immediate", "immediate"} {
		l.awaitMore(&l.acknowledged, 500)
		must(0, c.run("pg_ctl", "stop", "--mode="+mode))
		l.awaitMore(&l.failed, 50)
		if ready, alive := l.caller.get(nodes[0].url+"/readyz"), l.caller.get(nodes[0].url+"/healthz"); ready.status != 503 || alive.status != 200 {
			t.Errorf("without its database, a node answers %d to readiness and %d to health", ready.status, alive.status)
		}
		must(0, c.start())
	}
	l.awaitMore(&l.acknowledged, 500)
	stop()
	l.settle(nodes[1], c.location())
}

// smallDisk mounts a tmpfs.
func smallDisk(t *testing.T) string {
	folder := openFolder(t)
	if err := syscall.Mount("tmpfs", folder, "tmpfs", 0, "size=256m"); err != nil {
		lacking(t, "mounting a tmpfs needs root: "+err.Error())
	}
	t.Cleanup(func() { must(0, syscall.Unmount(folder, syscall.MNT_DETACH)) })
	return folder
}

func TestFullDisk(t *testing.T) {
	slow(t)
	t.Run("sqlite", func(t *testing.T) {
		folder := smallDisk(t)
		fillAndFree(t, folder, store.Location{Dir: folder}, func() {})
	})
	t.Run("postgres", func(t *testing.T) {
		c := startCluster(t, smallDisk(t), "--wal-segsize=1")
		// Without room for its write-ahead log, PostgreSQL may have stopped.
		fillAndFree(t, c.folder, c.location(), func() {
			c.crash()
			eventually(t, "PostgreSQL starts", func() bool { return c.start() == nil })
		})
	})
}

func fillAndFree(t *testing.T, folder string, at store.Location, reviveDatabase func()) {
	n, l := startNode(t, at), newLedger(t)
	var disk syscall.Statfs_t
	must(0, syscall.Statfs(folder, &disk))
	ballast := must(os.Create(filepath.Join(folder, "ballast")))
	must(0, syscall.Fallocate(int(ballast.Fd()), 0, 0, int64(disk.Bavail)*disk.Bsize-3<<20))
	must(0, ballast.Close())

	stop := l.load(n)
	l.awaitMore(&l.acknowledged, 1)
	l.awaitMore(&l.failed, 200)
	must(0, os.Remove(ballast.Name()))
	reviveDatabase()
	l.awaitMore(&l.acknowledged, 500)
	stop()
	l.settle(n, at)
	if log := n.log(); strings.Contains(log, "Result number") || strings.Contains(log, l.signer.DID()) {
		t.Error("the log quotes a record")
	}
}

// A cutter stands between a node and PostgreSQL, and drops a connection at its next commit.
type cutter struct{ beforeCommit, afterCommit atomic.Bool }

func (c *cutter) listen(t *testing.T, socket string) store.Location {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	t.Cleanup(func() { listener.Close() })
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			server := must(net.Dial("unix", socket))
			var dropAnswer atomic.Bool
			go relay(server, client, func([]byte) bool { return !dropAnswer.Load() })
			go relay(client, server, func(message []byte) bool {
				if !bytes.Contains(message, []byte("COMMIT AND CHAIN")) {
					return true
				}
				dropAnswer.Store(c.afterCommit.Swap(false))
				return !c.beforeCommit.Swap(false)
			})
		}
	}()
	return store.Location{URL: fmt.Sprintf("postgres://kedge@%s/postgres?sslmode=disable", listener.Addr())}
}

func relay(from, to net.Conn, mayPass func([]byte) bool) {
	defer from.Close()
	defer to.Close()
	buffer := make([]byte, 64<<10)
	for n, err := from.Read(buffer); err == nil && mayPass(buffer[:n]); n, err = from.Read(buffer) {
		if _, err := to.Write(buffer[:n]); err != nil {
			return
		}
	}
}

func TestConnectionDropsAtCommit(t *testing.T) {
	slow(t)
	c, l := startCluster(t, openFolder(t)), newLedger(t)
	var cut cutter
	n := startNode(t, cut.listen(t, c.socket()))
	for _, fault := range []*atomic.Bool{&cut.beforeCommit, &cut.afterCommit, &cut.beforeCommit} {
		fault.Store(true)
		l.publish(l.caller, n, l.newRequest())
		l.publish(l.caller, n, l.newRequest())
		l.checkpoint(n)
	}
	if saved := l.settle(n, c.location()); l.failed.Load() != 3 || saved != 1 {
		t.Errorf("%d commits failed, of which %d were saved: want 3 and 1", l.failed.Load(), saved)
	}
}

func TestFirstStartsAtOnceMakeOneRegistry(t *testing.T) {
	storetest.OnBoth(t, func(t *testing.T, at store.Location) {
		l := newLedger(t)
		for _, await := range []func() *node{launch(t, at), launch(t, at), launch(t, at)} {
			if n := await(); l.publish(l.caller, n, l.newRequest()).id == "" {
				t.Errorf("a node takes no records: %s", n.log())
			}
		}
		fsck(t, at)
	})
}

func TestThreeNodesRace(t *testing.T) {
	const racers, rounds = 12, 10
	storetest.OnBoth(t, func(t *testing.T, at store.Location) {
		nodes, l := []*node{startNode(t, at), startNode(t, at), startNode(t, at)}, newLedger(t)
		race := func(request func(i int) *acdp.Request, key string, loserStatus int) (winner acdp.ID) {
			answers, requests := make([]answer, racers), make([][]byte, racers)
			for i := range requests {
				requests[i] = request(i).JSON()
			}
			inParallel(racers, racers, func(i int) {
				answers[i] = l.caller.send(http.MethodPost, nodes[i%3].url+"/contexts", bytes.NewReader(requests[i]), key)
			})
			statuses, ids := map[int]int{}, map[acdp.ID]bool{}
			for _, got := range answers {
				if statuses[got.status]++; got.id() != "" {
					winner, ids[got.id()] = got.id(), true
				}
			}
			if statuses[201] != 1 || statuses[loserStatus] != racers-1 || len(ids) != 1 {
				t.Fatalf("statuses %v, ids %v", statuses, ids)
			}
			return winner
		}
		for round := range rounds {
			same := l.newRequest()
			first := race(func(int) *acdp.Request { return same }, fmt.Sprint("same ", round), 200)
			race(func(int) *acdp.Request { return l.newRequest() }, fmt.Sprint("contested ", round), 409)
			race(func(i int) *acdp.Request {
				base := must(canon.From(map[string]any{"supersedes": string(first), "version": 2}))
				return must(acdp.Draft{Title: fmt.Sprint("Successor ", i), Visibility: acdp.Public, Base: base}.Sign(l.signer))
			}, "", 409)
		}
		if size := l.checkpoint(nodes[0]).Size; size != 3*rounds {
			t.Errorf("the log has %d records", size)
		}
		fsck(t, at)
	})
}
