package cli

import (
	"crypto/x509"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/pflag"

	"github.com/kedge-acdp/kedge/client"
	"github.com/kedge-acdp/kedge/internal/safehttp"
	"github.com/kedge-acdp/kedge/internal/textfile"
)

const defaultRegistryURL = "http://localhost:8420"

// networkFlags say where registries and did:web hosts are.
type networkFlags struct {
	registry     string
	routes       []string
	allowedHosts []string
	caPath       string
}

func (f *networkFlags) register(flags *pflag.FlagSet) {
	flags.StringVar(&f.registry, "registry", defaultRegistryURL, "registry `URL`")
	flags.StringSliceVar(&f.routes, "resolve", nil, "reach a registry or did:web host at a URL: `AUTHORITY=URL` (repeatable)")
	flags.StringSliceVar(&f.allowedHosts, "allow-host", nil, "let records refer to this `HOST` although its address is private (repeatable)")
	flags.StringVar(&f.caPath, "ca", "", "also trust the certificate authorities in this PEM `FILE`")
}

// build returns the network of a command that talks to --registry.
func (f *networkFlags) build() (client.Network, error) {
	network, err := f.withoutRegistry()
	if err != nil {
		return client.Network{}, err
	}
	network, _, err = network.WithRegistry(f.registry)
	return network, err
}

// withoutRegistry returns the network of a server, which has no --registry to trust.
func (f *networkFlags) withoutRegistry() (network client.Network, err error) {
	network = client.Network{Routes: map[string]string{}, AllowedHosts: f.allowedHosts}
	for _, route := range f.routes {
		authority, base, ok := strings.Cut(route, "=")
		if !ok {
			return client.Network{}, withFix(errors.New("--resolve needs AUTHORITY=URL"),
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
	if base, ok := network.Routes["localhost"]; ok && f.registry == defaultRegistryURL {
		f.registry = base
	}
	if f.caPath != "" {
		network.RootCAs, err = systemRootsWith(f.caPath)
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

// withNetworkFix adds the flag that would get past err, if there is one.
func withNetworkFix(err error) error {
	if errors.Is(err, safehttp.ErrPrivate) {
		return withFix(err, "if you trust that host, pass --allow-host HOST or --resolve AUTHORITY=URL")
	}
	if _, ok := errors.AsType[x509.UnknownAuthorityError](err); ok {
		return withFix(err, "to trust a private certificate authority, pass --ca FILE")
	}
	return err
}
