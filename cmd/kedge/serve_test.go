package main

import (
	"bufio"
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"io"
	"net"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/kedge-acdp/kedge/internal/testing/deadport"
)

// serveCommands are the transcript commands that run registries.
var serveCommands = map[string]scriptCommand{"serve": serve, "stop-serve": stopServe, "make-cert": makeCert}

func TestServe(t *testing.T) { runTranscripts(t, "serve", serveCommands) }

// runningRegistries maps a registry's URL to the function that stops it.
var runningRegistries sync.Map

// serve [FLAGS...] starts `kedge serve` on a free port, and puts its URL into
// KEDGE_REGISTRY. Its store is in the transcript's home unless a flag says otherwise.
func serve(ts *testscript.TestScript, _ bool, args []string) {
	command := exec.Command("kedge", append([]string{"serve", "--listen", "127.0.0.1:0"}, args...)...)
	command.Dir = ts.MkAbs(".")
	for _, name := range []string{
		"HOME", "PATH", "SYSTEMROOT", "GOCOVERDIR", "XDG_DATA_HOME", "XDG_CONFIG_HOME", "KEDGE_KEY",
		"KEDGE_SERVE_KEY", "KEDGE_SERVE_DATA", "KEDGE_SERVE_ALLOW_PRODUCER",
	} {
		command.Env = append(command.Env, name+"="+ts.Getenv(name))
	}
	var stderr bytes.Buffer
	command.Stderr = &stderr
	stdout, err := command.StdoutPipe()
	ts.Check(err)
	ts.Check(command.Start())

	stop := sync.OnceValue(func() error {
		if command.Process.Signal(os.Interrupt) != nil {
			_ = command.Process.Kill() // Windows has no signals
		}
		_, _ = io.Copy(io.Discard, stdout)
		err := command.Wait()
		ts.Logf("[serve]\n%s", &stderr)
		return err
	})
	ts.Defer(func() { _ = stop() })
	line, err := bufio.NewReader(stdout).ReadString('\n')
	if err != nil {
		ts.Fatalf("serve printed no URL: %v", stop())
	}
	url := strings.TrimSpace(line)
	runningRegistries.Store(url, stop)
	ts.Setenv("KEDGE_REGISTRY", url)
}

// stop-serve interrupts the registry at KEDGE_REGISTRY, which must end cleanly.
func stopServe(ts *testscript.TestScript, _ bool, _ []string) {
	stop, ok := runningRegistries.LoadAndDelete(ts.Getenv("KEDGE_REGISTRY"))
	if !ok {
		ts.Fatalf("no registry is running at KEDGE_REGISTRY")
	}
	if err := stop.(func() error)(); runtime.GOOS != "windows" {
		ts.Check(err)
	}
	deadport.Keep(ts.Getenv("KEDGE_REGISTRY"))
}

// make-cert CERT KEY [HOST...] writes a self-signed certificate for 127.0.0.1 and the hosts.
func makeCert(ts *testscript.TestScript, _ bool, args []string) {
	certificate, key, err := selfSigned(args[2:]...)
	ts.Check(err)
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), certificate, 0o600))
	ts.Check(os.WriteFile(ts.MkAbs(args[1]), key, 0o600))
}

func selfSigned(hosts ...string) (certificatePEM, keyPEM []byte, err error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, nil, err
	}
	template := &x509.Certificate{DNSNames: hosts, IPAddresses: []net.IP{{127, 0, 0, 1}}, NotAfter: time.Now().Add(time.Hour)}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, nil, err
	}
	private, err := x509.MarshalPKCS8PrivateKey(key)
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private}), err
}
