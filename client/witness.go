package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/did"
	"github.com/kedge-acdp/kedge/internal/cache"
	"github.com/kedge-acdp/kedge/internal/parallel"
)

// StageWitnesses is the stage that Quorum.Check adds.
const StageWitnesses acdp.Stage = "witnesses"

// cosignatureLifetime is short because a new record waits for a new cosignature.
const cosignatureLifetime = 30 * time.Second

// A Witness is a party that the caller trusts to watch logs (RFC-ACDP-0015).
type Witness struct {
	DID string
	// URL is where it serves. A did:key needs one, and a did:web has its own host.
	URL string
}

// A Quorum demands that enough witnesses have seen the same log as the client. It
// is safe for concurrent use, and asks each witness once for a batch of records.
type Quorum struct {
	client    *Client
	witnesses []reachableWitness
	needed    int

	cosignatures *cache.Memo[witnessedLog, *acdp.Cosignature]
	proofs       *cache.Memo[[2]acdp.Tree, struct{}]
}

type reachableWitness struct {
	did, authority string
	transport      *Client // only to send with
}

type witnessedLog struct{ witness, logID string }

// NewQuorum returns the demand for needed of the given witnesses.
func (c *Client) NewQuorum(witnesses []Witness, needed int) (*Quorum, error) {
	q := &Quorum{
		client: c, needed: needed,
		cosignatures: cache.NewMemo[witnessedLog, *acdp.Cosignature](cosignatureLifetime, c.config.Now),
		proofs:       cache.NewMemo[[2]acdp.Tree, struct{}](time.Hour, c.config.Now),
	}
	for _, witness := range witnesses {
		if slices.ContainsFunc(q.witnesses, func(w reachableWitness) bool { return w.did == witness.DID }) {
			return nil, fmt.Errorf("the witness %s is named twice, and can count only once", witness.DID)
		}
		reachable, err := c.reach(witness)
		if err != nil {
			return nil, fmt.Errorf("the witness %s: %w", witness.DID, err)
		}
		q.witnesses = append(q.witnesses, reachable)
	}
	if needed < 1 || needed > len(witnesses) {
		return nil, fmt.Errorf("a quorum must be from 1 to the number of witnesses, which is %d", len(witnesses))
	}
	return q, nil
}

func (c *Client) reach(witness Witness) (reachableWitness, error) {
	var home *url.URL
	var err error
	if did.IsKey(witness.DID) {
		_, err = did.ParseKey(witness.DID)
	} else {
		home, err = did.WebURL(witness.DID)
	}
	switch {
	case err != nil:
		return reachableWitness{}, err
	case witness.URL == "" && home == nil:
		return reachableWitness{}, errors.New("a did:key has no address, so it needs a URL")
	case witness.URL == "":
		return reachableWitness{witness.DID, home.Host, c}, nil
	}
	// A route of its own, since a registry may have the same host.
	network := c.config.Network
	network.Routes = nil
	network, authority, err := network.WithRegistry(witness.URL)
	if err != nil {
		return reachableWitness{}, err
	}
	httpClient, err := network.httpClient()
	return reachableWitness{witness.DID, authority, &Client{config: c.config, http: httpClient, hosts: newHosts(c.config.Notify)}}, err
}

// Check adds the verdict of the witnesses on a record's place in its log. It fails
// if any of them saw another history, and is undecided if too few saw this one.
func (q *Quorum) Check(ctx context.Context, report *acdp.Report) {
	record := report.Authentic()
	switch {
	case record == nil:
	case record.Inclusion() == nil:
		report.Add(StageWitnesses, errors.New("the record is not proved to be in a log, so no witness can vouch for it"), "")
	default:
		count, err := q.count(ctx, record.ID().Authority(), record.Inclusion().Checkpoint(), record.Inclusion().Index()+1)
		report.Add(StageWitnesses, err, fmt.Sprintf("cosigned by %d of %d", count, len(q.witnesses)))
	}
}

// Count returns how many witnesses vouch for all of a checkpoint of the registry at
// authority, with the error that Check would report.
func (q *Quorum) Count(ctx context.Context, authority string, checkpoint *acdp.Checkpoint) (int, error) {
	return q.count(ctx, authority, checkpoint, checkpoint.Size())
}

func (q *Quorum) count(ctx context.Context, authority string, checkpoint *acdp.Checkpoint, leaves int64) (count int, err error) {
	var conflict error
	var doubts []string
	for err := range parallel.Map(slices.Values(q.witnesses), len(q.witnesses), func(witness reachableWitness) error {
		if err := q.ask(ctx, witness, authority, checkpoint.Tree(), leaves); err != nil {
			return fmt.Errorf("the witness %s: %w", witness.did, err)
		}
		return nil
	}) {
		switch {
		case err == nil:
			count++
		case isConflict(err):
			conflict = cmp.Or(conflict, err)
		default:
			// As text: a witness that misbehaves is no verdict on the record.
			doubts = append(doubts, err.Error())
		}
	}
	if conflict == nil && count < q.needed {
		return count, fmt.Errorf("cosigned by %d of the %d needed; %s", count, q.needed, strings.Join(doubts, "; "))
	}
	return count, conflict
}

// isConflict reports whether err shows two histories of one log.
func isConflict(err error) bool {
	return acdp.OutcomeOf(err) == acdp.Failed && acdp.CodeOf(err) == acdp.InvalidLogProof
}

// ask returns nil if a witness vouches for the first leaves of a tree: it cosigned
// at least that many, in a tree that is proved to be of the same history.
func (q *Quorum) ask(ctx context.Context, witness reachableWitness, authority string, tree acdp.Tree, leaves int64) error {
	cosignature, err := q.cosignatures.Get(ctx, witnessedLog{witness.did, tree.LogID}, func(ctx context.Context) (*acdp.Cosignature, error) {
		return q.fetchCosignature(ctx, witness, tree.LogID)
	})
	if err != nil {
		return err
	}
	seen := cosignature.Tree()
	_, err = q.proofs.Get(ctx, [2]acdp.Tree{seen, tree}, func(ctx context.Context) (struct{}, error) {
		_, err := q.client.proveConsistent(ctx, authority, seen, tree)
		return struct{}{}, err
	})
	switch {
	case isConflict(err):
		return fmt.Errorf("it cosigned another history than the registry shows: %w", err)
	case err == nil && seen.Size < leaves:
		return fmt.Errorf("it has seen only %d leaves of the log so far", seen.Size)
	}
	return err
}

// fetchCosignature returns a witness's cosignature of the most leaves of a log.
func (q *Quorum) fetchCosignature(ctx context.Context, witness reachableWitness, logID string) (*acdp.Cosignature, error) {
	answer, err := witness.transport.send(ctx, call{authority: witness.authority, path: "/log/witness?log_id=" + segment(logID), limit: recordAnswer})
	if unreachable, ok := errors.AsType[*UnreachableError](err); ok {
		return nil, fmt.Errorf("out of reach: %w", unreachable.Cause)
	} else if err != nil {
		return nil, err
	}
	listing, err := canon.Parse(answer.body)
	if err != nil {
		return nil, err
	}
	var largest canon.Value
	for _, claim := range listing.Get("witness_signatures").Elements() {
		tree := treeOf(claim.Get("witnessed_checkpoint"))
		if tree.LogID == logID && (!largest.Exists() || tree.Size > treeOf(largest.Get("witnessed_checkpoint")).Size) {
			largest = claim
		}
	}
	if !largest.Exists() {
		return nil, errors.New("it has cosigned nothing of " + logID)
	}
	return q.client.verifier.VerifyCosignature(ctx, largest.Raw(), witness.did)
}
