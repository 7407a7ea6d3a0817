package admin

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"reflect"
	"slices"
	"syscall"

	"github.com/spf13/pflag"

	"github.com/kedge-acdp/kedge/internal/cli/exit"
)

var (
	// reloadable are the settings that a running registry takes anew.
	reloadable = []string{"allow-producer", "open", "allow-reader", "token-holder", "group", "tls-cert", "tls-key"}
	// inheritedSettings are the global flags that mean something to serve.
	inheritedSettings = []string{"json", "passphrase-file", "resolve", "allow-host", "ca"}
)

// serveSettings joins the command line and the environment with the file of --config,
// which has the last word only where they are silent.
type serveSettings struct {
	command *pflag.FlagSet // all the flags of the command
	given   serveFlags     // as they were before the file
	atStart *configFile
	// overridden hears of each key of the file that a flag or a variable overrides.
	overridden func(name string)
}

// read returns the file without its overridden keys, or an empty one if there is none.
func (s *serveSettings) read() (*configFile, error) {
	if s.given.configPath == "" {
		return &configFile{}, nil
	}
	file, err := readConfigFile(s.given.configPath)
	if err != nil {
		return nil, err
	}
	own := new(serveFlags).flagSet()
	for _, name := range file.names() {
		if name == "config" || own.Lookup(name) == nil && !slices.Contains(inheritedSettings, name) {
			return nil, exit.WithFix(file.locate(inSetting(name, fmt.Errorf("there is no setting %q", name))),
				"the keys are the names of the flags in kedge serve --help")
		}
		if s.command.Changed(name) {
			s.overridden(name)
			delete(file.values, name)
		}
	}
	return file, nil
}

// start sets the command's flags from the file, and returns the plan to serve by.
func (s *serveSettings) start(flags *serveFlags) (_ servePlan, err error) {
	s.given = *flags
	if s.atStart, err = s.read(); err != nil {
		return servePlan{}, err
	}
	return planWith(s.atStart, s.command, flags)
}

// reload returns the plan that the file gives now. A file that changes what needs a
// restart is refused whole, so that the registry never runs on half of one.
func (s *serveSettings) reload() (servePlan, error) {
	file, err := s.read()
	if err != nil {
		return servePlan{}, err
	}
	for _, name := range append(file.names(), s.atStart.names()...) {
		if !slices.Contains(reloadable, name) && !reflect.DeepEqual(file.values[name], s.atStart.values[name]) {
			return servePlan{}, file.locate(inSetting(name, fmt.Errorf("%s changes only with a restart", name)))
		}
	}
	var flags serveFlags
	set := flags.flagSet()
	flags = s.given
	return planWith(file, set, &flags)
}

func planWith(file *configFile, set *pflag.FlagSet, flags *serveFlags) (servePlan, error) {
	for _, name := range file.names() {
		if flag := set.Lookup(name); flag != nil {
			if err := file.set(flag); err != nil {
				return servePlan{}, file.locate(err)
			}
		}
	}
	plan, err := flags.plan()
	return plan, file.locate(err)
}

// onHangUp calls reload after each SIGHUP from now until stop.
func onHangUp(ctx context.Context, log *slog.Logger, reload func() error) (stop func()) {
	hangUps := make(chan os.Signal, 1)
	signal.Notify(hangUps, syscall.SIGHUP)
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		for {
			select {
			case <-ctx.Done():
				return
			case <-hangUps:
			}
			if err := reload(); err != nil {
				log.Error("not reloaded: the old settings stay", "error", err)
			} else {
				log.Info("reloaded")
			}
		}
	}()
	return func() {
		signal.Stop(hangUps)
		cancel()
	}
}
