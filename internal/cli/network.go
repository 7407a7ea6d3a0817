package cli

import "github.com/spf13/pflag"

// networkFlags say where registries and did:web hosts are.
type networkFlags struct {
	registry string
}

func (f *networkFlags) register(flags *pflag.FlagSet) {
	flags.StringVar(&f.registry, "registry", "http://localhost:8420", "registry `URL`")
}
