package drill

import (
	"context"
	"database/sql"
	"errors"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/kedge-acdp/kedge/internal/registry/store"
	"github.com/kedge-acdp/kedge/internal/testing/storetest"
)

// A pair is a primary with one synchronous standby.
type pair struct {
	primary, standby *cluster
	admin            *sql.DB // the primary's superuser
	// at reaches whichever of them takes writes, as a role without privileges.
	at store.Location
}

func startPair(t *testing.T) *pair {
	p := &pair{primary: startCluster(t, openFolder(t))}
	p.admin = storetest.SQL(t, p.primary.location())
	p.admin.SetMaxIdleConns(0) // the primary restarts
	must(p.admin.Exec("CREATE ROLE ordinary LOGIN; CREATE SCHEMA AUTHORIZATION ordinary"))

	p.standby = p.primary.newStandby()
	must(p.admin.Exec("ALTER SYSTEM SET synchronous_standby_names = '*'"))
	must(0, p.primary.run("pg_ctl", "reload"))
	p.await(t, "the standby is synchronous", "SELECT FROM pg_stat_replication WHERE sync_state = 'sync'")
	p.at.URL = "postgres://ordinary@/postgres?target_session_attrs=read-write&host=" + p.primary.folder + "," + p.standby.folder
	return p
}

func (c *cluster) newStandby() *cluster {
	standby := &cluster{t: c.t, programs: c.programs, folder: openFolder(c.t), owner: c.owner}
	if c.owner != nil {
		must(0, os.Chown(standby.folder, int(c.owner.Uid), int(c.owner.Gid)))
	}
	must(0, c.run("pg_basebackup", "--dbname="+c.location().URL, "--pgdata="+filepath.Join(standby.folder, "data"),
		"--write-recovery-conf", "--checkpoint=fast", "--no-sync"))
	c.t.Cleanup(standby.crash)
	must(0, standby.start())
	return standby
}

func (p *pair) await(t *testing.T, what, query string) {
	t.Helper()
	eventually(t, what, func() (isSo bool) {
		return p.admin.QueryRow("SELECT EXISTS ("+query+")").Scan(&isSo) == nil && isSo
	})
}

const waitingCommits = " FROM pg_stat_activity WHERE wait_event = 'SyncRep'"

// endsOfAWait are the ways in which a commit becomes visible without its standby.
var endsOfAWait = map[string]func(*pair){
	"cancelled":  func(p *pair) { must(p.admin.Exec("SELECT pg_cancel_backend(pid)" + waitingCommits)) },
	"terminated": func(p *pair) { must(p.admin.Exec("SELECT pg_terminate_backend(pid)" + waitingCommits)) },
	"the primary crashes": func(p *pair) {
		p.primary.crash()
		must(0, p.primary.start())
	},
}

func (p *pair) failOver() {
	p.primary.crash()
	must(0, p.standby.start())
	must(0, p.standby.run("pg_ctl", "promote", "--wait"))
}

func TestFailoverLosesNothingThatWasServed(t *testing.T) {
	slow(t)
	const timeout = "the node gives up"
	for _, name := range append(slices.Collect(maps.Keys(endsOfAWait)), timeout) {
		t.Run(name, func(t *testing.T) {
			if name == timeout && !*timeouts {
				t.Skip("it waits out a node's timeouts: pass -timeouts")
			}
			t.Parallel()
			p, l := startPair(t), newLedger(t)
			nodes := []*node{startNode(t, p.at), startNode(t, p.at)}
			l.retries = true
			stop := l.load(nodes...)
			l.awaitMore(&l.acknowledged, 200)

			p.standby.crash()
			p.await(t, "a commit waits", "SELECT"+waitingCommits)
			if name != timeout {
				endsOfAWait[name](p)
			} else {
				eventually(t, "both nodes have given up", func() bool { return nodes[0].hasFailed() && nodes[1].hasFailed() })
			}
			// Whatever either node says now, the standby has to bear out.
			inParallel(len(nodes), len(nodes), func(i int) { l.checkpoint(nodes[i]) })

			p.failOver()
			for _, n := range nodes {
				eventually(t, "a node has reconnected", func() bool {
					ready := l.caller.get(n.url + "/readyz")
					return ready.status == http.StatusOK || n.hasStopped()
				})
				if n.hasStopped() {
					t.Error("a node saw a commit that is now lost")
				}
			}
			if !t.Failed() {
				l.awaitMore(&l.acknowledged, 200)
			}
			stop()
			l.settle(startNode(t, p.at), p.at)
		})
	}
}

func seal(ctx context.Context, db *store.Store) error {
	return db.Update(ctx, func(tx *store.Tx) error { return tx.SetSealed(ctx, true) })
}

func TestAStoreShowsOnlyWhatItsStandbyHas(t *testing.T) {
	slow(t)
	p, ctx := startPair(t), t.Context()
	writer, other := storetest.Open(t, p.at), storetest.Open(t, p.at)
	must(writer.Claim(ctx, store.Identity{Secret: []byte("secret")}))
	p.standby.crash()

	// A node that gives up leaves its commit waiting, and reads go on.
	impatient, giveUp := context.WithCancel(ctx)
	outcome := make(chan error)
	go func() { outcome <- seal(impatient, writer) }()
	p.await(t, "the commit waits", "SELECT"+waitingCommits)
	if giveUp(); <-outcome == nil {
		t.Error("a commit succeeded without the standby")
	}
	if head, err := storetest.Open(t, p.at).Head(ctx); err != nil || head.Sealed {
		t.Errorf("while a commit waits: %+v, %v", head, err)
	}

	// Once it is visible, nothing is read and nothing is refused on its account.
	endsOfAWait["cancelled"](p)
	errSealed := errors.New("sealed already")
	if err := other.Update(ctx, func(*store.Tx) error { return errSealed }); err == nil || errors.Is(err, errSealed) {
		t.Errorf("a refusal: %v", err)
	}
	if head, err := other.Head(ctx); err == nil {
		t.Errorf("read %+v", head)
	}
	if snapshot, err := other.Snapshot(ctx); err == nil {
		snapshot.Close()
		t.Error("took a snapshot")
	}

	// A login's commit is cancelled too.
	go func() {
		_, err := writer.SpendNonce(ctx, "nonce", time.Now(), time.Now())
		outcome <- err
	}()
	eventually(t, "the login has an outcome", func() bool {
		select {
		case err := <-outcome:
			if err == nil {
				t.Error("a cancelled commit succeeded")
			}
			return true
		default:
			endsOfAWait["cancelled"](p)
			return false
		}
	})

	must(0, p.standby.start())
	eventually(t, "the commit is read", func() bool {
		head, err := other.Head(ctx)
		return err == nil && head.Sealed
	})
}
