package mcpconfig

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tailscale/hujson"

	"github.com/kedge-acdp/kedge/internal/mcp"
)

// Wrap makes the entry start guard, in place of any guard that it has, and
// reports whether that is a change. After an error the entry is as it was.
func (s *Server) Wrap(guard Guard) (changed bool, err error) {
	edited := s.clone()
	edited.unwrap()
	if err := edited.wrap(guard); err != nil {
		return false, err
	}
	if same(edited.entry.value(), s.entry.value()) {
		return false, nil
	}
	*s.entry.Object = *edited.entry.Object
	return true, nil
}

func (s *Server) wrap(guard Guard) error {
	launch, err := s.launch()
	if err := cmp.Or(err, s.checkGuardable(guard.Name, launch)); err != nil {
		return err
	}
	words := slices.Concat(guard.Program, []string{"mcp", "guard", guard.Name}, guard.Options.Words())
	if launch.command == nil {
		s.makeLocal(launch)
		s.prependCommand(append(words, launch.remote.Words()...))
		return nil
	}
	// The client would look for a guard that it knows by name in the entry's PATH.
	if path, ok := launch.variable("PATH"); ok && !filepath.IsAbs(words[0]) && !s.Client.appendsPath {
		words = append(words, Options{{PathFlag, path}}.Words()...)
		s.removeVariable("PATH")
	}
	s.prependCommand(append(words, "--"))
	return nil
}

func (s *Server) checkGuardable(name string, launch launch) error {
	for _, member := range s.Client.refused {
		if !isNull(s.entry.get(member)) && s.entry.text(member) != "local" {
			return refusal(member)
		}
	}
	if name == "" || strings.HasPrefix(name, "-") {
		return errors.New("a command line cannot carry a name that is empty or starts with a dash")
	}
	if variable := s.Client.variables.find(launch.remote.Get(helperFlag)); variable != "" {
		return fmt.Errorf("the client would put the value of %s on the guard's command line: write it without braces in the headers helper", variable)
	}
	return nil
}

// makeLocal takes out what only a remote entry has, and leaves an empty command.
func (s *Server) makeLocal(launch launch) {
	url := s.urlMember()
	s.entry.remove("command", "args")
	s.entry.rename(url, "command")
	s.entry.set("command", hujson.String(""))
	s.entry.remove(s.Client.urls()...)
	for _, setting := range s.Client.settings {
		top, _, _ := strings.Cut(setting.member, "/")
		s.entry.remove(top)
	}
	s.entry.remove(s.accessMembers()...)
	s.setType(cmp.Or(s.Client.localType, "stdio"))
	for _, variable := range launch.env {
		s.entry.ensure(s.Client.env()).put(variable.name, hujson.String(variable.value))
	}
	if len(launch.inherited) > 0 {
		s.entry.set(s.Client.inheritMember, prepend(launch.inherited, nil))
	}
}

// prependCommand puts words before the entry's command, and keeps the layout of its arguments.
func (s *Server) prependCommand(words []string) {
	holder, member := s.local()
	if s.Client.commandIsArray {
		holder.set(member, prepend(words, holder.get(member)))
		return
	}
	if program := holder.text(member); program != "" {
		words = append(words, program)
	}
	holder.set(member, hujson.String(words[0]))
	holder.set("args", prepend(words[1:], holder.get("args")))
}

func (s *Server) setType(transport string) {
	if s.entry.get("type") != nil {
		s.entry.set("type", hujson.String(transport))
	}
}

func (s *Server) removeVariable(name string) {
	holder, _ := s.local()
	if env, ok := holder.object(s.Client.env()); ok && env.get(name) != nil {
		if env.remove(name); len(env.Members) == 0 {
			holder.remove(s.Client.env())
		}
	}
}

// Unwrap takes the guard out of the entry, and reports whether there was one. Edits
// made since the guard was put in stay. Without any, the entry becomes again
// byte for byte what one of the earlier configurations has.
func (s *Server) Unwrap(earlier ...*Config) bool {
	if !s.unwrap() {
		return false
	}
	for _, config := range earlier {
		if before := config.Server(s.Name); before != nil && before.Guard() == nil && same(before.rebuilt(), s.rebuilt()) {
			*s.entry.Object = *before.clone().entry.Object
			break
		}
	}
	return true
}

// rebuilt returns the entry as it would be after a guard came and went.
func (s *Server) rebuilt() hujson.Value {
	trial := s.clone()
	if trial.wrap(Guard{Program: []string{"kedge"}, Name: "trial"}) == nil {
		trial.unwrap()
	}
	return trial.entry.value()
}

func (s *Server) unwrap() bool {
	guard := s.Guard()
	switch {
	case guard == nil:
		return false
	case guard.server.remote != nil:
		s.makeRemote(guard.server)
	default:
		s.keepCommand(guard.server)
	}
	return true
}

// keepCommand cuts the entry's command down to its end, which is the server's.
func (s *Server) keepCommand(server launch) {
	holder, member := s.local()
	if s.Client.commandIsArray {
		holder.keepLast(member, len(server.command))
	} else {
		holder.set(member, hujson.String(server.command[0]))
		holder.keepLast("args", len(server.command)-1)
	}
	if path, ok := server.variable("PATH"); ok && holder.text(s.Client.env()+"/PATH") != path {
		holder.ensure(s.Client.env()).put("PATH", hujson.String(path))
	}
}

func (s *Server) makeRemote(server launch) {
	url := cmp.Or(s.Client.usualURL, "url")
	s.entry.remove("args", s.Client.inheritMember, url)
	s.entry.rename("command", url)
	s.entry.set(url, hujson.String(server.remote.Get(urlFlag)))
	if server.remote.Get(transportFlag) == string(mcp.SSE) {
		s.setType("sse")
	} else {
		s.setType(cmp.Or(s.Client.remoteType, "http"))
	}
	for _, variable := range server.env {
		if strings.HasPrefix(variable.name, headerVariablePrefix) || variable.name == secretVariable {
			s.removeVariable(variable.name)
		}
	}
	for _, setting := range s.Client.settings {
		setting.write(s.entry, server, s.Client)
	}
}
