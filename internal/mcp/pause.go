package mcp

import (
	"context"
	"time"
)

// Pause waits, and reports false if ctx has ended instead.
func Pause(ctx context.Context, length time.Duration) bool {
	select {
	case <-time.After(length):
		return ctx.Err() == nil
	case <-ctx.Done():
		return false
	}
}
