package mcpconfig

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
)

// A Guard is the "kedge mcp guard" that an entry starts in place of its server.
type Guard struct {
	Program []string // the words before "mcp"
	Name    string   // of the server in the lock
	Options Options  // as written, without those that stand for the entry's own settings

	server launch
}

// Guard returns the entry's guard, or nil if it has none.
func (s *Server) Guard() *Guard {
	launch, err := s.launch()
	if err != nil {
		return nil
	}
	return s.parseGuard(launch)
}

// parseGuard knows a guard by its arguments alone, since the program may have
// any name or be started through another.
func (s *Server) parseGuard(outer launch) *Guard {
	at := slices.Index(outer.command, "guard")
	if at < 2 || outer.command[at-1] != "mcp" {
		return nil
	}
	options, names, command := parseOptions(outer.command[at+1:])
	if len(names) != 1 || len(command) == 0 && options.Get(urlFlag) == "" {
		return nil
	}
	guard := &Guard{Program: outer.command[:at-1], Name: names[0], Options: options.Without(locatingFlags...), server: outer}
	if guard.server.command = command; len(command) > 0 {
		if path := options.Get(PathFlag); path != "" {
			guard.server.env = append(slices.Clone(outer.env), variable{name: "PATH", value: path})
		}
		return guard
	}
	guard.server.remote = options.Without(literalFlag)
	for _, line := range options.All(literalFlag) {
		name, value, _ := strings.Cut(line, ":")
		guard.server.addHeader(name, strings.TrimSpace(value))
	}
	for _, setting := range s.Client.settings {
		guard.Options = guard.Options.Without(setting.flag, literalFlag)
	}
	return guard
}

// Starts reports whether the guard's command line names this program, or one
// whose name starts with "kedge".
func (g *Guard) Starts(program string) bool {
	return slices.ContainsFunc(g.Program, func(word string) bool {
		name := word[strings.LastIndexAny(word, `/\`)+1:]
		return strings.HasPrefix(name, "kedge") || name == filepath.Base(program)
	})
}

// Lock returns the absolute path of the lock that the entry's guard reads.
func (s *Server) Lock(guard *Guard) (string, error) {
	return s.File(guard, cmp.Or(guard.Options.Get(LockFlag), LockName))
}

// File returns the absolute path that the entry's guard makes of a flag's value.
func (s *Server) File(guard *Guard, value string) (string, error) {
	e := s.expander()
	folder, file := e.path(guard.server.dir, e.start), guard.Options.Get(ProjectFlag)
	if file != "" && s.place.Project != "" && file == s.place.anchor() {
		folder = s.place.Project
	} else if file != "" {
		project, err := FindProject(folder, file, guard.Name)
		if err != nil {
			return "", err
		}
		folder = project
	}
	path := Resolve(folder, e.text(value))
	return path, e.err
}

// Resolve returns the absolute path of one that starts at folder, or with ~/ at the user's home.
func Resolve(folder, path string) string {
	if path = expandTilde(path); filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(folder, path)
}

// anchor is the file's path in its project.
func (p Place) anchor() string {
	relative, _ := filepath.Rel(p.Project, p.Path)
	return filepath.ToSlash(relative)
}

// Portable returns the options with which the entry's guard finds files in every
// copy of the project, and for every user. The files are absolute paths.
func (s *Server) Portable(files Options) (options Options, err error) {
	folder, needsProject := s.place.Client.projectFolder, false
	for _, file := range files {
		start, base := "~", home()
		if s.place.Shares(file.Value) {
			start, base, needsProject = cmp.Or(folder, "."), s.place.Project, folder == ""
		} else if file.Name == LockFlag || !IsInside(base, file.Value) {
			return nil, fmt.Errorf("--%s %s is outside the project, so other machines would not find it", file.Name, file.Value)
		}
		relative, err := filepath.Rel(realPath(base), realPath(file.Value))
		if err != nil {
			return nil, err
		}
		if file.Value = strings.TrimPrefix(start+"/"+filepath.ToSlash(relative), "./"); file != (Option{LockFlag, LockName}) {
			options = append(options, file)
		}
	}
	if !needsProject {
		return options, nil
	}
	return append(Options{{ProjectFlag, s.place.anchor()}}, options...), s.checkStartsInProject()
}

func (s *Server) checkStartsInProject() error {
	launch, err := s.launch()
	e := s.expander()
	if folder := e.path(launch.dir, e.start); err == nil && !IsInside(s.place.Project, folder) {
		return fmt.Errorf("it starts in %s, from where the guard would not find the project", folder)
	}
	return err
}
