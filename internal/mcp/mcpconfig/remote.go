package mcpconfig

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/tailscale/hujson"

	"github.com/kedge-acdp/kedge/internal/mcp"
)

// Secrets reach the guard in variables, since other users of a machine can read a command line.
const (
	headerVariablePrefix = "KEDGE_MCP_HEADER_"
	secretVariable       = "KEDGE_MCP_CLIENT_SECRET"
	callbackURL          = "http://localhost:%d/callback"
)

// guardVariables lead the guard to the user's proxy and logins.
var guardVariables = strings.Fields("HTTPS_PROXY https_proxy HTTP_PROXY http_proxy NO_PROXY no_proxy XDG_CONFIG_HOME XDG_DATA_HOME XDG_STATE_HOME")

// A setting maps a member of a remote entry to a flag of the guard, and back.
type setting struct {
	member string // a slash leads into an object
	flag   string
	form   form
}

type form int

const (
	text            form = iota
	list                 // of texts
	callbackPort         // a number that stands for callbackURL
	secret               // a text that must stay off the command line
	variableName         // of a variable that the client must pass on
	headerValues         // an object of secrets
	headerVariables      // an object of variable names
	needless             // the guard does this unasked
)

// aboutAccess matches the members that no client would leave without effect on a connection.
var aboutAccess = regexp.MustCompile(`(?i)auth($|[^o]|oriz)|header|bearer|cert|tls|ssl|insecure|proxy`)

func (s *Server) remoteLaunch(urlMember string) (launch, error) {
	url := s.entry.text(urlMember)
	l := launch{remote: Options{{urlFlag, url}}}
	if strings.HasPrefix(url, "unix:") || strings.HasPrefix(url, "pipe:") {
		return l, fmt.Errorf("a server on a %s socket is not supported", url[:len("unix")])
	}
	switch transport := s.entry.text("type"); strings.ToLower(strings.NewReplacer("-", "", "_", "").Replace(transport)) {
	case "sse":
		l.remote = append(l.remote, Option{transportFlag, string(mcp.SSE)})
	case "", "http", "streamablehttp", "remote":
	default:
		return l, fmt.Errorf("the transport %q is not supported for a URL, only streamable HTTP and SSE", transport)
	}
	for _, setting := range s.Client.settings {
		if err := setting.read(s.entry, &l); err != nil {
			return l, err
		}
	}
	if s.Client.inheritMember != "" {
		l.inherited = append(l.inherited, guardVariables...)
	}
	return l, s.checkAccessSettings()
}

// checkAccessSettings refuses a way to log in or connect that has no setting.
func (s *Server) checkAccessSettings() error {
	for _, member := range s.entry.leaves() {
		top, _, _ := strings.Cut(member, "/")
		hasSetting := slices.ContainsFunc(s.Client.settings, func(known setting) bool { return known.member == member || known.member == top })
		if value := s.entry.text(member); !hasSetting && aboutAccess.MatchString(top) && !slices.Contains(usualAccess, value) {
			return refusal(member)
		}
	}
	return nil
}

// accessMembers returns the names of the entry's members that are about access.
func (s *Server) accessMembers() (names []string) {
	for _, member := range s.entry.Members {
		if name := textOf(&member.Name); aboutAccess.MatchString(name) {
			names = append(names, name)
		}
	}
	return names
}

// usualAccess are the values with which clients ask for what the guard does anyway.
var usualAccess = []string{"false", "oauth", "dynamic_discovery"}

func refusal(member string) error {
	return fmt.Errorf("the guard cannot honour the setting %q", strings.ReplaceAll(member, "/", "."))
}

func (s setting) read(entry object, l *launch) error {
	if isNull(entry.get(s.member)) {
		return nil
	}
	add := func(value string) { l.remote = append(l.remote, Option{s.flag, value}) }
	switch value := entry.text(s.member); s.form {
	case text:
		if entry.get(s.member).Value.Kind() != '"' {
			return fmt.Errorf("%q is not a string", s.member)
		}
		add(value)
	case list:
		values, err := entry.texts(s.member)
		for _, value := range values {
			add(value)
		}
		return err
	case callbackPort:
		add(strings.Replace(callbackURL, "%d", value, 1))
	case secret:
		add(secretVariable)
		l.env = append(l.env, variable{name: secretVariable, value: value})
	case variableName:
		add(value)
		l.inherited = append(l.inherited, value)
	case headerValues, headerVariables:
		return s.readHeaders(entry, l)
	}
	return nil
}

func (s setting) readHeaders(entry object, l *launch) error {
	headers, err := entry.members(s.member)
	for _, header := range headers {
		name, value := textOf(&header.Name), textOf(&header.Value)
		if s.form == headerValues {
			l.addHeader(name, value)
		} else {
			l.remote = append(l.remote, Option{headerFlag, name + "=" + value})
			l.inherited = append(l.inherited, value)
		}
	}
	return err
}

func (l *launch) addHeader(name, value string) {
	holder := fmt.Sprint(headerVariablePrefix, len(l.remote.All(headerFlag))+1)
	l.remote = append(l.remote, Option{headerFlag, name + "=" + holder})
	l.env = append(l.env, variable{name: holder, value: value})
}

// write puts the setting back into an entry, if the launch has it.
func (s setting) write(entry object, l launch, client *Client) {
	values := l.remote.All(s.flag)
	if len(values) == 0 {
		return
	}
	switch s.form {
	case text, variableName:
		entry.set(s.member, hujson.String(strings.Join(values, " ")))
	case list:
		entry.set(s.member, prepend(values, nil))
	case callbackPort:
		var port int64
		if _, err := fmt.Sscanf(values[0], callbackURL, &port); err == nil {
			entry.set(s.member, hujson.Int(port))
		}
	case secret:
		if value, ok := l.valueOf(values[0], client); ok {
			entry.set(s.member, hujson.String(value))
		}
	case headerValues, headerVariables:
		s.writeHeaders(entry, l, client)
	}
}

func (s setting) writeHeaders(entry object, l launch, client *Client) {
	for _, binding := range l.remote.All(headerFlag) {
		name, holder, _ := strings.Cut(binding, "=")
		value, hasValue := l.valueOf(holder, client)
		if s.form == headerValues && hasValue {
			entry.ensure(s.member).put(name, hujson.String(value))
		} else if s.form == headerVariables && !hasValue {
			entry.ensure(s.member).put(name, hujson.String(holder))
		}
	}
}

// valueOf returns a text that the client would expand to the variable's value, if there is one.
func (l launch) valueOf(name string, client *Client) (string, bool) {
	if value, ok := l.variable(name); ok || client.reference == "" {
		return value, ok
	}
	return fmt.Sprintf(client.reference, name), true
}
