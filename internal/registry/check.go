package registry

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/big"
	"slices"
	"sync"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/did"
	"github.com/kedge-acdp/kedge/internal/registry/feed"
	"github.com/kedge-acdp/kedge/internal/registry/store"
)

// A check lists this many problems and this many producers, and counts the rest.
const maxListed = 100

// CheckOptions configure Check.
type CheckOptions struct {
	// Resolver finds did:web documents. Without one, their signatures stay unchecked.
	Resolver did.Resolver
	Progress Progress
}

// Findings are the result of a Check.
type Findings struct {
	LogID   string `json:"log_id"`
	Records int64  `json:"records"`
	Events  int64  `json:"events"`
	Root    string `json:"root_hash"` // as recomputed
	Sealed  bool   `json:"sealed"`

	ProblemCount int       `json:"problem_count"`
	Problems     []Problem `json:"problems"`
	// UncheckedCount is the number of signatures whose did:web key is gone or out of
	// reach, and Unchecked has it by producer.
	UncheckedCount int            `json:"unchecked_count"`
	Unchecked      map[string]int `json:"unchecked"`
}

// A Problem is damage in a store.
type Problem struct {
	Where string `json:"where"`
	What  string `json:"what"`
}

// Check recomputes all that a store holds from its signed documents, and verifies
// those. Nodes may go on using the store. It keeps two bits for each record, and a
// few words for each that has a change.
//
// An error means that the check did not finish; the findings so far come with it.
func Check(ctx context.Context, db *store.Store, options CheckOptions) (*Findings, error) {
	c := newChecker(db, options.Progress)
	return c.findings, c.noteDamage(c.run(ctx, options.Resolver))
}

type checker struct {
	db       *store.Store
	snapshot *store.Snapshot
	progress Progress
	verifier *acdp.Verifier
	terms    termHasher
	dropped  []string // key ids

	// Only the goroutine in checkEntries touches these.
	tree                 frontier
	next                 int64   // the Seq that should come next
	treeIsLost           bool    // after a gap or a wrong leaf, every later subtree would be reported
	marked, hasSuccessor big.Int // a bit for each record
	changes              *feed.Checker

	mu       sync.Mutex
	findings *Findings
}

func newChecker(db *store.Store, progress Progress) *checker {
	return &checker{db: db, progress: progress, changes: feed.NewChecker(), findings: &Findings{Problems: []Problem{}, Unchecked: map[string]int{}}}
}

func (c *checker) authority() string { return c.snapshot.Identity.Authority }

// noteDamage turns the error of a damaged page into a finding, and returns any other.
func (c *checker) noteDamage(err error) error {
	if !store.IsCorrupt(err) {
		return err
	}
	c.problem("the database", "%v", err)
	return nil
}

func (c *checker) problem(where, format string, args ...any) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.findings.ProblemCount++; len(c.findings.Problems) < maxListed {
		c.findings.Problems = append(c.findings.Problems, Problem{where, fmt.Sprintf(format, args...)})
	}
}

// begin takes the snapshot, which the caller closes after a success.
func (c *checker) begin(ctx context.Context, resolver did.Resolver) (err error) {
	if c.snapshot, err = c.db.Snapshot(ctx); err != nil {
		return err
	}
	secrets, err := deriveSecrets(c.snapshot.Identity.Secret)
	if err != nil {
		c.snapshot.Close()
		return err
	}
	c.terms, c.dropped = secrets.terms, keyIDs(acdp.RegistryDID(c.authority()), c.snapshot.Keys, isDropped)
	c.verifier = &acdp.Verifier{Resolver: newCheckResolver(c.checkKeys(), resolver), KeyAttestations: c.keyAttestation}
	return nil
}

func (c *checker) run(ctx context.Context, resolver did.Resolver) error {
	if err := c.begin(ctx, resolver); err != nil {
		return err
	}
	defer c.snapshot.Close()
	c.findings.LogID, c.findings.Sealed = logIDOf(c.snapshot.Identity), c.snapshot.Head.Sealed

	wanted := newPostingSums(c.snapshot.Head.TreeSize)
	posted := wanted.blank()
	var pageFaults []string
	var pagesErr, indexErr error
	var beside sync.WaitGroup
	beside.Go(func() {
		pageFaults, pagesErr = c.db.SelfCheck(ctx)
		indexErr = c.db.EachPosting(ctx, posted.add)
	})
	err := c.checkEntries(ctx, wanted)
	beside.Wait()
	// After the records, so that these never crowd them out of the list.
	for _, fault := range pageFaults {
		c.problem("the database", "%s", fault)
	}
	if err := errors.Join(err, c.noteDamage(pagesErr), c.noteDamage(indexErr)); err != nil {
		return err
	}
	c.checkSupersededMarks()
	if indexErr == nil {
		err = c.checkIndex(ctx, wanted, posted)
	}
	if err = errors.Join(err, c.noteDamage(c.checkEnd(ctx))); err != nil || c.findings.ProblemCount > 0 {
		return err // The feed follows from the records, and would repeat each of their problems.
	}
	return c.changes.Compare(ctx, c.snapshot.Feed(), c.problem)
}

// checkKeys returns the registry's own DID document, or nil. It has the dropped keys
// too: what a thief signed stays in the log, and is no damage.
func (c *checker) checkKeys() *did.Document {
	keys := c.snapshot.Keys
	if len(keys) == 0 && c.snapshot.Head.TreeSize == 0 {
		return nil
	}
	if !slices.ContainsFunc(keys, func(key store.Key) bool { return key.Current }) {
		c.problem("the registry's keys", "the current key is not among them")
	}
	document, err := documentOf(acdp.RegistryDID(c.authority()), keys)
	if err != nil {
		c.problem("the registry's keys", "%v", err)
	}
	return document
}

func (c *checker) checkEntries(ctx context.Context, wanted *postingSums) error {
	size := c.snapshot.Head.TreeSize
	for e, err := range c.examineAll(ctx) {
		if err != nil {
			return err
		}
		c.findings.Records++
		c.findings.Events += int64(len(e.Events))
		if e.Seq < 0 || e.Seq >= size {
			e.fault("it is outside the log, which has %d entries", size)
		} else {
			c.place(e)
			if e.derived != nil && !e.Withheld {
				c.changes.Expect(e.derived.body, e.Seq, len(e.Events))
			}
			for term := range e.indexedTerms().All() {
				wanted.add(term, e.Seq)
			}
		}
		for _, fault := range e.faults {
			c.problem(e.name(c.authority()), "%s", fault)
		}
		c.noteUnchecked(e)
		c.progress.report(c.findings.Records, size)
	}
	c.expectNext(size)
	c.findings.Root = acdp.FormatHash(c.tree.root())
	return nil
}

func (c *checker) expectNext(seq int64) {
	if seq > c.next {
		c.problem(entryRange(c.next, seq), "missing from the log")
		c.treeIsLost = true
	}
	c.next = seq + 1
}

// place makes the checks that depend on the entries before this one.
func (c *checker) place(e *examined) {
	c.expectNext(e.Seq)
	if e.derived == nil {
		c.treeIsLost = true
	} else {
		leaf := e.derived.LeafHash
		completed := c.tree.add(leaf)
		switch {
		case e.Unreadable.Row:
		case !bytes.HasPrefix(e.TreeHashes, leaf[:]):
			e.fault("its leaf in the tree is not that of its receipt")
			c.treeIsLost = true
		case !c.treeIsLost && !bytes.Equal(completed, e.TreeHashes):
			e.fault("a hash in the tree is not that of the leaves below it")
		}
	}
	// A damaged Seq must not size the bit sets.
	if e.Seq > 2*c.findings.Records+1<<20 {
		return
	}
	if e.Superseded {
		c.marked.SetBit(&c.marked, int(e.Seq), 1)
	}
	if previous := int(e.predecessor); previous >= 0 {
		if c.hasSuccessor.Bit(previous) == 1 {
			e.fault("it is a second successor of entry %d", previous)
		}
		c.hasSuccessor.SetBit(&c.hasSuccessor, previous, 1)
	}
}

func (c *checker) noteUnchecked(e *examined) {
	if e.unchecked == 0 {
		return
	}
	c.findings.UncheckedCount += e.unchecked
	if agent := e.derived.body.Agent(); c.findings.Unchecked[agent] > 0 || len(c.findings.Unchecked) < maxListed {
		c.findings.Unchecked[agent] += e.unchecked
	}
}

func (c *checker) checkSupersededMarks() {
	for seq := range max(c.marked.BitLen(), c.hasSuccessor.BitLen()) {
		switch marked, hasSuccessor := c.marked.Bit(seq), c.hasSuccessor.Bit(seq); {
		case marked > hasSuccessor:
			c.problem(fmt.Sprint("entry ", seq), "it is marked as superseded, and has no successor")
		case marked < hasSuccessor:
			c.problem(fmt.Sprint("entry ", seq), "it has a successor, and is not marked as superseded")
		}
	}
}

func (c *checker) checkEnd(ctx context.Context) error {
	last, err := c.snapshot.LastPart(ctx)
	if err == nil && last >= c.snapshot.Head.TreeSize {
		c.problem(fmt.Sprint("entry ", last), "a body or an event lies past the end of the log")
	}
	return err
}

// entryName names a record by its place, and by its ctx_id unless that is "".
func entryName(seq int64, id acdp.ID) string {
	if id == "" {
		return fmt.Sprint("entry ", seq)
	}
	return fmt.Sprintf("entry %d (%s)", seq, id)
}

// entryRange names the entries from start up to end.
func entryRange(start, end int64) string {
	if end == start+1 {
		return fmt.Sprint("entry ", start)
	}
	return fmt.Sprintf("entries %d to %d", start, end-1)
}
