package mcp

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	"github.com/adrg/xdg"
	"github.com/spf13/pflag"
	"golang.org/x/net/http/httpguts"

	"github.com/kedge-acdp/kedge/internal/cli/connection"
	"github.com/kedge-acdp/kedge/internal/mcp"
	"github.com/kedge-acdp/kedge/internal/safehttp"
)

// remoteFlags say how to speak to the server at --url.
type remoteFlags struct {
	set *pflag.FlagSet

	transport       mcp.Transport
	headers         []string
	headerVariables []string
	bearerVariable  string
	headersHelper   string
	oauth           mcp.OAuth
	secretVariable  string
}

func (f *remoteFlags) register(command *pflag.FlagSet) {
	flags := pflag.NewFlagSet("remote", pflag.ContinueOnError)
	flags.StringVar((*string)(&f.transport), "transport", "", "speak only this `KIND` of HTTP: http (streamable) or sse; by default both are tried")
	flags.StringArrayVar(&f.headers, "header", nil, "send this HTTP header, as `'NAME: VALUE'` (repeatable)")
	flags.StringArrayVar(&f.headerVariables, "header-env", nil, "send an HTTP header from the environment, as `NAME=VARIABLE` (repeatable)")
	flags.StringVar(&f.bearerVariable, "bearer-env", "", "send the bearer token that this `VARIABLE` holds")
	flags.StringVar(&f.headersHelper, "headers-helper", "", "send the headers that this shell `COMMAND` prints as a JSON object")
	flags.StringVar(&f.oauth.ClientID, "oauth-client-id", "", "log in as the registered client with this `ID`, instead of registering one")
	flags.StringVar(&f.secretVariable, "oauth-client-secret-env", "", "the `VARIABLE` that holds that client's secret")
	flags.StringVar(&f.oauth.KeyFile, "oauth-client-key", "", "the PEM `FILE` with that client's private key, in place of a secret")
	flags.BoolVar(&f.oauth.ClientCredentials, "oauth-client-credentials", false, "log in as that client itself, without a browser")
	flags.StringArrayVar(&f.oauth.Scopes, "oauth-scope", nil, "ask for this `SCOPE`, not for those that the server offers (repeatable)")
	flags.StringVar(&f.oauth.RedirectURL, "oauth-redirect", "", "the loopback `URL` to which the browser returns (default: a free port)")
	flags.StringVar(&f.oauth.MetadataURL, "oauth-metadata", "", "the `URL` of the authorization server's metadata, instead of asking the server")
	command.AddFlagSet(flags)
	f.set = flags
}

// given returns one of the flags that are on the command line, or "".
func (f *remoteFlags) given() (name string) {
	f.set.VisitAll(func(flag *pflag.Flag) {
		if flag.Changed {
			name = "--" + flag.Name
		}
	})
	return name
}

func (f *remoteFlags) target(url string) (target mcp.Target, err error) {
	target = mcp.Target{URL: url, Transport: f.transport, HeadersHelper: f.headersHelper, OAuth: f.oauth}
	target.OAuth.Scopes = strings.Fields(strings.Join(f.oauth.Scopes, " "))
	if f.transport != "" && f.transport != mcp.StreamableHTTP && f.transport != mcp.SSE {
		return target, errors.New("--transport must be http or sse")
	}
	if f.secretVariable != "" {
		if target.OAuth.ClientSecret = os.Getenv(f.secretVariable); target.OAuth.ClientSecret == "" {
			return target, errors.New("--oauth-client-secret-env needs the name of a variable that is set")
		}
	}
	if err := target.OAuth.Check(); err != nil {
		return target, fmt.Errorf("the --oauth flags: %w", err)
	}
	target.Header, err = f.header()
	return target, err
}

// header never quotes a value in its errors.
func (f *remoteFlags) header() (http.Header, error) {
	header := http.Header{}
	for _, line := range f.headers {
		name, value, ok := strings.Cut(line, ":")
		if !ok || !httpguts.ValidHeaderFieldName(name) {
			return nil, errors.New("--header needs 'NAME: VALUE'")
		}
		header.Add(name, strings.TrimSpace(value))
	}
	for _, binding := range f.headerVariables {
		name, variable, _ := strings.Cut(binding, "=")
		value, ok := os.LookupEnv(variable)
		if !ok || !httpguts.ValidHeaderFieldName(name) {
			return nil, errors.New("--header-env needs NAME=VARIABLE, with a variable that is set")
		}
		header.Add(name, value)
	}
	if f.bearerVariable != "" {
		if os.Getenv(f.bearerVariable) == "" {
			return nil, errors.New("--bearer-env needs the name of a variable that is set")
		}
		header.Set("Authorization", "Bearer "+os.Getenv(f.bearerVariable))
	}
	return header, nil
}

// onThisMachine gives a target the user's network flags and logins.
func onThisMachine(conn *connection.Options, target mcp.Target) (mcp.Target, error) {
	network, err := conn.ServerNetwork()
	target.Network, target.LoginFolder = safehttp.Config(network), loginFolder()
	return target, err
}

func loginFolder() string { return filepath.Join(xdg.StateHome, "kedge", "mcp-logins") }
