package mcpconfig

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	"github.com/tailscale/hujson"
)

// A Guard is the "kedge mcp guard" that an entry starts in place of its server.
type Guard struct {
	Name string // of the server in the lock
	Lock string // an absolute path, or "" if the entry names none

	// Attestation and Signers are set if its approvals come from a registry.
	Attestation string
	Signers     []string

	server launch
}

// Guard returns the entry's guard, or nil if it has none.
func (s *Server) Guard() *Guard {
	launch, err := s.launch()
	if err != nil {
		return nil
	}
	guard := parseGuard(launch)
	if guard != nil && guard.Lock != "" {
		guard.Lock = (&expander{workspace: s.workspace}).path(guard.Lock)
	}
	return guard
}

// parseGuard knows a guard by its arguments alone, since the program may have
// any name or be started through another.
func parseGuard(outer launch) *Guard {
	at := slices.Index(outer.command, "guard")
	if at < 2 || outer.command[at-1] != "mcp" {
		return nil
	}
	flags := pflag.NewFlagSet("guard", pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.ParseErrorsAllowlist.UnknownFlags = true
	flags.Bool("record", false, "")
	flags.Bool("json", false, "")
	lock, url := flags.String("lock", "", ""), flags.String("url", "", "")
	headers, variables := flags.StringArray("header", nil, ""), flags.StringArray("header-env", nil, "")
	attestation, signers := flags.String("attestation", "", ""), flags.StringArray("signer", nil, "")
	if flags.Parse(outer.command[at+1:]) != nil || flags.NArg() == 0 {
		return nil
	}
	guard := &Guard{Name: flags.Arg(0), Lock: *lock, Attestation: *attestation, Signers: *signers, server: outer}
	if dash := flags.ArgsLenAtDash(); dash > 0 && dash < flags.NArg() {
		guard.server.command = flags.Args()[dash:]
		return guard
	}
	if *url == "" {
		return nil
	}
	guard.server = launch{url: *url}
	for _, header := range *headers {
		name, value, _ := strings.Cut(header, ":")
		guard.server.headers = append(guard.server.headers, pair{name, strings.TrimSpace(value)})
	}
	for _, binding := range *variables {
		name, variable, _ := strings.Cut(binding, "=")
		value := "${env:" + variable + "}"
		if i := slices.IndexFunc(outer.env, func(p pair) bool { return p.name == variable }); i >= 0 {
			value = outer.env[i].value
		}
		guard.server.headers = append(guard.server.headers, pair{name, value})
	}
	return guard
}

// Wrap makes the entry start guard, a command line up to where the server is
// named. The entry must not have a guard yet.
func (s *Server) Wrap(guard []string) error {
	launch, err := s.launch()
	if err != nil {
		return err
	}
	args := slices.Clone(guard[1:])
	if len(launch.command) > 0 {
		args = append(args, "--", launch.command[0])
	} else {
		args = append(append(args, "--url", launch.url), s.moveHeadersToEnv()...)
		s.remove("command")
		s.remove("args")
		s.rename(s.urlMember(), "command")
		s.setType("stdio")
	}
	s.set("command", hujson.String(guard[0]))
	s.set("args", prepend(args, s.get("args")))
	return nil
}

// moveHeadersToEnv keeps credentials out of the guard's command line, which
// other users of the machine can read. It returns the flags that bring them back.
func (s *Server) moveHeadersToEnv() (flags []string) {
	headers := membersOf(s.get("headers"))
	if len(headers) == 0 {
		return nil
	}
	for i := range headers {
		variable := fmt.Sprintf("KEDGE_MCP_HEADER_%d", i+1)
		flags = append(flags, "--header-env", textOf(&headers[i].Name)+"="+variable)
		headers[i].Name.Value = hujson.String(variable)
	}
	if env := s.get("env"); len(membersOf(env)) > 0 {
		object := env.Value.(*hujson.Object)
		object.Members = append(object.Members, headers...)
		s.remove("headers")
		return flags
	}
	s.remove("env")
	s.rename("headers", "env")
	return flags
}

func (s *Server) setType(transport string) {
	if s.get("type") != nil {
		s.set("type", hujson.String(transport))
	}
}

// Unwrap takes the guard out of the entry, and reports whether there was one.
// If the entry is still what Wrap made of before, which may be nil, it becomes
// before again byte for byte; otherwise the edits made since then stay.
func (s *Server) Unwrap(before *Server) bool {
	guard := s.Guard()
	switch {
	case guard == nil:
		return false
	case before != nil && s.isWrapped(before):
		*s.entry = *before.entry
	case len(guard.server.command) > 0:
		s.unwrapCommand(guard.server.command)
	default:
		s.unwrapURL(guard.server)
	}
	return true
}

func (s *Server) isWrapped(before *Server) bool {
	launch, _ := s.launch()
	end := slices.IndexFunc(launch.command, func(word string) bool { return word == "--" || word == "--url" })
	if end < 1 {
		return false
	}
	again := Server{entry: hujson.Value{Value: before.entry}.Clone().Value.(*hujson.Object)}
	return again.Wrap(launch.command[:end]) == nil &&
		bytes.Equal(hujson.Value{Value: again.entry}.Pack(), hujson.Value{Value: s.entry}.Pack())
}

func (s *Server) unwrapCommand(command []string) {
	s.set("command", hujson.String(command[0]))
	args := s.get("args").Value.(*hujson.Array)
	args.Elements = args.Elements[len(args.Elements)-len(command[1:]):]
	trimStart(args)
}

func (s *Server) unwrapURL(server launch) {
	s.remove("args")
	s.rename("command", "url")
	s.set("url", hujson.String(server.url))
	s.setType("http")
	if len(membersOf(s.get("env"))) > 0 {
		env := s.get("env").Value.(*hujson.Object)
		env.Members = slices.DeleteFunc(env.Members, func(m hujson.ObjectMember) bool {
			return strings.HasPrefix(textOf(&m.Name), "KEDGE_MCP_HEADER_")
		})
		if len(env.Members) == 0 {
			s.remove("env")
		}
	}
	if len(server.headers) == 0 {
		return
	}
	headers := &hujson.Object{}
	for _, header := range server.headers {
		headers.Members = append(headers.Members, hujson.ObjectMember{
			Name:  hujson.Value{Value: hujson.String(header.name)},
			Value: hujson.Value{BeforeExtra: hujson.Extra(" "), Value: hujson.String(header.value)},
		})
	}
	s.set("headers", headers)
}
