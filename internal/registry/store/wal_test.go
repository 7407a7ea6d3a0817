package store_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/kedge-acdp/kedge/internal/registry/store"
	"github.com/kedge-acdp/kedge/internal/testing/storetest"
)

func TestSteadyReadsDoNotLetTheWriteAheadLogGrowForEver(t *testing.T) {
	at := storetest.SQLite(t)
	s, largest := claimed(t, at), int64(0)
	for i := range 100 {
		// Each read begins before a write and ends after it.
		snapshot, err := s.Snapshot(t.Context())
		check(t, err)
		written := make(chan struct{})
		go func() {
			select {
			case <-written:
			case <-time.After(150 * time.Millisecond):
			}
			snapshot.Close()
		}()
		record := newRecord(fmt.Sprint(i), 1)
		record.Body = make([]byte, 4<<20)
		check(t, add(t, s, record))
		close(written)
		info, err := os.Stat(filepath.Join(at.Dir, store.SQLiteFile+"-wal"))
		check(t, err)
		if info.Size() < largest {
			return
		}
		largest = info.Size()
	}
	t.Errorf("it has grown to %d MiB", largest>>20)
}
