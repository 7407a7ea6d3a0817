package mcpconfig

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"os"
	"slices"
	"strings"

	"github.com/kedge-acdp/kedge/internal/mcp"
)

// Target returns the real server, behind any guard, as the client would reach it.
func (s *Server) Target() (mcp.Target, error) {
	launch, err := s.realLaunch()
	if err != nil {
		return mcp.Target{}, err
	}
	e := s.expander()
	target := mcp.Target{Name: s.Name, Dir: e.path(launch.dir, e.start)}
	for _, word := range launch.command {
		target.Command = append(target.Command, e.word(word))
	}
	env := e.environment(launch, &target)
	if launch.remote != nil {
		e.reach(launch.remote, env, &target)
	}
	return target, e.err
}

func (s *Server) realLaunch() (launch, error) {
	launch, err := s.launch()
	for guard := s.parseGuard(launch); guard != nil; guard = s.parseGuard(launch) {
		launch = guard.server
	}
	return launch, err
}

// environment sets what the target's environment has more and less than this
// process's, and returns the former.
func (e *expander) environment(l launch, target *mcp.Target) map[string]string {
	env := e.clientEnvironment(l, target)
	if l.envFile != "" {
		variables, err := readEnvFile(e.path(l.envFile, e.start))
		e.fail(err)
		maps.Copy(env, variables)
	}
	for _, variable := range l.env {
		value := e.value(variable.value)
		if variable.isRemoved {
			delete(env, variable.name)
			target.Unset = append(target.Unset, variable.name)
			continue
		}
		if e.client.appendsPath && strings.EqualFold(variable.name, "PATH") {
			value = cmp.Or(env["PATH"], os.Getenv("PATH")) + string(os.PathListSeparator) + value
		}
		env[variable.name] = value
	}
	for _, name := range slices.Sorted(maps.Keys(env)) {
		target.Env = append(target.Env, name+"="+env[name])
	}
	return env
}

// clientEnvironment does that for what the client does to every server.
func (e *expander) clientEnvironment(l launch, target *mcp.Target) map[string]string {
	isWithheld := func(name string) bool {
		return e.client.withholds != nil && e.client.withholds(name) && !slices.Contains(l.inherited, name)
	}
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); isWithheld(name) {
			target.Unset = append(target.Unset, name)
		}
	}
	env := map[string]string{}
	for name := range e.dotenv {
		if !isWithheld(name) {
			env[name], _ = e.lookUp(name)
		}
	}
	if e.client.startVariable != "" {
		env[e.client.startVariable] = e.start
	}
	return env
}

// reach reads a remote server's options as the guard would.
func (e *expander) reach(options Options, env map[string]string, target *mcp.Target) {
	option := func(name string) string { return e.text(options.Get(name)) }
	valueOf := func(variable string) string { return cmp.Or(env[variable], os.Getenv(variable)) }

	target.URL, target.Transport = option(urlFlag), mcp.Transport(option(transportFlag))
	target.Header, target.HeadersHelper = http.Header{}, options.Get(helperFlag)
	for _, binding := range options.All(headerFlag) {
		if name, variable, _ := strings.Cut(binding, "="); valueOf(variable) != "" {
			target.Header.Add(name, valueOf(variable))
		}
	}
	if variable := options.Get(bearerFlag); variable != "" {
		if valueOf(variable) == "" {
			e.fail(fmt.Errorf("its bearer token comes from %s, which is not set", variable))
		}
		target.Header.Set("Authorization", "Bearer "+valueOf(variable))
	}
	target.OAuth = mcp.OAuth{
		ClientID: option(clientIDFlag), ClientSecret: valueOf(options.Get(clientSecretFlag)),
		RedirectURL: option(redirectFlag), MetadataURL: option(metadataFlag),
		ClientCredentials: option(credentialsFlag) == "true", KeyFile: option(clientKeyFlag),
	}
	for _, scopes := range options.All(scopeFlag) {
		target.OAuth.Scopes = append(target.OAuth.Scopes, strings.Fields(e.text(scopes))...)
	}
}
