package testregistry

import (
	"context"
	"crypto/x509"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/internal/safehttp"
)

// A Receiver takes hints on loopback, as example.com.
type Receiver struct {
	URL string
	// Status, unless zero, is its answer. A redirect leads to /elsewhere.
	Status atomic.Int32

	server *httptest.Server
	mu     sync.Mutex
	hints  map[string][]Delivery
}

// A Delivery is one request to a Receiver.
type Delivery struct {
	Signature string
	Body      []byte
}

// NewReceiver starts a Receiver that runs until the end of the test.
func NewReceiver(t testing.TB) *Receiver {
	r := &Receiver{hints: map[string][]Delivery{}}
	r.server = httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		body, _ := io.ReadAll(request.Body)
		r.mu.Lock()
		defer r.mu.Unlock()
		r.hints[request.URL.Path] = append(r.hints[request.URL.Path], Delivery{request.Header.Get(acdp.HintHeader), body})
		if status := r.Status.Load(); status != 0 {
			w.Header().Set("Location", "/elsewhere")
			w.WriteHeader(int(status))
		}
	}))
	t.Cleanup(r.server.Close)
	_, port, err := net.SplitHostPort(r.server.Listener.Addr().String())
	check(t, err)
	r.URL = "https://example.com:" + port
	return r
}

// Network returns the value for Options.Callbacks. It asks no DNS, since every name is
// the Receiver's, and connects to nothing but the Receiver.
func (r *Receiver) Network() safehttp.Config {
	roots, own := x509.NewCertPool(), r.server.Listener.Addr().String()
	roots.AddCert(r.server.Certificate())
	return safehttp.Config{
		AllowedHosts: []string{"example.com"}, RootCAs: roots,
		LookupIP: func(context.Context, string) ([]netip.Addr, error) {
			return []netip.Addr{netip.MustParseAddrPort(own).Addr()}, nil
		},
		Dial: func(ctx context.Context, network, address string) (net.Conn, error) {
			if address != own {
				return nil, errors.New("a test connects only to its own receiver")
			}
			return new(net.Dialer).DialContext(ctx, network, address)
		},
	}
}

// Deliveries returns the requests to a path so far.
func (r *Receiver) Deliveries(path string) []Delivery {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.hints[path])
}
