package attest_test

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/client"
	"github.com/kedge-acdp/kedge/internal/mcp/attest"
	"github.com/kedge-acdp/kedge/internal/testing/testregistry"
)

func TestARevokedKeyEndsAnApprovalAtTheNextFetch(t *testing.T) {
	for name, test := range map[string]struct {
		fetchesBefore int
		isFeedBroken  bool
	}{"before the feed is followed": {1, false}, "through the feed": {4, false}, "without it": {4, true}} {
		t.Run(name, func(t *testing.T) {
			var searches atomic.Int32
			registry := testregistry.Start(t, testregistry.Options{WrapHandler: func(honest http.Handler) http.Handler {
				return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
					if strings.Contains(r.URL.RawQuery, "type=key-revocation") {
						searches.Add(1)
					}
					if test.isFeedBroken && r.URL.Path == "/changes" {
						http.NotFound(w, r)
						return
					}
					honest.ServeHTTP(w, r)
				})
			}})
			signer, entry := testregistry.NewSigner(t), entryOf(1, "A")
			m := team{attest.Publisher{Client: must(client.New(client.Config{Registry: registry.URL})), Signer: signer}, t, registry}
			follower := m.follow(m.attest("s", entry).ID)
			for fetch := range test.fetchesBefore {
				before := searches.Load()
				if m.expectEntry(follower, entry); fetch > 1 && (searches.Load() > before) != test.isFeedBroken {
					t.Errorf("fetch %d made %d searches", fetch, searches.Load()-before)
				}
			}
			registry.Publish(t, registry.Operator, acdp.RevocationDraft(signer.PublicKey().Fingerprint(), time.Now().Add(-time.Hour), signer.DID(), ""))
			m.expectNo(follower, "revoked")
		})
	}
}
