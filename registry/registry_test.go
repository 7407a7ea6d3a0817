package registry_test

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/client"
	"github.com/kedge-acdp/kedge/did"
	"github.com/kedge-acdp/kedge/internal/testing/storetest"
	"github.com/kedge-acdp/kedge/registry"
	"github.com/kedge-acdp/kedge/registry/registrytest"
)

func serve(t *testing.T, reg *registry.Registry) *client.Client {
	server := httptest.NewServer(reg.Handler())
	t.Cleanup(func() {
		server.Close()
		reg.Close()
	})
	return must(client.New(client.Config{Registry: server.URL}))
}

func newRequest(t *testing.T) *acdp.Request {
	return must(acdp.Draft{Title: "Hello", Visibility: acdp.Public}.Sign(registrytest.NewSigner(t)))
}

func TestNobodyPublishesByDefault(t *testing.T) {
	c := serve(t, must(registry.Open(t.Context(), t.TempDir(), registry.Config{})))
	if _, err := c.Publish(t.Context(), newRequest(t)); acdp.CodeOf(err) != acdp.NotAuthorized {
		t.Errorf("got %v, want a refusal", err)
	}
}

func TestAFolderKeepsItsRecordsAndItsKey(t *testing.T) {
	folder := filepath.Join(t.TempDir(), "new")
	first := must(registry.Open(t.Context(), folder, registry.Config{AnyoneMayPublish: true}))
	id := must(serve(t, first).Publish(t.Context(), newRequest(t))).ID
	if err := first.Close(); err != nil {
		t.Fatal(err)
	}

	second := must(registry.Open(t.Context(), folder, registry.Config{}))
	if record, err := serve(t, second).Get(t.Context(), id); err != nil || !record.Receipt().Key().Current {
		t.Errorf("after a restart: %v", err)
	}
	must(0, second.Close())

	must(0, os.Remove(filepath.Join(folder, "registry.key")))
	if _, err := registry.Open(t.Context(), folder, registry.Config{}); err == nil || !strings.Contains(err.Error(), "the store needs the key") {
		t.Errorf("without its key: %v", err)
	}
}

func TestNodesShareADatabase(t *testing.T) {
	url, config := storetest.Postgres(t).URL, registry.Config{Key: must(did.GenerateKey(did.Ed25519)), AnyoneMayPublish: true}
	one, other := must(registry.OpenPostgres(t.Context(), url, config)), must(registry.OpenPostgres(t.Context(), url, config))
	id := must(serve(t, one).Publish(t.Context(), newRequest(t))).ID
	if _, err := serve(t, other).Get(t.Context(), id); err != nil {
		t.Error(err)
	}
}

func TestABadConfigCreatesNothing(t *testing.T) {
	for want, config := range map[string]registry.Config{
		"needs Config.Key":   {Authority: "registry.example"},
		"the authority":      {Authority: "https://registry.example"},
		"contradict":         {AnyoneMayPublish: true, Producers: []string{"did:web:agents.example"}},
		`"ann" is not a DID`: {TokenHolders: []string{"ann"}},
		"must be from 1":     {ReadRate: -1},
	} {
		folder := t.TempDir()
		_, err := registry.Open(t.Context(), folder, config)
		if left := must(os.ReadDir(folder)); err == nil || !strings.Contains(err.Error(), want) || len(left) > 0 {
			t.Errorf("got %v and the files %v, want an error with %q", err, left, want)
		}
	}
}

func TestMonitoringCountsRecords(t *testing.T) {
	reg := must(registry.Open(t.Context(), t.TempDir(), registry.Config{AnyoneMayPublish: true, Metrics: true}))
	must(serve(t, reg).Publish(t.Context(), newRequest(t)))
	answer := httptest.NewRecorder()
	reg.Monitoring().ServeHTTP(answer, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	if !strings.Contains(answer.Body.String(), "\nkedge_log_size 1\n") {
		t.Errorf("the metrics are\n%s", answer.Body)
	}
}
