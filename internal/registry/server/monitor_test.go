package server_test

import (
	"bytes"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/internal/registry/server"
	"github.com/kedge-acdp/kedge/internal/testing/testregistry"
)

func serveGet(handler http.Handler, path string, headers ...string) *httptest.ResponseRecorder {
	request, answer := httptest.NewRequest(http.MethodGet, path, nil), httptest.NewRecorder()
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	handler.ServeHTTP(answer, request)
	return answer
}

func TestMetricsAndLogsNameRoutesAndNothingPrivate(t *testing.T) {
	metrics, signer := server.NewMetrics(), testregistry.NewSigner(t)
	reg := testregistry.Start(t, testregistry.Options{OnCommit: metrics.Committed})
	id, token := reg.Publish(t, signer, acdp.Draft{Title: "confidential"}), reg.LogIn(t, signer)
	var log bytes.Buffer
	handler := server.NewHandler(reg.Registry, server.Options{Metrics: metrics, LogRequests: true, Log: slog.New(slog.NewJSONHandler(&log, nil))})
	monitoring := handler.Monitoring()
	browse := func() {
		for _, path := range []string{testregistry.Path(id), "/contexts/search?q=confidential", "/confidential", "//confidential", "/metrics"} {
			serveGet(handler, path, "Authorization", "Bearer "+token)
		}
	}
	browse()
	figures := serveGet(monitoring, "/metrics").Body.String()
	check(t, reg.Store.Close())
	browse()

	for _, want := range []string{
		`kedge_http_requests_total{route="/contexts/{id}",status="200"} 1`, `kedge_http_requests_total{route="/",status="404"} 3`,
		"kedge_log_size 1", "kedge_commit_writes_sum 1", "kedge_commit_failures_total 0", "kedge_http_requests_in_progress 0",
		`"msg":"request failed","route":"/contexts/search"`, `"route":"/contexts/{id}","status":500`,
	} {
		if !strings.Contains(figures+log.String(), want) {
			t.Errorf("nothing says %s", want)
		}
	}
	for _, secret := range []string{"confidential", token, signer.DID(), string(id[len(id)-12:])} {
		if strings.Contains(figures+log.String(), secret) {
			t.Errorf("%s was given away", secret)
		}
	}
	if ready, alive := serveGet(monitoring, "/readyz"), serveGet(monitoring, "/healthz"); ready.Code != 503 || alive.Code != 200 {
		t.Errorf("without a database: ready %d, alive %d", ready.Code, alive.Code)
	}
}

// A stalledReader takes no byte of an answer until it is released.
type stalledReader struct {
	*httptest.ResponseRecorder
	reached  func()
	released chan struct{}
}

func (r stalledReader) Write(p []byte) (int, error) {
	r.reached()
	<-r.released
	return len(p), nil
}

// stallReaders has count requests in progress until release is called.
func stallReaders(handler http.Handler, path, address string, count int) (release func()) {
	var reached, finished sync.WaitGroup
	released := make(chan struct{})
	for range count {
		reached.Add(1)
		finished.Go(func() {
			request := httptest.NewRequest(http.MethodGet, path, nil)
			request.RemoteAddr = address + ":1"
			handler.ServeHTTP(stalledReader{httptest.NewRecorder(), sync.OnceFunc(reached.Done), released}, request)
		})
	}
	reached.Wait()
	return func() {
		close(released)
		finished.Wait()
	}
}

func TestRequestsInProgressAreBounded(t *testing.T) {
	const path, ownAddress = "/.well-known/acdp.json", "192.0.2.1" // as httptest.NewRequest gives it
	handler := server.NewHandler(testregistry.Start(t, testregistry.Options{}).Registry, server.Options{})
	want := func(path string, status int, when string) {
		t.Helper()
		if got := serveGet(handler, path); got.Code != status {
			t.Errorf("%s: %d %s", when, got.Code, got.Body)
		}
	}
	release := stallReaders(handler, path, ownAddress, 512)
	want(path, 429, "with 512 of its own")
	release()
	for host := range 3 {
		defer stallReaders(handler, path, fmt.Sprint("198.51.100.", host), 600)()
	}
	want(path, 200, "while three others have all that they may")
	release = stallReaders(handler, path, "198.51.100.9", 512)
	want(path, 429, "with 2,048 in all")
	want("/healthz", 200, "the probe")
	release()
	want(path, 200, "afterwards")
}

func TestUnreadLargeAnswersAreBounded(t *testing.T) {
	reg, signer := testregistry.Start(t, testregistry.Options{}), testregistry.NewSigner(t)
	data := map[string]any{"type": "primary_result", "embedded": map[string]any{"encoding": "utf8", "content": strings.Repeat("x", 60_000)}}
	base, err := canon.From(map[string]any{"data_refs": []any{data, data, data, data}})
	check(t, err)
	large := reg.Publish(t, signer, acdp.Draft{Title: "Large", Visibility: acdp.Public, Base: base})
	small := reg.Publish(t, signer, acdp.Draft{Title: "Small", Visibility: acdp.Public})
	handler := server.NewHandler(reg.Registry, server.Options{})

	release := stallReaders(handler, testregistry.Path(large), "198.51.100.1", 250)
	for _, path := range []string{testregistry.Path(large), "/lineages/" + string(large.Lineage())} {
		got := serveGet(handler, path)
		if refusal, err := acdp.ParseError(got.Body.Bytes()); err != nil || refusal.Code != acdp.RateLimited || got.Header().Get("Etag") != "" {
			t.Errorf("%s: %d %v %.100s", path, got.Code, got.Header(), got.Body)
		}
	}
	during := serveGet(handler, testregistry.Path(small))
	release()
	if after := serveGet(handler, testregistry.Path(large)); during.Code != 200 || after.Code != 200 {
		t.Errorf("a small one meanwhile: %d; a large one afterwards: %d", during.Code, after.Code)
	}
}
