package main

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/kedge-acdp/kedge/did"
	"github.com/kedge-acdp/kedge/internal/testing/roundtrip"
	"github.com/kedge-acdp/kedge/interop/peers"
)

const (
	networkDelay = 50 * time.Millisecond
	authority    = "registry.test"
	chainDepth   = 8
)

// A network is kedge serve behind a proxy that speaks TLS and HTTP/2, and delays each request.
type network struct {
	*shell
	counter     *roundtrip.Counter
	certificate peers.Certificate
	roots       *x509.CertPool
	direct      string
	proxy       *httptest.Server

	// What the registry holds: 1,000 records of as many signers, three approvals and a chain.
	ids, approvers []string
	chain          string
}

func (b *bench) networkSection() {
	b.withShell(func(s *shell) {
		n := &network{shell: s, counter: &roundtrip.Counter{Delay: func() { time.Sleep(networkDelay) }}, certificate: must(peers.NewCertificate(authority))}
		defer n.start()()
		n.fill()
		n.commandRows()
		n.libraryRows()
	})
}

func (n *network) start() (stop func()) {
	n.write("ca.pem", n.certificate.CA)
	n.write("cert.pem", n.certificate.Chain)
	n.write("key.pem", n.certificate.Key)
	n.output("keygen", "--no-passphrase", "-o", "registry.key")
	server := must(n.kedge.Start("serve", "--authority", authority, "--key", "registry.key", "--open", "--data", "store", "--tls-cert", "cert.pem", "--tls-key", "key.pem"))
	n.direct, n.roots = server.Announced, x509.NewCertPool()
	n.roots.AppendCertsFromPEM(n.certificate.CA)

	forward := &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(must(url.Parse(n.direct))) }, Transport: n.transport()}
	n.proxy = httptest.NewUnstartedServer(n.counter.Wrap(forward))
	n.proxy.TLS = &tls.Config{Certificates: []tls.Certificate{must(tls.X509KeyPair(n.certificate.Chain, n.certificate.Key))}}
	n.proxy.EnableHTTP2, n.proxy.Config.ErrorLog = true, log.New(io.Discard, "", 0) // clients drop their spare connections
	n.proxy.StartTLS()
	return func() {
		n.proxy.CloseClientConnections()
		n.proxy.Close()
		forward.Transport.(*http.Transport).CloseIdleConnections()
		check(server.Stop())
	}
}

func (n *network) transport() *http.Transport {
	return &http.Transport{TLSClientConfig: &tls.Config{RootCAs: n.roots}, MaxIdleConnsPerHost: 256}
}

func (n *network) run(address, arguments string) string {
	flags := []string{"--registry", "https://" + authority, "--resolve", authority + "=" + address, "--ca", "ca.pem"}
	return n.output(append(strings.Fields(arguments), flags...)...)
}

func (n *network) fill() {
	n.write("release", []byte("a release"))
	n.write("approved", []byte("an approved release"))
	scheme, hash := "kedge.file", n.output("digest", "release")
	n.write("signed.jsonl", generate(variety, func() []byte {
		return must(n.Key(did.Ed25519, "").Sign(fmt.Appendf(nil,
			`{"title":"Weekly report","type":"analysis","visibility":"public","description":%q,"anchors":[{"scheme":%q,"content_hash":%q}]}`,
			strings.Repeat("All is well. ", 80), scheme, hash)))
	})...)
	n.ids = strings.Fields(n.run(n.direct, "publish signed.jsonl"))
	reader := n.output("did")
	for _, key := range []string{"a.key", "b.key", "c.key"} {
		n.approvers = append(n.approvers, n.output("keygen", "--no-passphrase", "-o", key))
		n.run(n.direct, "publish --title Approved --type acme:approval --anchor approved --audience "+reader+" --key "+key)
	}
	n.chain = n.ids[0]
	for range chainDepth {
		n.chain = n.run(n.direct, "publish --title Step --visibility public --derived-from "+n.chain)
	}
}

var networkColumns = []string{"Work", "Round trips", "Requests", "Time"}

// row measures work after the log has grown, so that a warm run has that to check.
func (n *network) row(label string, work func()) time.Duration {
	n.run(n.direct, fmt.Sprint("publish --title Meanwhile", n.Int()))
	start := time.Now()
	count := n.counter.Measure(work)
	took := time.Since(start)
	printRow(label, thousands(count.RoundTrips), thousands(count.Requests), duration(took))
	return took
}

func (n *network) commandRows() {
	printHeader("Commands behind a delay of 50 ms", networkColumns...)
	command := func(label, arguments string) { n.row(label, func() { n.run(n.proxy.URL, arguments) }) }
	coldAndWarm := func(label, arguments string) {
		check(os.RemoveAll(filepath.Join(n.kedge.Home, ".local", "share", "kedge")))
		command(label+", first run", arguments)
		command("The same, later", arguments)
	}
	coldAndWarm("`verify`", "verify "+n.ids[0])
	coldAndWarm("`verify` of a private record", "verify "+n.run(n.direct, "publish --title Private"))
	coldAndWarm("`who`, a gate of three signers, logged in", "who approved --type acme:approval --threshold 3 --signer "+strings.Join(n.approvers, ","))
	command("`get`", "get "+n.ids[0])
	command("`lineage`", "lineage "+n.chain)
	command(fmt.Sprint("`trace`, depth ", chainDepth), "trace "+n.chain)
	command("`publish`", "publish --title One")
	command("`retract`", "retract "+n.run(n.direct, "publish --title Mistaken"))
	command("`verify`, 1,000 records", "verify "+strings.Join(n.ids, " "))
	command("`search`, 1,000 records", "search weekly report")
	command("`who`, 1,000 records", "who release")
	n.write("drafts.jsonl", generate(variety, func() []byte { return fmt.Appendf(nil, `{"title":"Draft %d"}`, n.Int()) })...)
	command("`publish`, 1,000 drafts", "publish drafts.jsonl --visibility public")
	command("The same again", "publish drafts.jsonl --visibility public")
	n.write("derived", []byte("an artifact"))
	command("The same, each with a source", "publish drafts.jsonl --visibility public --anchor derived --derived-from "+n.ids[1])
	command("`impact`, 1,000 records", "impact "+n.ids[1])
	command("`export`, 1,000 records", "export weekly report")
	command("`retract`, 1,000 records", "retract --artifact derived")
	command("`watch`, 1,000 changes", "watch --once")
	version := n.run(n.direct, "publish --title Plan")
	for i := range 99 {
		version = n.run(n.direct, fmt.Sprint("publish --supersedes ", version, " --title Plan", i))
	}
	command("`lineage`, 100 versions", "lineage "+version)
}
