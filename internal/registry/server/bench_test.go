package server_test

import (
	"crypto/ed25519"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/internal/registry"
	"github.com/kedge-acdp/kedge/internal/registry/store"
	"github.com/kedge-acdp/kedge/internal/testing/storetest"
	"github.com/kedge-acdp/kedge/internal/testing/testregistry"
)

// unreachedRate keeps the limiter at work, as in a real server, without a refusal.
const unreachedRate = 100_000_000

// BenchmarkPublish measures durable publishes over HTTP, each with an idempotency
// key, against the same server with batches of one and against bare verification.
func BenchmarkPublish(b *testing.B) {
	b.Run("sqlite", func(b *testing.B) { benchmarkPublish(b, storetest.SQLite(b), 0) })
	b.Run("sqlite-batches-of-one", func(b *testing.B) { benchmarkPublish(b, storetest.SQLite(b), 1) })
	b.Run("postgres", func(b *testing.B) { benchmarkPublish(b, storetest.Postgres(b), 0) })
	b.Run("postgres-batches-of-one", func(b *testing.B) { benchmarkPublish(b, storetest.Postgres(b), 1) })
	b.Run("bare-ed25519-verify", func(b *testing.B) {
		key, message := fixedKey("bare"), []byte(hashOf("content"))
		public, signature := key.Public().(ed25519.PublicKey), ed25519.Sign(key, message)
		for b.Loop() {
			if !ed25519.Verify(public, message, signature) {
				b.Fatal("bad signature")
			}
		}
		b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "requests/s")
	})
}

func benchmarkPublish(b *testing.B, at store.Location, batchSize int) {
	reg := testregistry.Start(b, testregistry.Options{At: at, BatchSize: batchSize, PublishRate: unreachedRate})
	records, requests := newCorpus(b, 1_000_000), make([]*acdp.Request, b.N)
	inParallel(b, 4, b.N, func(i int) (err error) {
		requests[i], err = records.request(i)
		return err
	})
	measureLoad(b, 256, func(client *http.Client, i int) error { return post(client, reg.URL, requests[i]) })
}

// BenchmarkRead measures reads by id among 10,000 records, against a bare
// net/http server that answers with the same number of bytes.
func BenchmarkRead(b *testing.B) {
	const size, connections = 10_000, 64
	reg := testregistry.Start(b, testregistry.Options{ReadRate: unreachedRate})
	records, paths := newCorpus(b, size), make([]string, size)
	inParallel(b, 256, size, func(i int) error {
		id, err := records.publish(b, reg.Registry, i)
		paths[i] = testregistry.Path(id)
		return err
	})
	envelope := reg.Read(b, "", paths[0]).Body
	bare := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", acdp.MediaType)
		_, _ = w.Write(envelope)
	}))
	defer bare.Close()
	for _, server := range []struct{ name, url, query string }{
		{"kedge", reg.URL, ""}, {"with-proof", reg.URL, "?include=log_inclusion"}, {"bare-net-http", bare.URL, ""},
	} {
		b.Run(server.name, func(b *testing.B) {
			measureLoad(b, connections, func(client *http.Client, i int) error {
				return fetch(client, server.url+paths[i*7919%size]+server.query)
			})
		})
	}
}

// publish stores record number n without HTTP.
func (c *corpus) publish(t testing.TB, reg *registry.Registry, n int) (acdp.ID, error) {
	request, err := c.request(n)
	if err != nil {
		return "", err
	}
	published, err := reg.Publish(t.Context(), registry.Submission{Request: request.JSON(), IdempotencyKey: request.ContentHash()})
	if err != nil {
		return "", err
	}
	return published.ID, nil
}
