package reference

import (
	"crypto/tls"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/did"
	"github.com/kedge-acdp/kedge/interop/corpus"
	"github.com/kedge-acdp/kedge/interop/peers"
)

var (
	seed    = flag.Uint64("seed", 1, "seed of the generated records")
	records = flag.Int("records", 200, "how many records to generate for each kind of signer")
)

const authority = "registry.test"

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t *testing.T, err error) {
	if err != nil {
		t.Helper()
		t.Fatal(err)
	}
}

// ask returns an answer that the peer must give.
func ask(t *testing.T, peer *peers.Peer, op string, args peers.Args) canon.Value {
	t.Helper()
	answer := json.RawMessage("null")
	if err := peer.Ask(op, args, &answer); err != nil {
		t.Fatalf("%s: %v", op, err)
	}
	return must(canon.Parse(answer))
}

// wantRefusal shows that a check of the peer's can fail, and for the right reason.
func wantRefusal(t *testing.T, err error, reason string) {
	t.Helper()
	if refusal, ok := errors.AsType[peers.Refusal](err); !ok || !strings.Contains(string(refusal), reason) {
		t.Errorf("the reference answered %v, want a refusal with %q", err, reason)
	}
}

// A world has a certificate authority, and signers of both algorithms under both
// DID methods. The did:web ones have their documents on a TLS server.
type world struct {
	corpus.Generator
	ca, certificate, certificateKey []byte // in PEM
	host                            string // of the documents
	mux                             http.ServeMux
	keys                            map[string]corpus.Key
	documents                       did.Documents
}

func newWorld(t *testing.T) *world {
	w := &world{Generator: corpus.New(*seed), keys: map[string]corpus.Key{}, documents: did.Documents{}}
	issued := must(peers.NewCertificate(authority))
	w.ca, w.certificate, w.certificateKey = issued.CA, issued.Chain, issued.Key
	server := httptest.NewUnstartedServer(&w.mux)
	server.TLS = &tls.Config{Certificates: []tls.Certificate{must(tls.X509KeyPair(w.certificate, w.certificateKey))}}
	server.StartTLS()
	t.Cleanup(server.Close)
	w.host = fmt.Sprint("localhost:", server.Listener.Addr().(*net.TCPAddr).Port)

	for _, algorithm := range []did.Algorithm{did.Ed25519, did.P256} {
		name := string(algorithm)
		web := w.Key(algorithm, w.webDID(name))
		w.keys["did:key "+name], w.keys["did:web "+name] = w.Key(algorithm, ""), web
		w.serveDocument(name, web)
	}
	return w
}

func (w *world) webDID(name string) string { return did.Web(w.host) + ":" + name }

func (w *world) serveDocument(name string, keys ...corpus.Key) {
	var methods []did.Method
	for _, key := range keys {
		methods = append(methods, key.Method())
	}
	document := must(did.NewDocument(w.webDID(name), methods...))
	w.documents[document.ID()] = document
	w.mux.HandleFunc("/"+name+"/did.json", func(response http.ResponseWriter, _ *http.Request) {
		response.Header().Set("Content-Type", "application/did+json")
		_, _ = response.Write(document.JSON())
	})
}

// startRust starts the Rust peer, with the registry's name pointing at address.
func (w *world) startRust(t *testing.T, address string, token any) *peers.Peer {
	rust := peers.Rust.StartFor(t)
	ask(t, rust, "connect", peers.Args{"authority": authority, "address": address, "ca": string(w.ca), "token": token})
	return rust
}

// startRustAlone is for tests without a registry.
func (w *world) startRustAlone(t *testing.T) *peers.Peer {
	return w.startRust(t, strings.Replace(w.host, "localhost", "127.0.0.1", 1), nil)
}

func (w *world) forEachKey(t *testing.T, test func(*testing.T, corpus.Key)) {
	for _, name := range slices.Sorted(maps.Keys(w.keys)) {
		t.Run(name, func(t *testing.T) { test(t, w.keys[name]) })
	}
}
