package server

import (
	"cmp"
	"context"
	"math"
	"net/http"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/internal/registry"
)

const probeTimeout = 2 * time.Second

var errNotReady = acdp.Errorf(acdp.InternalError, "this node is not ready: its log says why")

func (h *Handler) alive(w http.ResponseWriter, _ *http.Request) error {
	return answer(w)([]byte(`{"status":"ok"}`), nil)
}

func (h *Handler) ready(w http.ResponseWriter, r *http.Request) error {
	ctx, cancel := context.WithTimeout(r.Context(), probeTimeout)
	defer cancel()
	if err := h.registry.Ready(ctx); err != nil {
		h.log.Warn("not ready", "error", err)
		writeRefusal(w, http.StatusServiceUnavailable, errNotReady)
		return nil
	}
	return h.alive(w, r)
}

// observe names a request by its route alone. Paths, queries and headers hold
// private ids, words and tokens, and as labels they would have no bound.
func (h *Handler) observe(r *http.Request, status int, took time.Duration) {
	route := cmp.Or(r.Pattern, "/")
	if h.metrics != nil {
		h.metrics.requests.WithLabelValues(route, strconv.Itoa(status)).Inc()
		h.metrics.requestSeconds.WithLabelValues(route).Observe(took.Seconds())
	}
	if h.logRequests {
		h.log.Info("request", "route", route, "status", status, "ms", float64(took.Microseconds())/1000, "address", h.source(r))
	}
}

// Metrics are one node's figures for Prometheus.
type Metrics struct {
	all *prometheus.Registry

	requests       *prometheus.CounterVec
	requestSeconds *prometheus.HistogramVec
	failedCommits  prometheus.Counter
	commitSeconds  prometheus.Histogram
	commitWrites   prometheus.Histogram
}

// NewMetrics returns metrics for [Options] and for the registry's OnCommit.
func NewMetrics() *Metrics {
	all := prometheus.NewRegistry()
	all.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	add, seconds := promauto.With(all), prometheus.ExponentialBuckets(0.00025, 4, 9)
	return &Metrics{
		all: all,
		requests: add.NewCounterVec(prometheus.CounterOpts{
			Name: "kedge_http_requests_total", Help: "Requests answered.",
		}, []string{"route", "status"}),
		requestSeconds: add.NewHistogramVec(prometheus.HistogramOpts{
			Name: "kedge_http_request_duration_seconds", Help: "Time to answer a request.", Buckets: seconds,
		}, []string{"route"}),
		failedCommits: add.NewCounter(prometheus.CounterOpts{
			Name: "kedge_commit_failures_total", Help: "Commits that reported a failure.",
		}),
		commitSeconds: add.NewHistogram(prometheus.HistogramOpts{
			Name: "kedge_commit_duration_seconds", Help: "Time for a commit, with the wait for the log's lock.", Buckets: seconds,
		}),
		commitWrites: add.NewHistogram(prometheus.HistogramOpts{
			Name: "kedge_commit_writes", Help: "Writes that shared a commit.", Buckets: prometheus.ExponentialBuckets(1, 2, 10),
		}),
	}
}

// Committed counts one commit.
func (m *Metrics) Committed(commit registry.Commit) {
	m.commitSeconds.Observe(commit.Took.Seconds())
	m.commitWrites.Observe(float64(commit.Writes))
	if commit.Failed {
		m.failedCommits.Inc()
	}
}

// Monitoring returns the handler for the operator's own port: the metrics and the
// two probes. It needs [Options.Metrics], and is called once.
func (h *Handler) Monitoring() http.Handler {
	gauge := func(name, help string, value func() float64) {
		h.metrics.all.MustRegister(prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, value))
	}
	gauge("kedge_log_size", "Records in the log; NaN while the database does not answer.", h.logSize)
	gauge("kedge_write_queue_length", "Writes that wait for a commit.", func() float64 { return float64(h.registry.QueueLength()) })
	gauge("kedge_http_requests_in_progress", "Requests let in and not yet answered.", func() float64 {
		h.open.mu.Lock()
		defer h.open.mu.Unlock()
		return float64(h.open.total)
	})
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(h.metrics.all, promhttp.HandlerOpts{}))
	mux.Handle("/healthz", h.only(http.MethodGet, h.alive))
	mux.Handle("/readyz", h.only(http.MethodGet, h.ready))
	return mux
}

func (h *Handler) logSize() float64 {
	ctx, cancel := context.WithTimeout(context.Background(), probeTimeout)
	defer cancel()
	head, err := h.registry.Head(ctx)
	if err != nil {
		return math.NaN()
	}
	return float64(head.TreeSize)
}
