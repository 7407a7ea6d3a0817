package connection

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/kedge-acdp/kedge/client"
	"github.com/kedge-acdp/kedge/did"
	"github.com/kedge-acdp/kedge/internal/cli/identity"
	"github.com/kedge-acdp/kedge/internal/cli/userfile"
	"github.com/kedge-acdp/kedge/trust"
)

// Client returns a client that logs in only when a registry withholds something.
// On a terminal it may then ask for the key's passphrase.
func (o *Options) Client() (*client.Client, error) { return newClient(o.Config()) }

// QuietClient is Client for when nobody should be asked.
func (o *Options) QuietClient() (*client.Client, error) { return newClient(o.QuietConfig()) }

// ListingClient is QuietClient for a command that only shows records, and decides
// nothing. With a locked key it lists the public ones, and says so.
func (o *Options) ListingClient() (*client.Client, error) {
	return newClient(o.config(func() (*did.Signer, error) {
		signer, err := o.user.QuietSigner()
		if errors.Is(err, identity.ErrLocked) {
			return nil, fmt.Errorf("%w: %w", client.ErrAnonymous, err)
		}
		return signer, err
	}))
}

// Config is the configuration of Client, for a command that adds to it.
func (o *Options) Config() (client.Config, error) { return o.config(o.user.Signer) }

// QuietConfig is the configuration of QuietClient.
func (o *Options) QuietConfig() (client.Config, error) { return o.config(o.user.QuietSigner) }

func newClient(config client.Config, err error) (*client.Client, error) {
	if err != nil {
		return nil, err
	}
	return client.New(config)
}

func (o *Options) config(login func() (*did.Signer, error)) (client.Config, error) {
	network, err := o.Network()
	if err != nil {
		return client.Config{}, err
	}
	token, err := o.user.Token()
	config := client.Config{
		Token:        token,
		KeyAttesters: o.keyAttesters,
		Login:        o.orAnonymous(login),
		Memory:       Memory(),
		Network:      network,
		LogFolder:    filepath.Join(userfile.DataFolder(), "logs"),
		CacheFolder:  o.cacheFolder(),
		Notify:       o.console.Note,
	}
	if o.registry != client.DefaultRegistry {
		config.Registry = o.registry
	}
	return config, err
}

// cacheFolder keeps apart what was fetched under other rules of whom to trust.
func (o *Options) cacheFolder() string {
	rules := sha256.Sum256(fmt.Appendf(nil, "%q %q", o.caPath, o.allowedHosts))
	return filepath.Join(userfile.DataFolder(), "cache", hex.EncodeToString(rules[:8]))
}

// DeciderAcross returns a decider that asks the registries at these URLs as well as
// --registry, and asks the user nothing.
func (o *Options) DeciderAcross(urls []string) (*trust.Decider, error) {
	c, authorities, err := o.ClientAcross(urls)
	if err != nil {
		return nil, err
	}
	return c.Decider().Also(authorities...), nil
}

// ClientAcross returns a QuietClient that also reaches the registries at these URLs,
// with their authorities and that of --registry.
func (o *Options) ClientAcross(urls []string) (_ *client.Client, authorities []string, _ error) {
	config, err := o.QuietConfig()
	if err != nil {
		return nil, nil, err
	}
	authorities = make([]string, 1+len(urls))
	for i, url := range append([]string{o.registry}, urls...) {
		if config.Network, authorities[i], err = config.Network.WithRegistry(url); err != nil {
			return nil, nil, err
		}
	}
	c, err := client.New(config)
	return c, authorities, err
}

// Memory holds the withdrawals that this machine has seen.
func Memory() trust.Memory { return client.MemoryIn(memoryFolder()) }

// BatchMemory is Memory for a run over very many records.
func BatchMemory() trust.Memory { return client.BatchMemoryIn(memoryFolder()) }

func memoryFolder() string { return filepath.Join(userfile.DataFolder(), "withdrawals") }

// orAnonymous makes a user who has never made a key an anonymous reader, and not one
// whose login failed.
func (o *Options) orAnonymous(login func() (*did.Signer, error)) func() (*did.Signer, error) {
	return func() (*did.Signer, error) {
		signer, err := login()
		if errors.Is(err, identity.ErrNoKey) && !o.user.NamesKey() {
			return nil, fmt.Errorf("%w: %w", client.ErrAnonymous, err)
		}
		return signer, err
	}
}
