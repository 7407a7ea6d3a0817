package admin

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/spf13/pflag"

	"github.com/kedge-acdp/kedge/internal/registry/workload"
	"github.com/kedge-acdp/kedge/registry"
)

// keylessFlags name the issuers for whose tokens a registry attests keys.
type keylessFlags struct{ issuers, trustDomains []string }

func (f *keylessFlags) register(flags *pflag.FlagSet) {
	flags.StringSliceVar(&f.issuers, "oidc-issuer", nil, "attest keys for CI jobs with a token of this issuer `URL` (repeatable)")
	flags.StringSliceVar(&f.trustDomains, "spiffe-domain", nil, "attest keys for a SPIFFE trust domain, whose JWT-SVIDs have this issuer: `DOMAIN=URL` (repeatable)")
}

func (f *keylessFlags) configure(config *registry.Config) error {
	config.OIDCIssuers, config.SPIFFEDomains = f.issuers, map[string]string{}
	for _, pair := range f.trustDomains {
		domain, issuer, _ := strings.Cut(pair, "=")
		if _, isRepeated := config.SPIFFEDomains[domain]; isRepeated || issuer == "" {
			return inSetting("spiffe-domain", fmt.Errorf("--spiffe-domain: %q needs one issuer, as DOMAIN=URL", domain))
		}
		config.SPIFFEDomains[domain] = issuer
	}
	return cmp.Or(checkIssuers("oidc-issuer", workload.Config{OIDC: f.issuers}), checkIssuers("spiffe-domain", workload.Config{SPIFFE: config.SPIFFEDomains}))
}

func checkIssuers(flag string, config workload.Config) error {
	if err := config.Check(); err != nil {
		return inSetting(flag, fmt.Errorf("--%s: %w", flag, err))
	}
	return nil
}
