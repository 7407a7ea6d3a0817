package review_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/kedge-acdp/kedge/internal/mcp/review"
	"github.com/kedge-acdp/kedge/toollock"
)

var nothing = &toollock.Entry{}

func TestAQueueIsBounded(t *testing.T) {
	root := t.TempDir()
	folder := review.NewFolder(root, review.Server{Name: "s", Lock: "l"})
	for start := range 8 {
		must(0, folder.Keep(t.Context(), nothing, []toollock.Item{tool("port", fmt.Sprint(start)), tool("stable", "<&>")}))
	}
	var kept []string
	for _, item := range must(review.Queues(root))[0].Items() {
		kept = append(kept, item.Definition.Get("description").Text())
	}
	if got := strings.Join(kept, " "); got != "<&> 3 4 5 6 7" {
		t.Errorf("kept %s", got)
	}
	err := folder.Keep(t.Context(), nothing, []toollock.Item{tool("huge", strings.Repeat("a", 16<<20)), tool("small", "")})
	if err == nil || !strings.Contains(err.Error(), "limit of 16 MiB") || len(must(folder.Queue()).Blocked) != 7 {
		t.Errorf("got %v", err)
	}
}

func TestGuardsShareAQueue(t *testing.T) {
	root := t.TempDir()
	folder := review.NewFolder(root, review.Server{Name: "s", Lock: "l"})
	var guards sync.WaitGroup
	for i := range 4 {
		guards.Go(func() { must(0, folder.Keep(t.Context(), nothing, []toollock.Item{tool(fmt.Sprint(i), "")})) })
	}
	guards.Wait()
	if queue := must(folder.Queue()); len(queue.Blocked) != 4 {
		t.Errorf("kept %v", queue.Items())
	}
	file := must(filepath.Glob(filepath.Join(root, "*", "blocked.json")))[0]
	must(0, os.Truncate(file, 20))
	if _, err := review.Queues(root); err == nil || !strings.Contains(err.Error(), file) {
		t.Errorf("a damaged queue gave %v", err)
	}
}

func TestApprovingOneToolVouchesForNoOther(t *testing.T) {
	wanted, slippedIn, lock := tool("wanted", ""), tool("slipped_in", ""), nothing
	ratchet := review.Ratchet{
		Folder: review.NewFolder(t.TempDir(), review.Server{Name: "s"}),
		Read:   func(context.Context) (*toollock.Entry, error) { return lock, nil }, Log: func(string) {},
	}
	must(ratchet.Fetch(t.Context()))
	lock = must(lock.Approve(wanted, slippedIn))
	if must(ratchet.Fetch(t.Context())).Allows(wanted) {
		t.Error("the lock alone approved a tool")
	}
	must(0, ratchet.Folder.NoteApprovals(lock, review.IsAmong([]toollock.Item{wanted})))
	if entry := must(ratchet.Fetch(t.Context())); !entry.Allows(wanted) || entry.Allows(slippedIn) {
		t.Errorf("allowed %v", entry.Items())
	}
}
