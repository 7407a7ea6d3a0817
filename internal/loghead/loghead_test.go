package loghead_test

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gofrs/flock"
	"golang.org/x/mod/sumdb/tlog"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/client"
	"github.com/kedge-acdp/kedge/did"
	"github.com/kedge-acdp/kedge/internal/issuer"
	"github.com/kedge-acdp/kedge/internal/loghead"
	"github.com/kedge-acdp/kedge/internal/witness"
)

const authority = "localhost"

var signedAt = time.Date(2026, 3, 1, 9, 0, 0, 0, time.UTC)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newSigner() *did.Signer { return must(did.NewSigner(must(did.GenerateKey(did.Ed25519)))) }

// A mockLog serves whichever checkpoint it is given, of a log of one or two leaves.
type mockLog struct {
	url         string
	signer      *did.Signer
	document    *did.Document
	now         time.Time
	served      atomic.Value
	beforeProof atomic.Value // a func()
}

func newMockLog(t *testing.T) *mockLog {
	m := &mockLog{now: signedAt}
	m.replaceKey()
	m.beforeProof.Store(func() {})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/log/checkpoint" {
			_, _ = w.Write(m.served.Load().([]byte))
			return
		}
		m.beforeProof.Load().(func())()
		fmt.Fprintf(w, `{"log_id":%q,"first_tree_size":1,"second_tree_size":2,"consistency_path":[%q],"log_checkpoint":%s}`,
			issuer.LogID(authority, "log1"), acdp.FormatHash(leaf("b")), m.served.Load())
	}))
	t.Cleanup(server.Close)
	m.url = server.URL
	return m
}

func leaf(text string) [sha256.Size]byte { return tlog.RecordHash([]byte(text)) }

// replaceKey also drops the old key from the DID document.
func (m *mockLog) replaceKey() {
	m.signer = must(newSigner().As(acdp.RegistryDID(authority), ""))
	m.document = must(did.NewDocument(m.signer.DID(), m.signer.Method()))
}

func (m *mockLog) serve(leaves ...string) {
	root := leaf(leaves[0])
	if len(leaves) == 2 {
		root = tlog.NodeHash(root, leaf(leaves[1]))
	}
	m.served.Store(must(must(issuer.New(authority, m.signer)).Checkpoint(issuer.LogID(authority, "log1"), int64(len(leaves)), root, m.now)))
}

func (m *mockLog) client(logFolder string) *client.Client {
	now := m.now
	return must(client.New(client.Config{
		Registry: m.url, LogFolder: logFolder, Documents: did.Documents{m.document.ID(): m.document}, Now: func() time.Time { return now },
	}))
}

// A follower looks at a log once, as a new process with the given folder would.
type follower struct {
	name, heads string
	look        func(ctx context.Context, m *mockLog, folder string) error
}

var (
	asClient = follower{"logs", ".", func(ctx context.Context, m *mockLog, folder string) error {
		c := m.client(folder)
		defer c.Close()
		_, err := c.Checkpoint(ctx, authority)
		return err
	}}
	asWitness = follower{"witness", "heads", func(ctx context.Context, m *mockLog, folder string) error {
		w, err := witness.Open(witness.Config{Folder: folder, Signer: newSigner()})
		if err != nil {
			return err
		}
		defer w.Close()
		c := m.client("")
		defer c.Close()
		return w.Observe(ctx, c)
	}}
)

type scene struct {
	*mockLog
	follower
	t      *testing.T
	folder string
}

func forBoth(t *testing.T, test func(s *scene)) {
	for _, f := range []follower{asClient, asWitness} {
		t.Run(f.name, func(t *testing.T) { test(&scene{newMockLog(t), f, t, t.TempDir()}) })
	}
}

func (s *scene) file() string { return filepath.Join(s.folder, s.heads, authority, "log1.json") }

// want looks at the log. Only a failure may be a fork, and no verdict must name the file.
func (s *scene) want(outcome acdp.Outcome) {
	s.t.Helper()
	err := s.look(s.t.Context(), s.mockLog, s.folder)
	_, isFork := errors.AsType[*client.Fork](err)
	if acdp.OutcomeOf(err) != outcome || isFork != (outcome == acdp.Failed) || outcome == acdp.Undecided && !strings.Contains(err.Error(), s.file()) {
		saved, _ := os.ReadFile(s.file())
		s.t.Fatalf("got %v, want %s, with %s", err, outcome, saved)
	}
}

func TestEachChangedDigitIsDamage(t *testing.T) {
	forBoth(t, func(s *scene) {
		s.serve("a", "b")
		s.want(acdp.Passed)
		saved := must(os.ReadFile(s.file()))
		start, end := loghead.Unwrap(must(canon.Parse(saved))).Span()
		for i := start; i < end; i++ {
			if saved[i] < '0' || saved[i] > '9' {
				continue
			}
			damaged := bytes.Clone(saved)
			damaged[i] ^= 1
			must(0, os.WriteFile(s.file(), damaged, 0o600))
			for _, second := range []string{"b", "forked"} {
				s.serve("a", second)
				s.want(acdp.Undecided)
			}
		}
		must(0, os.WriteFile(s.file(), saved, 0o600))
		s.want(acdp.Failed)
	})
}

func TestADroppedKey(t *testing.T) {
	forBoth(t, func(s *scene) {
		s.serve("a")
		s.want(acdp.Passed)
		for _, leaves := range [][]string{{"a"}, {"a", "b"}} {
			s.replaceKey()
			s.serve("forked", "b")
			s.want(acdp.Undecided)
			s.serve(leaves...)
			s.want(acdp.Passed)
			s.serve("forked", "b")
			s.want(acdp.Failed) // so the head has the new key
		}
		s.replaceKey()
		s.serve("forked", "b")
		must(0, os.WriteFile(s.file(), bytes.Replace(must(os.ReadFile(s.file())), []byte(`"tree_size":2`), []byte(`"tree_size":0`), 1), 0o600))
		s.want(acdp.Undecided)
	})
}

func TestAClockThatWasSetBackIsNoDamage(t *testing.T) {
	forBoth(t, func(s *scene) {
		s.serve("a")
		s.want(acdp.Passed)
		s.now = s.now.Add(-time.Hour)
		s.serve("a", "b")
		s.want(acdp.Passed)
	})
}

// The first release made these folders, and met a fork in each.
func TestReleasedFoldersOpen(t *testing.T) {
	forBoth(t, func(s *scene) {
		must(0, os.CopyFS(s.folder, os.DirFS("testdata/released/"+s.name)))
		s.document = must(did.ParseDocument(must(os.ReadFile("testdata/released/did.json"))))
		evidence := must(canon.Parse(must(os.ReadFile(must(filepath.Glob(filepath.Join(filepath.Dir(s.file()), "*.fork.json")))[0]))))
		s.now = must(time.Parse(time.RFC3339, evidence.Get("served").Get("timestamp").Text()))
		s.served.Store(evidence.Get("served").Raw())
		s.want(acdp.Failed)
		s.served.Store(evidence.Get("remembered").Raw())
		s.want(acdp.Passed)
	})
}

func TestAnotherProcessMaySaveWhileAProofIsAwaited(t *testing.T) {
	s := &scene{newMockLog(t), asClient, t, t.TempDir()}
	s.serve("a")
	s.want(acdp.Passed)
	s.serve("a", "forked")
	rival := loghead.Head{Checkpoint: must(canon.Parse(s.served.Load().([]byte)))}
	s.serve("a", "b")
	s.beforeProof.Store(func() {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		folder := loghead.Folder{Root: s.folder, Authority: authority}
		defer must(folder.Lock(ctx))()
		must(0, folder.SaveHead(rival))
	})
	s.want(acdp.Failed)
}

func TestAWaitForTheLockEndsWithItsContext(t *testing.T) {
	s := &scene{newMockLog(t), asClient, t, t.TempDir()}
	s.serve("a")
	s.want(acdp.Passed)
	held := flock.New(filepath.Join(s.folder, authority, "lock"))
	must(0, held.Lock())
	defer held.Close()
	s.want(acdp.Passed) // reading takes no lock

	s.serve("a", "b")
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	s.beforeProof.Store(func() { time.AfterFunc(100*time.Millisecond, cancel) })
	if err := s.look(ctx, s.mockLog, s.folder); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}
