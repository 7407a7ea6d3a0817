package main

import (
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"
)

func TestKeys(t *testing.T) {
	runTranscripts(t, "keys", map[string]scriptCommand{"ssh-agent": serveSSHAgent})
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
