// Package connection reads the flags that say where registries are, builds clients
// from them, and explains their failures.
package connection

import (
	"crypto/x509"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/kedge-acdp/kedge/client"
	"github.com/kedge-acdp/kedge/internal/cli/console"
	"github.com/kedge-acdp/kedge/internal/cli/exit"
	"github.com/kedge-acdp/kedge/internal/cli/identity"
	"github.com/kedge-acdp/kedge/internal/safehttp"
	"github.com/kedge-acdp/kedge/internal/textfile"
	"github.com/kedge-acdp/kedge/trust"
)

const defaultRegistryURL = "http://localhost:8420"

// Options say where registries and did:web hosts are, and who logs in to them.
type Options struct {
	console *console.Console
	user    *identity.User

	registry     string
	routes       []string
	allowedHosts []string
	keyAttesters []string
	caPath       string
	timeout      time.Duration
}

// New adds the connection flags to flags, and returns the options that they will set.
func New(flags *pflag.FlagSet, stdio *console.Console, user *identity.User) *Options {
	o := &Options{console: stdio, user: user}
	flags.StringVar(&o.registry, "registry", defaultRegistryURL, "registry `URL`")
	flags.StringSliceVar(&o.routes, "resolve", nil, "reach a registry or did:web host at a URL: `AUTHORITY=URL` (repeatable)")
	flags.StringSliceVar(&o.allowedHosts, "allow-host", nil, "let records refer to this `HOST` although its address is private (repeatable)")
	flags.StringSliceVar(&o.keyAttesters, "key-attester", nil, "accept keyless records whose key the registry with this `DID` has attested (repeatable)")
	flags.StringVar(&o.caPath, "ca", "", "also trust the certificate authorities in this PEM `FILE`")
	flags.DurationVar(&o.timeout, "timeout", safehttp.DefaultTimeout, "give up on a registry or did:web host that does not answer for this `DURATION`")
	return o
}

// Registry is the URL of --registry.
func (o *Options) Registry() string { return o.registry }

// KeyAttesters are the values of --key-attester.
func (o *Options) KeyAttesters() ([]string, error) {
	return o.keyAttesters, trust.CheckKeyAttesters(o.keyAttesters)
}

// Network returns the network of a command that uses --registry.
func (o *Options) Network() (client.Network, error) {
	network, err := o.ServerNetwork()
	if err != nil {
		return client.Network{}, err
	}
	network, _, err = network.WithRegistry(o.registry)
	return network, err
}

// ServerNetwork returns the network of a server, which has no --registry to trust.
func (o *Options) ServerNetwork() (network client.Network, err error) {
	if o.timeout <= 0 {
		return client.Network{}, errors.New("--timeout must be longer than zero, such as 10s")
	}
	network = client.Network{Routes: map[string]string{}, AllowedHosts: o.allowedHosts, Timeout: o.timeout}
	for _, route := range o.routes {
		authority, base, ok := strings.Cut(route, "=")
		if !ok {
			return client.Network{}, exit.WithFix(errors.New("--resolve needs AUTHORITY=URL"),
				"for example: --resolve registry.example.com=https://10.0.0.5:8420")
		}
		authority = safehttp.Authority(authority)
		if earlier, ok := network.Routes[authority]; ok && earlier != base {
			return client.Network{}, fmt.Errorf("--resolve gives %s two URLs", authority)
		}
		network.Routes[authority] = base
	}
	if _, err := safehttp.ParseRoutes(network.Routes); err != nil {
		return client.Network{}, fmt.Errorf("--resolve: %w", err)
	}
	// The default registry is the authority localhost, so it moves with it.
	if base, ok := network.Routes["localhost"]; ok && o.registry == defaultRegistryURL {
		o.registry = base
	}
	if o.caPath != "" {
		network.RootCAs, err = systemRootsWith(o.caPath)
	}
	return network, err
}

func systemRootsWith(path string) (*x509.CertPool, error) {
	certificates, err := textfile.ReadSmall(path)
	if err != nil {
		return nil, fmt.Errorf("--ca: %w", err)
	}
	roots, err := x509.SystemCertPool()
	if err != nil {
		return nil, err
	}
	if !roots.AppendCertsFromPEM(certificates) {
		return nil, fmt.Errorf("--ca: %s holds no PEM certificate", path)
	}
	return roots, nil
}
