package main

import (
	"encoding/pem"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"
)

func TestKeys(t *testing.T) {
	runTranscripts(t, "keys", map[string]scriptCommand{
		"ssh-agent": serveSSHAgent, "did-host": serveDIDHost, "serve": serve, "stop-serve": stopServe,
	})
}

// did-host serves the transcript's folder over TLS on loopback. It puts the URL
// into DID_HOST, and the certificate into host.pem.
func serveDIDHost(ts *testscript.TestScript, _ bool, _ []string) {
	server := httptest.NewUnstartedServer(http.FileServer(http.Dir(ts.MkAbs("."))))
	server.Config.ErrorLog = log.New(io.Discard, "", 0) // a client that distrusts it is part of the test
	server.StartTLS()
	ts.Defer(server.Close)
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	ts.Check(os.WriteFile(ts.MkAbs("host.pem"), certificate, 0o600))
	ts.Setenv("DID_HOST", server.URL)
}

// ssh-agent PASSPHRASE NAME.key... serves an agent that holds these keys, sets
// SSH_AUTH_SOCK, and writes each NAME.pub.
func serveSSHAgent(ts *testscript.TestScript, _ bool, args []string) {
	keyring := agent.NewKeyring()
	for _, path := range args[1:] {
		key, err := ssh.ParseRawPrivateKeyWithPassphrase([]byte(ts.ReadFile(path)), []byte(args[0]))
		ts.Check(err)
		ts.Check(keyring.Add(agent.AddedKey{PrivateKey: key}))
		signer, err := ssh.NewSignerFromKey(key)
		ts.Check(err)
		public := strings.TrimSuffix(ts.MkAbs(path), ".key") + ".pub"
		ts.Check(os.WriteFile(public, ssh.MarshalAuthorizedKey(signer.PublicKey()), 0o600))
	}
	// The transcript's own folder may be too long a path for a socket.
	folder, err := os.MkdirTemp("", "agent")
	ts.Check(err)
	ts.Defer(func() { os.RemoveAll(folder) })
	listener, err := net.Listen("unix", filepath.Join(folder, "socket"))
	ts.Check(err)
	ts.Defer(func() { listener.Close() })
	ts.Setenv("SSH_AUTH_SOCK", listener.Addr().String())
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			_ = agent.ServeAgent(keyring, conn)
			conn.Close()
		}
	}()
}
