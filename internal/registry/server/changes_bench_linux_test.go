package server_test

import (
	"fmt"
	"net/http"
	"syscall"
	"testing"
	"time"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/did"
	"github.com/kedge-acdp/kedge/internal/registry"
	"github.com/kedge-acdp/kedge/internal/testing/testregistry"
)

// BenchmarkFeed measures a page of 100 changes from anywhere in the feed, one that a
// filter leaves empty, and a look at the head, each at two sizes.
func BenchmarkFeed(b *testing.B) {
	const eventsPerRecord = 4
	for _, size := range []int{10_000, 100_000} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			reg, signer := testregistry.Start(b, testregistry.Options{ReadRate: unreachedRate}), testregistry.NewSigner(b)
			inParallel(b, 256, size/eventsPerRecord, func(i int) error { return changeOften(b, reg.Registry, signer, i, eventsPerRecord) })
			var cursors []string
			for page := (&acdp.ChangePage{HasMore: true}); page.HasMore; {
				var err error
				cursors = append(cursors, page.Next)
				page, err = acdp.ParseChanges(reg.Read(b, "", "/changes?limit=500&since="+page.Next).Body)
				check(b, err)
			}
			head := reg.Read(b, "", "/changes?since=head").JSON.Get("next_cursor").Text()
			for _, query := range []scaleQuery{
				{"page", func(i int) string { return "since=" + cursors[i%len(cursors)] }, 100},
				{"filtered", func(i int) string { return "agent_id=did:web:nobody&since=" + cursors[i%(len(cursors)/2)] }, 0},
				{"head", func(int) string { return "since=" + head }, 0},
			} {
				b.Run(query.name, func(b *testing.B) {
					if got := reg.Read(b, "", "/changes?"+query.path(1)).JSON.Get("changes"); !got.Exists() || got.Len() != query.matches {
						b.Fatalf("%d changes, want %d", got.Len(), query.matches)
					}
					before := cpuTime(b)
					measureLoad(b, 1, func(client *http.Client, i int) error { return fetch(client, reg.URL+"/changes?"+query.path(i)) })
					b.ReportMetric(float64((cpuTime(b)-before).Microseconds())/float64(b.N), "cpu-µs")
				})
			}
		})
	}
}

func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	check(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// changeOften publishes a record, and then retracts and republishes it in turn.
func changeOften(b *testing.B, reg *registry.Registry, signer *did.Signer, n, events int) error {
	request, err := acdp.Draft{Title: fmt.Sprint(n), Visibility: acdp.Public}.Sign(signer)
	if err != nil {
		return err
	}
	published, err := reg.Publish(b.Context(), registry.Submission{Request: request.JSON()})
	for i := 0; i < events && err == nil; i++ {
		event := registry.EventSubmission{ID: published.ID, Kind: []acdp.EventType{acdp.Retraction, acdp.Republication}[i%2]}
		if event.Request, err = acdp.SignEvent(signer, event.ID, event.Kind, "", time.Now()); err == nil {
			_, err = reg.AppendEvent(b.Context(), event)
		}
	}
	return err
}
