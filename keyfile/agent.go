package keyfile

import (
	"bytes"
	"crypto"
	"encoding/asn1"
	"errors"
	"fmt"
	"io"
	"math/big"
	"net"
	"slices"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"
)

const (
	agentListTimeout = 2 * time.Second
	agentSignTimeout = time.Minute // the agent may ask its user to confirm
)

// inAgent returns a signer that works through the ssh-agent at socket, if that
// agent holds the key of an encrypted or public file.
func (f *File) inAgent(socket string) (crypto.Signer, bool) {
	if socket == "" || f.sshKey == nil {
		return nil, false
	}
	held, err := askAgent(socket, agentListTimeout, agent.Agent.List)
	wanted := f.sshKey.Marshal()
	if err != nil || !slices.ContainsFunc(held, func(key *agent.Key) bool { return bytes.Equal(key.Blob, wanted) }) {
		return nil, false
	}
	return agentKey{socket, f.sshKey}, true
}

// askAgent connects for each request, so a long-lived signer outlasts the agent's restart.
func askAgent[T any](socket string, timeout time.Duration, ask func(agent.Agent) (T, error)) (answer T, err error) {
	conn, err := net.DialTimeout("unix", socket, timeout)
	if err != nil {
		return answer, err
	}
	defer conn.Close()
	if err := conn.SetDeadline(time.Now().Add(timeout)); err != nil {
		return answer, err
	}
	return ask(agent.NewClient(conn))
}

// An agentKey is a crypto.MessageSigner, since an agent hashes the message itself.
type agentKey struct {
	socket string
	key    ssh.PublicKey
}

func (k agentKey) Public() crypto.PublicKey {
	return k.key.(ssh.CryptoPublicKey).CryptoPublicKey()
}

func (k agentKey) Sign(random io.Reader, message []byte, opts crypto.SignerOpts) ([]byte, error) {
	if opts.HashFunc() != 0 {
		return nil, errors.New("ssh-agent cannot sign a digest")
	}
	return k.SignMessage(random, message, opts)
}

func (k agentKey) SignMessage(_ io.Reader, message []byte, _ crypto.SignerOpts) ([]byte, error) {
	signature, err := askAgent(k.socket, agentSignTimeout, func(a agent.Agent) (*ssh.Signature, error) {
		return a.Sign(k.key, message)
	})
	if err != nil {
		return nil, fmt.Errorf("signing through ssh-agent: %w", err)
	}
	if k.key.Type() == ssh.KeyAlgoED25519 {
		return signature.Blob, nil
	}
	var pair struct{ R, S *big.Int }
	if err := ssh.Unmarshal(signature.Blob, &pair); err != nil {
		return nil, fmt.Errorf("the signature from ssh-agent: %w", err)
	}
	return asn1.Marshal(pair)
}
