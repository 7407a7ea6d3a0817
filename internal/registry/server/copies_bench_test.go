package server_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/internal/registry"
	"github.com/kedge-acdp/kedge/internal/testing/testregistry"
)

// BenchmarkChangedCopies looks for the one retracted copy behind a flood of plain ones.
func BenchmarkChangedCopies(b *testing.B) {
	for _, copies := range []int{100, 100_000} {
		b.Run(fmt.Sprint(copies), func(b *testing.B) {
			reg, signer := testregistry.Start(b, testregistry.Options{}), testregistry.NewSigner(b)
			draft := acdp.Draft{Title: "Approved", Visibility: acdp.Public}
			request, err := draft.Sign(signer)
			check(b, err)
			inParallel(b, 256, copies, func(int) error {
				_, err := reg.Registry.Publish(b.Context(), registry.Submission{Request: request.JSON()})
				return err
			})
			last := reg.Publish(b, signer, draft)
			event, err := acdp.SignEvent(signer, last, acdp.Retraction, "", time.Now())
			check(b, err)
			reg.Do(b, "POST", testregistry.Path(last)+"/retract", event)
			for b.Loop() {
				page, err := reg.Copies(b.Context(), registry.Anonymous, registry.CopyQuery{ContentHash: request.ContentHash(), Changed: true})
				if check(b, err); len(page.Matches) != 1 {
					b.Fatalf("%d changed copies", len(page.Matches))
				}
			}
		})
	}
}
