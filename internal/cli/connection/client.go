package connection

import (
	"context"
	"path/filepath"

	"github.com/kedge-acdp/kedge/client"
	"github.com/kedge-acdp/kedge/did"
	"github.com/kedge-acdp/kedge/internal/cli/userfile"
)

// Client returns a client that logs in only when a registry withholds something.
// On a terminal it may then ask for the key's passphrase.
func (o *Options) Client() (*client.Client, error) { return newClient(o.Config()) }

// QuietClient is Client for when nobody should be asked.
func (o *Options) QuietClient() (*client.Client, error) { return newClient(o.QuietConfig()) }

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
		Token:     token,
		Login:     login,
		Network:   network,
		LogFolder: filepath.Join(userfile.DataFolder(), "logs"),
		Notify:    o.console.Note,
	}
	if o.registry != client.DefaultRegistry {
		config.Registry = o.registry
	}
	return config, err
}

// LogInToList logs in where a key is usable without asking, since a listing
// silently leaves out what an anonymous reader may not see.
func (o *Options) LogInToList(ctx context.Context, c *client.Client, authority string) {
	if o.user.HasToken() && authority == c.Authority() {
		return
	}
	if _, err := c.Capabilities(ctx, authority); err != nil {
		return // the listing reports it
	}
	_, err := o.user.QuietSigner()
	if err == nil {
		err = c.LogIn(ctx, authority)
	}
	if err != nil {
		o.console.Note("public records only: " + err.Error())
	}
}
