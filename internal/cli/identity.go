package cli

import "github.com/spf13/pflag"

// identityFlags say who signs.
type identityFlags struct {
	keyPath string
}

func (f *identityFlags) register(flags *pflag.FlagSet) {
	flags.StringVar(&f.keyPath, "key", "", "private key `FILE` (default: the one that keygen made)")
}
