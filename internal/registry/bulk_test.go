package registry_test

import (
	"bytes"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/internal/format/bulk"
	"github.com/kedge-acdp/kedge/internal/testing/testregistry"
)

func (n node) parseBulk(response testregistry.Response) *bulk.Answer {
	n.t.Helper()
	answer, err := bulk.ParseAnswer(response.Body)
	if err != nil {
		n.t.Fatalf("%v: %d %.300s", err, response.Status, response.Body)
	}
	return answer
}

func (n node) askInBulk(token string, request bulk.Request) *bulk.Answer {
	n.t.Helper()
	body, _ := request.JSON()
	if token != "" {
		token = "Bearer " + token
	}
	return n.parseBulk(n.Do(n.t, http.MethodPost, "/bulk/records", body, "Authorization", token))
}

// searchInBulk returns what all the pages of a search list, which they must also serve.
func (n node) searchInBulk(token, path string) (ids []acdp.ID) {
	for cursor := ""; ; {
		page := n.parseBulk(n.Read(n.t, token, "/bulk"+strings.TrimPrefix(path, "/contexts")+"&cursor="+cursor))
		if !slices.Equal(page.Listed, page.Served) {
			n.t.Fatalf("%s lists %v and serves %v", path, page.Listed, page.Served)
		}
		if ids, cursor = append(ids, page.Listed...), page.Next; cursor == "" {
			return ids
		}
	}
}

// compareBulkWithSingleReads asks for all the world's records, and one that is missing.
func (w *world) compareBulkWithSingleReads(token string) {
	request := bulk.Request{IDs: []acdp.ID{acdp.ID("acdp://" + w.Authority() + "/00000000-0000-4000-8000-000000000000")}}
	for _, record := range w.records {
		request.IDs, request.ContentHashes = append(request.IDs, record.id), append(request.ContentHashes, record.contentHash)
	}
	answer := w.askInBulk(token, request)
	for _, id := range request.IDs {
		got := []byte(answer.Refused[id])
		if i := slices.Index(answer.Served, id); i >= 0 {
			envelope, _ := canon.Parse(answer.Envelopes[i])
			got = envelope.Filter(func(name string) bool { return name != "log_inclusion" }).Raw()
		}
		if want := w.Read(w.t, token, testregistry.Path(id)).Body; !bytes.Equal(got, want) {
			w.t.Fatalf("%s:\n got %s\nwant %s", id, got, want)
		}
	}
	for _, hash := range request.ContentHashes {
		if _, known := answer.Copies[hash]; !known && w.Read(w.t, token, "/copies/"+hash+"?changed=true").Status == http.StatusGone {
			continue
		}
		want, _ := w.searchAll(token, "/copies/"+hash+"?changed=true")
		if got, known := answer.Copies[hash]; !known || !slices.Equal(got, want) {
			w.t.Fatalf("the changed copies of %s are %v, want %v", hash, got, want)
		}
	}
}

func TestABulkReadIsChargedAndBoundedByTheRecord(t *testing.T) {
	clock := testregistry.NewClock(epoch)
	n, signer := start(t, options{ReadRate: 8, Now: clock.Now}), testregistry.NewSigner(t)
	var small, large []acdp.ID
	for _, title := range []string{"a", "b", "c", "d", "e", "f"} {
		small = append(small, n.Publish(t, signer, acdp.Draft{Title: title, Visibility: acdp.Public}))
		large = append(large, n.Publish(t, signer, acdp.Draft{Title: title, Visibility: acdp.Public, DataRefs: slices.Repeat([]acdp.DataRef{{Embedded: make([]byte, 60_000)}}, 11)}))
	}
	if got := n.askInBulk("", bulk.Request{IDs: large}); !slices.Equal(got.Served, large[:3]) || len(got.Refused) > 0 {
		t.Errorf("of six large records, %d are served and %d refused", len(got.Served), len(got.Refused))
	}
	if got := n.askInBulk("", bulk.Request{IDs: small}); !slices.Equal(got.Served, small[:5]) || len(got.Refused) > 0 {
		t.Errorf("with five reads left, %d are served and %d refused", len(got.Served), len(got.Refused))
	}
	expect(t, n.Do(t, http.MethodPost, "/bulk/records", []byte("{}")), 429, acdp.RateLimited)
}

func TestABulkRequestIsRefusedPastItsLimit(t *testing.T) {
	n := start(t, options{})
	tooMany, _ := bulk.Request{ContentHashes: slices.Repeat([]string{digest("a")}, bulk.MaxItems+1)}.JSON()
	for _, body := range []string{string(tooMany), `{"ctx_ids":["a"]}`, `{"ids":[]}`, `{"tree_size":-1}`, `[]`, `{`} {
		expect(t, n.Do(t, http.MethodPost, "/bulk/records", []byte(body)), 400, acdp.SchemaViolation)
	}
}
