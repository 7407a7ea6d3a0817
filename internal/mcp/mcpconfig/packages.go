package mcpconfig

import (
	"regexp"
	"slices"
	"strings"
)

// A runner is a program that fetches a package and starts it.
type runner struct {
	commands     []string       // the words that start it
	packageFlags []string       // name the package, in place of the first argument
	valueFlags   []string       // take the next word
	exact        *regexp.Regexp // matches a package with its version
}

var runners = []runner{
	{
		commands:     []string{"npx", "bunx", "pnpx", "npm exec", "pnpm dlx", "yarn dlx", "bun x"},
		packageFlags: []string{"-p", "--package"},
		valueFlags:   []string{"--registry", "--cache", "--prefix"},
		exact:        regexp.MustCompile(`.@v?\d+\.\d+\.\d+([-+][\w.+-]+)?$|#[0-9a-f]{40}$`),
	},
	{
		commands:     []string{"uvx", "uv tool run", "pipx run"},
		packageFlags: []string{"--from", "--spec"},
		valueFlags:   strings.Fields("--with -w --python -p --index --index-url --extra-index-url --default-index --directory --env-file"),
		exact:        regexp.MustCompile(`(==|@)v?\d[\w.!+-]*$|@[0-9a-f]{40}`),
	},
	{
		commands: []string{"docker run", "podman run"},
		valueFlags: strings.Fields(`-e --env --env-file -v --volume --mount -p --publish --name --network --net -w --workdir -u --user
			--entrypoint --platform --pull -l --label --add-host --cap-add --cap-drop --security-opt -m --memory --cpus --tmpfs --device --gpus`),
		exact: regexp.MustCompile(`@sha256:|:[^/:]*\d[^/:]*$`),
	},
}

// UnversionedPackage returns the package that the entry fetches without saying which
// version, or "". Such a server can change at any start.
func (s *Server) UnversionedPackage() string {
	launch, _ := s.realLaunch()
	words := slices.Clone(launch.command)
	if len(words) > 2 && strings.EqualFold(words[1], "/c") {
		words = words[2:] // Windows needs "cmd /c npx"
	}
	if len(words) == 0 {
		return ""
	}
	words[0], _, _ = strings.Cut(words[0][strings.LastIndexAny(words[0], `/\`)+1:], ".")
	for _, runner := range runners {
		for _, command := range runner.commands {
			if n := len(strings.Fields(command)); len(words) > n && strings.Join(words[:n], " ") == command {
				return runner.unversioned(words[n:])
			}
		}
	}
	return ""
}

func (r runner) unversioned(args []string) string {
	name := r.packageOf(args)
	if isLocal := strings.IndexAny(name, "./$~") == 0; isLocal || r.exact.MatchString(name) {
		return ""
	}
	return name
}

func (r runner) packageOf(args []string) string {
	for i := 0; i < len(args); i++ {
		flag, value, hasValue := strings.Cut(args[i], "=")
		switch {
		case !strings.HasPrefix(flag, "-"):
			return args[i]
		case slices.Contains(r.packageFlags, flag) && hasValue:
			return value
		case slices.Contains(r.valueFlags, flag) && !hasValue:
			i++
		}
	}
	return ""
}
