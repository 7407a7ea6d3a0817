package mcpconfig

import (
	"slices"
	"strings"
)

// The flags of "kedge mcp guard" that say how to reach its server, and where its lock is.
const (
	urlFlag          = "url"
	transportFlag    = "transport"
	literalFlag      = "header"
	headerFlag       = "header-env"
	bearerFlag       = "bearer-env"
	helperFlag       = "headers-helper"
	clientIDFlag     = "oauth-client-id"
	clientSecretFlag = "oauth-client-secret-env"
	scopeFlag        = "oauth-scope"
	redirectFlag     = "oauth-redirect"
	metadataFlag     = "oauth-metadata"
	credentialsFlag  = "oauth-client-credentials"
	clientKeyFlag    = "oauth-client-key"

	PathFlag    = "server-path"
	ProjectFlag = "project"
	LockFlag    = "lock"
)

var (
	switches      = []string{"record", "json", "own-key", credentialsFlag}
	twoWordFlags  = []string{ProjectFlag, LockFlag, "key", urlFlag, headerFlag}
	locatingFlags = []string{urlFlag, transportFlag, PathFlag}
)

// An Option is a flag of the guard, without its dashes, and one value.
type Option struct{ Name, Value string }

// Options are a guard's flags, in order.
type Options []Option

// Get returns the last value of a flag, or "".
func (o Options) Get(name string) string {
	if values := o.All(name); len(values) > 0 {
		return values[len(values)-1]
	}
	return ""
}

// All returns the values of a flag.
func (o Options) All(name string) (values []string) {
	for _, option := range o {
		if option.Name == name {
			values = append(values, option.Value)
		}
	}
	return values
}

// Without returns the options that have none of these names.
func (o Options) Without(names ...string) Options {
	return slices.DeleteFunc(slices.Clone(o), func(option Option) bool { return slices.Contains(names, option.Name) })
}

// With returns the options with those in newer in place of the ones of the same name.
func (o Options) With(newer ...Option) Options {
	for _, option := range newer {
		o = o.Without(option.Name)
	}
	return slices.Concat(o, newer)
}

// Words returns the options as a command line has them.
func (o Options) Words() (words []string) {
	for _, option := range o {
		if slices.Contains(twoWordFlags, option.Name) {
			words = append(words, "--"+option.Name, option.Value)
		} else {
			words = append(words, "--"+option.Name+"="+option.Value)
		}
	}
	return words
}

// parseOptions splits a command line into its flags, its other words, and what follows "--".
func parseOptions(words []string) (options Options, names, rest []string) {
	for i := 0; i < len(words); i++ {
		flag, isFlag := strings.CutPrefix(words[i], "--")
		name, value, hasValue := strings.Cut(flag, "=")
		switch {
		case !isFlag:
			names = append(names, flag)
			continue
		case flag == "":
			return options, names, words[i+1:]
		case hasValue:
		case slices.Contains(switches, name) || i+1 == len(words) || strings.HasPrefix(words[i+1], "--"):
			value = "true"
		default:
			i++
			value = words[i]
		}
		options = append(options, Option{name, value})
	}
	return options, names, nil
}
