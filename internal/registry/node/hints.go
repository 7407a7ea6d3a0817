package node

import (
	"context"
	"log/slog"
	"time"

	"github.com/kedge-acdp/kedge/internal/registry"
)

// hintInterval is how often a node looks for subscriptions that the feed has passed.
// It cannot wait for its own commits instead, since another node may die after one.
const hintInterval = time.Second

// sendHints sends hints until stop is called, which waits for the round in progress.
func sendHints(rules *registry.Registry, log *slog.Logger) (stop func()) {
	running, quit := context.WithCancel(context.Background())
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		for wait, wasFailing := hintInterval, false; ; {
			select {
			case <-running.Done():
				return
			case <-time.After(wait):
			}
			hasMore, err := rules.SendHints(running)
			if err != nil && !wasFailing && running.Err() == nil {
				log.Error("sending hints failed", "error", err)
			}
			if wait, wasFailing = hintInterval, err != nil; hasMore {
				wait = 0
			}
		}
	}()
	return func() {
		quit()
		<-stopped
	}
}
