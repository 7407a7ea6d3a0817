//go:build unix

package main

import (
	"bufio"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/client"
	"github.com/kedge-acdp/kedge/did"
	"github.com/kedge-acdp/kedge/internal/testing/testregistry"
)

// A reloadable is a running kedge serve --config.
type reloadable struct {
	t       *testing.T
	folder  string
	url     string
	process *os.Process
	log     *bufio.Scanner
	roots   *x509.CertPool
}

func (r *reloadable) check(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *reloadable) write(name string, content []byte) {
	r.check(os.WriteFile(filepath.Join(r.folder, name), content, 0o600))
}

func (r *reloadable) configure(settings string) {
	r.write("kedge.toml", []byte("listen = '127.0.0.1:0'\ndata = 'store'\ntls-cert = 'cert.pem'\ntls-key = 'key.pem'\n"+settings))
}

// renewCertificate writes a new certificate, and trusts no other from then on.
func (r *reloadable) renewCertificate() {
	certificate, key, err := selfSigned()
	r.check(err)
	r.write("cert.pem", certificate)
	r.write("key.pem", key)
	r.roots = x509.NewCertPool()
	r.roots.AppendCertsFromPEM(certificate)
}

func (r *reloadable) start() {
	command := exec.Command("kedge", "serve", "--config", filepath.Join(r.folder, "kedge.toml"))
	stdout, err := command.StdoutPipe()
	r.check(err)
	stderr, err := command.StderrPipe()
	r.check(err)
	r.check(command.Start())
	r.t.Cleanup(func() {
		_ = command.Process.Kill()
		_ = command.Wait()
	})
	url, err := bufio.NewReader(stdout).ReadString('\n')
	r.check(err)
	r.url, r.process, r.log = strings.TrimSpace(url), command.Process, bufio.NewScanner(stderr)
}

func (r *reloadable) expectReload(want string) {
	r.t.Helper()
	r.check(r.process.Signal(syscall.SIGHUP))
	for r.log.Scan() {
		if strings.Contains(r.log.Text(), "reloaded") {
			break
		}
	}
	if !strings.Contains(r.log.Text(), want) {
		r.t.Fatalf("logged %q, want %q", r.log.Text(), want)
	}
}

func (r *reloadable) client(signer *did.Signer) *client.Client {
	c, err := client.New(client.Config{Registry: r.url, Login: client.As(signer), Network: client.Network{RootCAs: r.roots}})
	r.check(err)
	return c
}

func (r *reloadable) publish(signer *did.Signer, audience string) (acdp.ID, error) {
	request, err := acdp.Draft{Title: "Plans", Visibility: acdp.Restricted, Audience: []string{audience}}.Sign(signer)
	r.check(err)
	published, err := r.client(signer).Publish(r.t.Context(), request)
	if err != nil {
		return "", err
	}
	return published.ID, nil
}

func TestSIGHUPReloads(t *testing.T) {
	const team = "did:web:example.com:team"
	alice, bob := testregistry.NewSigner(t), testregistry.NewSigner(t)
	r := &reloadable{t: t, folder: t.TempDir()}
	r.renewCertificate()
	r.configure(fmt.Sprintf("allow-producer = [%q]", alice.DID()))
	r.start()
	id, err := r.publish(alice, team)
	r.check(err)
	expectAccess := func(wantAlice, wantBob bool) {
		t.Helper()
		_, aliceErr := r.publish(alice, team)
		_, bobErr := r.publish(bob, team)
		_, readErr := r.client(bob).Get(t.Context(), id)
		if (aliceErr == nil) != wantAlice || (bobErr == nil) != wantBob || (readErr == nil) != wantBob {
			t.Fatalf("alice publishes: %v; bob publishes: %v; bob reads: %v", aliceErr, bobErr, readErr)
		}
	}
	expectAccess(true, false)
	kept, err := tls.Dial("tcp", strings.TrimPrefix(r.url, "https://"), &tls.Config{RootCAs: r.roots})
	r.check(err)
	defer kept.Close()
	answers := bufio.NewReader(kept)
	askOnKept := func() {
		t.Helper()
		fmt.Fprint(kept, "HEAD /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n")
		answer, err := http.ReadResponse(answers, &http.Request{Method: http.MethodHead})
		r.check(err)
		answer.Body.Close()
	}
	askOnKept()

	r.renewCertificate()
	r.configure(fmt.Sprintf("allow-producer = [%[1]q]\n[group]\n%[2]q = [%[1]q]", bob.DID(), team))
	r.expectReload("msg=reloaded")
	askOnKept()
	expectAccess(false, true)

	onlyAlice := fmt.Sprintf("allow-producer = [%q]\n", alice.DID())
	for settings, want := range map[string]string{
		"allow-producer = [alice]":         "kedge.toml:5: ",
		onlyAlice + "require-login = true": "kedge.toml:6: require-login changes only with a restart",
	} {
		r.configure(settings)
		r.expectReload(want)
		expectAccess(false, true)
	}
	r.configure(onlyAlice)
	r.write("key.pem", nil)
	r.expectReload("kedge.toml:3: --tls-cert and --tls-key")
	expectAccess(false, true)
}
