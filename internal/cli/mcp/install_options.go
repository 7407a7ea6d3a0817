package mcp

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/kedge-acdp/kedge/internal/cli/cmdline"
	"github.com/kedge-acdp/kedge/internal/cli/userfile"
	"github.com/kedge-acdp/kedge/internal/mcp/mcpconfig"
	"github.com/kedge-acdp/kedge/internal/terminal"
)

const portableProgram = "kedge"

var (
	installFlags  = []string{"config", "undo", "absolute", "renamed", "json"}
	approvalFlags = []string{mcpconfig.LockFlag, "attestation", "signer"}
	registryFlags = slices.Concat(identityFlags, []string{"registry", "token-file"})

	// flagGroups are the flags of a guard that one given flag replaces.
	flagGroups = map[string][]string{mcpconfig.LockFlag: approvalFlags, "attestation": approvalFlags, "record": recordFlags, "key": identityFlags}
)

func (i *installer) isPortable() bool { return i.config.Project != "" && !i.absolute }

// givenOptions returns the guard's flags on this command line, with absolute paths.
func (i *installer) givenOptions() (options mcpconfig.Options, err error) {
	i.cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		isFile := slices.Contains(fileFlags, flag.Name)
		isPersonal := cmdline.IsFromEnvironment(flag) && (isFile || slices.Contains(identityFlags, flag.Name))
		if !flag.Changed || slices.Contains(installFlags, flag.Name) || isPersonal && i.isPortable() {
			return
		}
		for _, value := range cmdline.ValuesOf(flag) {
			if isFile && value == "-" {
				err = errStandardInput(flag.Name)
			} else if isFile {
				value, _ = filepath.Abs(value) // the configuration's path was made absolute in the same way
			}
			options = append(options, mcpconfig.Option{Name: flag.Name, Value: value})
		}
	})
	return options, err
}

// optionsFor returns the options of an entry's guard, with absolute paths: those that it
// has, and over them the given ones.
func (i *installer) optionsFor(entry *mcpconfig.Server) (mcpconfig.Options, error) {
	kept, keptErr := i.keptOptions(entry)
	given, err := i.givenFor(entry)
	if err := cmp.Or(keptErr, err); err != nil {
		return nil, err
	}
	for name, group := range flagGroups {
		if given.Get(name) != "" {
			kept = kept.Without(group...)
		}
	}
	options := kept.With(given...)
	if options.Get("record") == "false" {
		options = options.Without("record")
	}
	if options.Get("attestation") == "" {
		options = options.Without("max-age").With(option(mcpconfig.LockFlag, cmp.Or(options.Get(mcpconfig.LockFlag), i.config.DefaultLock())))
	}
	switch {
	case options.Get("record") == "" && options.Get("attestation") == "":
		return options.Without(registryFlags...), i.checkNoRegistryFlag()
	case entry.Sandboxed():
		return nil, errors.New("its sandbox (sandboxEnabled) would keep the guard from the registry and from its key")
	case i.flags.record && options.Get("key") == "":
		options = withGuardKey(options)
	case i.user.IsUnlocked() && !i.isPortable() && options.Get("key") == "":
		options = options.With(option("key", i.user.KeyPath())) // a desktop client lacks the variables that find it
	}
	return options, nil
}

func option(name, value string) mcpconfig.Option { return mcpconfig.Option{Name: name, Value: value} }

func withGuardKey(options mcpconfig.Options) mcpconfig.Options {
	return options.Without(identityFlags...).With(option("key", userfile.GuardKeyPath()))
}

func (i *installer) checkNoRegistryFlag() error {
	for _, name := range registryFlags {
		if len(i.attestations.references) == 0 && i.given.Get(name) != "" && !cmdline.IsFromEnvironment(i.cmd.Flags().Lookup(name)) {
			return fmt.Errorf("--%s needs --record or --attestation", name)
		}
	}
	return nil
}

// keptOptions returns the options of the guard that an entry has, with absolute paths.
func (i *installer) keptOptions(entry *mcpconfig.Server) (options mcpconfig.Options, err error) {
	guard := entry.Guard()
	if guard == nil {
		return nil, nil
	}
	options = guard.Options.Without(mcpconfig.ProjectFlag, ownKeyFlag)
	if options.Get("attestation") == "" && options.Get(mcpconfig.LockFlag) == "" {
		options = options.With(option(mcpconfig.LockFlag, mcpconfig.LockName))
	}
	for n, kept := range options {
		if slices.Contains(fileFlags, kept.Name) {
			if options[n].Value, err = entry.File(guard, kept.Value); err != nil {
				return nil, err
			}
		}
	}
	if guard.Options.Get(ownKeyFlag) == "true" {
		options = withGuardKey(options)
	}
	if i.isPortable() {
		options = i.repair(entry, options)
	}
	return options, nil
}

// repair takes out what ties a project's guard to one checkout or one machine.
func (i *installer) repair(entry *mcpconfig.Server, options mcpconfig.Options) mcpconfig.Options {
	lock, key := options.Get(mcpconfig.LockFlag), options.Get("key")
	if lock != "" && !i.config.Shares(lock) {
		options = options.Without(mcpconfig.LockFlag)
	}
	if !filepath.IsAbs(entry.Guard().Options.Get("key")) || key == userfile.GuardKeyPath() || i.given.Get("key") != "" {
		return options
	}
	if options.Get("record") != "true" {
		return options.Without(identityFlags...) // each user logs in with their own key
	}
	i.stdio.Note(terminal.Safe(fmt.Sprintf("%s no longer signs with %s; if a server could read that key, revoke it", entry.Name, key)))
	return withGuardKey(options)
}

// guardFor returns the guard as the entry will have it.
func (i *installer) guardFor(entry *mcpconfig.Server, options mcpconfig.Options) (guard mcpconfig.Guard, err error) {
	guard = mcpconfig.Guard{Name: lockName(entry), Program: []string{portableProgram}}
	hasGuardKey := options.Get("key") == userfile.GuardKeyPath()
	i.usesGuardKey = i.usesGuardKey || hasGuardKey
	if hasGuardKey && i.isPortable() {
		options = options.Without("key").With(option(ownKeyFlag, "true"))
	}
	slices.SortStableFunc(options, func(a, b mcpconfig.Option) int { return strings.Compare(a.Name, b.Name) })
	var files mcpconfig.Options
	for _, name := range fileFlags {
		if path := options.Get(name); path != "" {
			files = append(files, option(name, path))
		}
	}
	if !i.isPortable() {
		guard.Program[0], err = thisProgram()
	} else if files, err = entry.Portable(files); err != nil {
		err = fmt.Errorf("%w (--absolute installs for this machine alone)", err)
	}
	if old := entry.Guard(); old != nil && len(old.Program) > 1 {
		guard.Program = old.Program // its user has a way of their own to start Kedge
	}
	guard.Options = slices.Concat(files, options.Without(fileFlags...))
	return guard, err
}

// thisProgram prefers the name on the PATH, which outlives an upgrade, to the file that it links to.
func thisProgram() (string, error) {
	program, err := exec.LookPath(os.Args[0])
	if err != nil {
		return os.Executable()
	}
	return filepath.Abs(program)
}

func isOnPath(program string) bool {
	_, err := exec.LookPath(program)
	return err == nil
}
