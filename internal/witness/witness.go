// Package witness follows the logs of registries, and cosigns each checkpoint that
// extends all that it saw before (RFC-ACDP-0015).
//
// Its one promise is never to cosign two histories of a log. So a checkpoint is on
// disk before its cosignature can be read, a folder has one witness at a time, and a
// witness that cannot read its folder does not start. A head's signature needs the
// registry's key, so it is checked before each cosignature.
package witness

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/client"
	"github.com/kedge-acdp/kedge/did"
	"github.com/kedge-acdp/kedge/internal/loghead"
)

const (
	// keptCosignatures is how many sizes of one log a witness has cosignatures for.
	keptCosignatures = 100
	// maxLogs keeps a registry that changes its log id at will from filling the disk.
	maxLogs = 64
)

// Config sets up a Witness.
type Config struct {
	Folder string
	Signer *did.Signer
	// Now is the clock, by default time.Now.
	Now func() time.Time
	// Notify receives what an operator should know although nothing failed.
	Notify func(message string)
}

// A Witness is safe for concurrent use.
type Witness struct {
	config Config
	folder *folder

	observing sync.Map // of an authority to the mutex that is held to observe it
	mu        sync.Mutex
	logs      map[string]logState // by log_id; replaced whole, after it is saved
}

// logState is what a witness knows of one log.
type logState struct {
	loghead.Head // the largest checkpoint that it cosigned, with a cosignature for each size
	authority    string
	fork         canon.Value // the latest evidence of a rewritten history, if any
}

// Open takes the folder for itself, and reads what earlier runs left there.
func Open(config Config) (*Witness, error) {
	if config.Now == nil {
		config.Now = time.Now
	}
	if config.Notify == nil {
		config.Notify = func(string) {}
	}
	folder, err := openFolder(config.Folder)
	if err != nil {
		return nil, err
	}
	logs, err := folder.load()
	if err != nil {
		return nil, errors.Join(err, folder.close())
	}
	for id, log := range logs {
		// The heads bind whoever has the folder, but a former key's word is not ours to serve.
		log.Cosignatures = slices.DeleteFunc(log.Cosignatures, func(cosignature canon.Value) bool {
			return cosignature.Get("signature").Get("key_id").Text() != config.Signer.KeyID()
		})
		logs[id] = log
	}
	return &Witness{config: config, folder: folder, logs: logs}, nil
}

// Close releases the folder.
func (w *Witness) Close() error { return w.folder.close() }

func (w *Witness) snapshot() map[string]logState {
	w.mu.Lock()
	defer w.mu.Unlock()
	return maps.Clone(w.logs)
}

func (w *Witness) publish(logID string, log logState) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.logs[logID] = log
}

// Observe looks at the log of a client's registry once, and cosigns what it finds.
// It refuses a rewritten history with a *client.Fork, and keeps the evidence.
func (w *Witness) Observe(ctx context.Context, registry *client.Client) error {
	authority := registry.Authority()
	turn, _ := w.observing.LoadOrStore(authority, new(sync.Mutex))
	turn.(*sync.Mutex).Lock()
	defer turn.(*sync.Mutex).Unlock()

	logs, logID := w.snapshot(), ""
	checkpoint, err := registry.CheckpointAfter(ctx, authority, func(id string) canon.Value {
		logID = id
		return logs[id].Checkpoint
	})
	if fork, ok := errors.AsType[*client.Fork](err); ok {
		return errors.Join(fork, w.keepEvidence(logs[logID], fork))
	}
	if err != nil {
		return loghead.InFile(w.folder.of(authority).HeadFile(logID), err)
	}
	log, known := logs[logID]
	if !known {
		log.authority = authority
		if err := w.admitNewLog(logs, authority, logID); err != nil {
			return err
		}
	}
	return w.cosign(log, checkpoint)
}

func (w *Witness) admitNewLog(logs map[string]logState, authority, logID string) error {
	maps.DeleteFunc(logs, func(_ string, log logState) bool { return log.authority != authority })
	if len(logs) >= maxLogs {
		return fmt.Errorf("the registry has changed its log id %d times, and is followed no further", maxLogs)
	}
	if len(logs) > 0 {
		w.config.Notify(loghead.NewLogNotice(logID))
	}
	return nil
}

func (w *Witness) cosign(log logState, checkpoint *acdp.Checkpoint) error {
	if checkpoint.Size() < log.Tree().Size {
		return nil // a node that lags, and has proved it
	}
	signed, err := acdp.Cosign(w.config.Signer, checkpoint, w.config.Now())
	if err != nil {
		return err
	}
	cosignature, err := canon.Parse(signed)
	if err != nil {
		return err
	}
	earlier := slices.DeleteFunc(slices.Clone(log.Cosignatures), func(c canon.Value) bool {
		return loghead.TreeOf(c.Get("witnessed_checkpoint")).Size == checkpoint.Size()
	})
	log.Cosignatures = slices.Insert(earlier[:min(len(earlier), keptCosignatures-1)], 0, cosignature)
	if log.GivesWayTo(checkpoint) {
		log.Checkpoint = loghead.New(checkpoint).Checkpoint
		// A crash or a failure here loses a cosignature that nobody has seen.
		if err := w.folder.of(log.authority).SaveHead(log.Head); err != nil {
			return fmt.Errorf("not cosigned, because the checkpoint cannot be saved: %w", err)
		}
	}
	w.publish(checkpoint.LogID(), log)
	return nil
}

// keepEvidence saves the first fork from each head. The later ones add nothing, and
// a registry could make any number of them.
func (w *Witness) keepEvidence(log logState, fork *client.Fork) (err error) {
	file := w.folder.forkFile(log)
	if loghead.TreeOf(loghead.ForkedFrom(log.fork)) == log.Tree() {
		fork.Path = file
		return nil
	}
	if log.fork, err = canon.Parse(fork.Evidence); err != nil {
		return err
	}
	if err := w.folder.of(log.authority).SaveFork(file, fork); err != nil {
		return fmt.Errorf("the evidence cannot be saved: %w", err)
	}
	w.publish(log.Tree().LogID, log)
	return nil
}

// Follow observes a registry now, calls ready, and goes on at each interval until ctx
// ends. It reports a failure when it begins, and nil when it is over.
func (w *Witness) Follow(ctx context.Context, registry *client.Client, interval time.Duration, ready func(), report func(error)) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	ready = sync.OnceFunc(ready)
	for last := error(nil); ; {
		err := w.Observe(ctx, registry)
		if ctx.Err() == nil && outcomeChanged(last, err) {
			report(err)
		}
		last = err
		ready()
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
	}
}

// outcomeChanged compares kinds of failure, since their words change as a log grows.
func outcomeChanged(last, err error) bool {
	return acdp.OutcomeOf(last) != acdp.OutcomeOf(err) || acdp.CodeOf(last) != acdp.CodeOf(err)
}
