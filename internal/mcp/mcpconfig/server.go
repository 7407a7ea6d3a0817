package mcpconfig

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tailscale/hujson"
)

// A Server is one entry of a configuration.
type Server struct {
	Name   string // key, and after an @ its project if other entries have that key too
	Client *Client

	key         string
	project     string // for an entry that a user's file has for one project
	place       Place
	entry       object
	isListedOff bool
	fault       error
}

func (s *Server) isNamed(name string) bool { return name == s.Name || name == s.key }

// Off says why the client does not start this server, or returns "".
func (s *Server) Off() string {
	switch {
	case s.isListedOff || s.entry.text("disabled") == "true" || s.entry.text("enabled") == "false":
		return "it is disabled"
	case s.project != "" && !exists(s.project):
		return "its project " + s.project + " is gone"
	}
	return ""
}

// Sandboxed reports whether the client confines this server.
func (s *Server) Sandboxed() bool { return s.entry.text("sandboxEnabled") == "true" }

// Notes names the settings of the entry that have no effect, in Kedge as in the client.
func (s *Server) Notes() (notes []string) {
	for _, member := range s.Client.ignored {
		if s.entry.get(member) != nil {
			notes = append(notes, fmt.Sprintf("%s ignores %q, and so does Kedge", s.Client.Name, member))
		}
	}
	return notes
}

// Check reports why the entry can be neither pinned nor guarded, if that is so.
func (s *Server) Check() error {
	_, err := s.launch()
	return err
}

// A launch is what an entry says, before variables are expanded. A remote server is
// described as the guard's command line would describe it: by options, with secrets in env.
type launch struct {
	command []string
	remote  Options

	env          []variable
	inherited    []string
	dir, envFile string
}

type variable struct {
	name, value string
	isRemoved   bool
}

func (l launch) variable(name string) (string, bool) {
	if i := slices.IndexFunc(l.env, func(v variable) bool { return v.name == name && !v.isRemoved }); i >= 0 {
		return l.env[i].value, true
	}
	return "", false
}

// local returns the object with the entry's command, and the member that holds it.
// Zed used to keep both in an object of their own.
func (s *Server) local() (holder object, member string) {
	if nested, ok := s.entry.object("command"); ok {
		return nested, "path"
	}
	return s.entry, "command"
}

// launch returns what the entry starts, which may be a guard.
func (s *Server) launch() (l launch, err error) {
	if l.command, err = s.command(); err != nil || s.fault != nil {
		return l, cmp.Or(s.fault, err)
	}
	switch url := s.urlMember(); {
	case url == "" && l.command == nil && s.entry.get("settings") != nil:
		return l, errors.New("an extension starts this server, and the entry has no command")
	case url == "" && l.command == nil:
		return l, errors.New(`the entry has neither "command" nor "url"`)
	case url != "" && l.command != nil:
		return l, fmt.Errorf(`the entry has both "command" and %q, and clients differ in which they take`, url)
	case url != "":
		return s.remoteLaunch(url)
	}
	return l, s.readSurroundings(&l)
}

func (s *Server) urlMember() string {
	urls := s.Client.urls()
	if i := slices.IndexFunc(urls, func(member string) bool { return s.entry.text(member) != "" }); i >= 0 {
		return urls[i]
	}
	return ""
}

func (s *Server) command() ([]string, error) {
	holder, member := s.local()
	if s.Client.commandIsArray {
		return holder.texts(member)
	}
	if value := holder.get(member); value != nil && value.Value.Kind() == '[' {
		return nil, fmt.Errorf("%q is an array, not a string", member)
	}
	args, err := holder.texts("args")
	program := holder.text(member)
	if program == "" || err != nil {
		return nil, err
	}
	if s.Client.usesShell && len(args) == 0 && strings.ContainsAny(program, " $~|&;<>") {
		return nil, fmt.Errorf(`%s hands this command to a shell, which is not supported: split it into "command" and "args"`, s.Client.Name)
	}
	return append([]string{program}, args...), nil
}

func (s *Server) readSurroundings(l *launch) error {
	known := func(member string) string {
		if slices.Contains(s.Client.ignored, member) {
			return ""
		}
		return s.entry.text(member)
	}
	l.dir, l.envFile = known("cwd"), known("envFile")
	inherited, _ := elementsOf(s.entry.get(s.Client.inheritMember))
	for _, name := range inherited {
		l.inherited = append(l.inherited, cmp.Or(textOf(&name), textOf(name.Find("/name"))))
	}
	holder, _ := s.local()
	env, err := holder.members(s.Client.env())
	for _, member := range env {
		l.env = append(l.env, variable{textOf(&member.Name), textOf(&member.Value), isNull(&member.Value)})
	}
	return err
}

// clone returns a copy whose edits leave s as it is.
func (s *Server) clone() *Server {
	copied := *s
	value, _ := hujson.Parse(s.entry.value().Pack()) // its Clone drops trailing commas
	copied.entry = object{value.Value.(*hujson.Object)}
	return &copied
}
