package safehttp

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func newClient(t *testing.T, config Config) *Client {
	client, err := New(config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(client.CloseIdleConnections)
	return client
}

func get(t *testing.T, client *Client, address string) (string, error) {
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, address, nil)
	if err != nil {
		t.Fatal(err)
	}
	response, err := client.Do(request) //nolint:bodyclose // ReadBody closes it
	if err != nil {
		return "", err
	}
	body, err := ReadBody(response, 8<<20)
	return string(body), err
}

// serveExample makes a server on loopback the allowed host example.com, and counts look-ups.
func serveExample(t *testing.T, handler http.HandlerFunc) (Config, *atomic.Int32) {
	server := httptest.NewTLSServer(handler)
	t.Cleanup(server.Close)
	roots, lookups := x509.NewCertPool(), new(atomic.Int32)
	roots.AddCert(server.Certificate())
	return Config{
		AllowedHosts: []string{"example.com"},
		RootCAs:      roots,
		LookupIP: func(context.Context, string) ([]netip.Addr, error) {
			lookups.Add(1)
			return []netip.Addr{netip.MustParseAddr("127.0.0.1")}, nil
		},
		Dial: func(context.Context, string, string) (net.Conn, error) {
			return net.Dial("tcp", server.Listener.Addr().String())
		},
	}, lookups
}

func TestRedirectsStayWithinTheOrigin(t *testing.T) {
	config, lookups := serveExample(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Connection", "close") // each hop has to dial
		if target, ok := strings.CutPrefix(r.URL.RawQuery, "to="); ok {
			http.Redirect(w, r, target, http.StatusFound)
		}
	})
	client := newClient(t, config)
	for target, followed := range map[string]bool{
		"/end":                        true,
		"https://EXAMPLE.com:443/end": true,
		"/?to=/?to=/end":              true,
		"/?to=/?to=/?to=/end":         false,
		"https://example.com:8443/":   false,
		"https://example.com:80/":     false,
		"http://example.com/":         false,
		"https://www.example.com/":    false,
		"https://user@example.com/":   false,
	} {
		lookups.Store(0)
		_, err := get(t, client, "https://example.com/?to="+target)
		if (err == nil) != followed || errors.Is(err, ErrRefused) == followed || lookups.Load() != 1 {
			t.Errorf("to %s: %v after %d look-ups", target, err, lookups.Load())
		}
	}
}

func TestConnectionsAreReused(t *testing.T) {
	config, lookups := serveExample(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "ok") })
	client := newClient(t, config)
	for range 20 {
		if body, err := get(t, client, "https://example.com/"); body != "ok" {
			t.Fatal(err)
		}
	}
	if lookups.Load() != 1 {
		t.Errorf("%d connections for 20 requests", lookups.Load())
	}
}

func TestUntrustedCertificate(t *testing.T) {
	config, _ := serveExample(t, http.NotFound)
	config.RootCAs = x509.NewCertPool()
	_, err := get(t, newClient(t, config), "https://example.com/")
	if err == nil || errors.Is(err, ErrRefused) || Summarize(err).Error() != "the host's certificate is not trusted" {
		t.Errorf("got %v", err)
	}
}

// The server's certificate is for example.com and 127.0.0.1.
func TestARoutesCertificateIsForItsAuthorityOrItsHost(t *testing.T) {
	config, _ := serveExample(t, func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.TLS.ServerName) })
	for _, test := range []struct{ authority, base, serverName string }{
		{"example.com", "https://127.0.0.2", "example.com"},
		{"example.com:8443", "https://inside.test", "inside.test"},
		{"registry.test", "https://127.0.0.1", "registry.test"},
		{"registry.test", "https://example.com", "example.com"},
	} {
		config.Routes = map[string]string{test.authority: test.base}
		if got, err := get(t, newClient(t, config), "https://"+test.authority); got != test.serverName || err != nil {
			t.Errorf("%+v: %q, %v", test, got, err)
		}
		untrusting := config
		untrusting.RootCAs = x509.NewCertPool()
		if _, err := get(t, newClient(t, untrusting), "https://"+test.authority); !errors.As(err, new(x509.UnknownAuthorityError)) {
			t.Errorf("%+v without its root: %v", test, err)
		}
	}

	config.Routes = map[string]string{"example.com": "https://127.0.0.2", "other.test": "https://127.0.0.2"}
	client := newClient(t, config)
	_, first := get(t, client, "https://example.com/")
	if _, err := get(t, client, "https://other.test/"); first != nil || !errors.As(err, new(x509.HostnameError)) {
		t.Errorf("two authorities at one URL: %v, then %v", first, err)
	}
}

func TestRoutes(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.RequestURI) }))
	defer server.Close()
	client := newClient(t, Config{
		Routes: map[string]string{"Registry.test": server.URL + "/acdp/"},
		LookupIP: func(context.Context, string) ([]netip.Addr, error) {
			return []netip.Addr{netip.MustParseAddr("127.0.0.1")}, nil
		},
		Dial: func(context.Context, string, string) (net.Conn, error) {
			return net.Dial("tcp", server.Listener.Addr().String())
		},
	})
	const path = "/contexts/acdp:%2F%2Fa%2Fb?q=a%20b"
	if got, err := get(t, client, "https://registry.test:443"+path); got != "/acdp"+path {
		t.Errorf("got %q, %v", got, err)
	}
	for _, address := range []string{
		"https://registry.test:8443/", "http://registry.test/", "https://registry.test/%2e%2e/admin",
		server.URL, "https://" + server.Listener.Addr().String(),
	} {
		if _, err := get(t, client, address); !errors.Is(err, ErrRefused) {
			t.Errorf("%s: %v", address, err)
		}
	}
}

func TestBadConfiguration(t *testing.T) {
	for _, config := range []Config{
		{Routes: map[string]string{"a.test": "http://10.0.0.1"}},
		{Routes: map[string]string{"a.test": "http://localhost.test"}},
		{Routes: map[string]string{"a.test": "a.test:8420"}},
		{Routes: map[string]string{"a.test": "https://user:SECRET@a.test"}},
		{Routes: map[string]string{"a.test": "https://a.test/?SECRET"}},
		{Routes: map[string]string{"https://a.test": "https://a.test"}},
		{Routes: map[string]string{"a.test": "https://b.test", "A.test:443": "https://c.test"}},
		{AllowedHosts: []string{"https://a.test"}},
	} {
		if _, err := New(config); err == nil || strings.Contains(err.Error(), "SECRET") {
			t.Errorf("%+v: %v", config, err)
		}
	}
}

func TestReadBodyLimit(t *testing.T) {
	for _, test := range []struct {
		announced int64
		body      string
		want      error
	}{{4, "1234", nil}, {-1, "1234", nil}, {-1, "12345", ErrTooLarge}, {5, "", ErrTooLarge}} {
		response := &http.Response{ContentLength: test.announced, Body: io.NopCloser(strings.NewReader(test.body))}
		if _, err := ReadBody(response, 4); !errors.Is(err, test.want) {
			t.Errorf("%+v: %v", test, err)
		}
	}
}

// This runs on a simulated clock, over a connection in memory.
func TestALargeBodyStreamsAndATrickleFails(t *testing.T) {
	for chunk, want := range map[int]error{progressStep + 1: nil, 100: context.DeadlineExceeded} {
		synctest.Test(t, func(t *testing.T) {
			const chunks = 5
			near, far := net.Pipe()
			done := make(chan struct{})
			go func() {
				defer close(done)
				defer far.Close()
				_, _ = far.Read(make([]byte, 4096))
				fmt.Fprintf(far, "HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n", chunks*chunk)
				for range chunks {
					time.Sleep(DefaultTimeout * 2 / 3)
					_, _ = far.Write(make([]byte, chunk))
				}
			}()
			client := newClient(t, Config{
				Routes: map[string]string{"data.test": "http://localhost"},
				Dial:   func(context.Context, string, string) (net.Conn, error) { return near, nil },
			})
			if _, err := get(t, client, "https://data.test/"); !errors.Is(err, want) {
				t.Errorf("chunks of %d bytes: %v, want %v", chunk, err, want)
			}
			<-done
		})
	}
}
