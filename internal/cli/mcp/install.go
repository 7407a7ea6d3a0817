package mcp

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kedge-acdp/kedge/internal/cli/connection"
	"github.com/kedge-acdp/kedge/internal/cli/console"
	"github.com/kedge-acdp/kedge/internal/cli/exit"
	"github.com/kedge-acdp/kedge/internal/cli/identity"
	"github.com/kedge-acdp/kedge/internal/cli/userfile"
	"github.com/kedge-acdp/kedge/internal/mcp/mcpconfig"
	"github.com/kedge-acdp/kedge/internal/terminal"
	"github.com/kedge-acdp/kedge/toollock"
)

// An installer is one run of kedge mcp install.
type installer struct {
	stdio *console.Console
	user  *identity.User
	conn  *connection.Options
	cmd   *cobra.Command

	flags          guardFlags
	attestations   installAttestations
	path           string
	undo, absolute bool

	config       *mcpconfig.Config
	given        mcpconfig.Options // the guard's flags on this command line
	locks        map[string]*toollock.File
	usesGuardKey bool
}

func installCommand(stdio *console.Console, user *identity.User, conn *connection.Options) *cobra.Command {
	i := &installer{stdio: stdio, user: user, conn: conn, locks: map[string]*toollock.File{}}
	i.cmd = &cobra.Command{
		Use:   "install --config FILE [NAME]...",
		Short: "Put the guard in front of the servers in a client's configuration",
		Long: `Make a client start each pinned server, or those named, through kedge mcp guard. The rest
of the file stays as it is, and a copy is kept in your data folder. A project's file gets
nothing of this machine, so it can be committed.

The guard's own flags, such as --record, are passed on to it. A guard that is there already
gets them too, and keeps its others.

Exits 1 if a server is left without a guard, such as one that is not pinned.`,
		Example: `  kedge mcp pin --config .mcp.json
  kedge mcp install --config .mcp.json
  kedge mcp install --config .mcp.json --undo`,
		RunE: func(_ *cobra.Command, names []string) error { return i.run(names) },
	}
	i.flags.register(i.cmd)
	flags := i.cmd.Flags()
	i.attestations.register(flags)
	flags.StringVar(&i.path, "config", "", "the client's configuration `FILE`")
	flags.BoolVar(&i.undo, "undo", false, "take the guards out again")
	flags.BoolVar(&i.absolute, "absolute", false, "write this machine's paths into a project's file too")
	_ = i.cmd.MarkFlagRequired("config")
	return i.cmd
}

type installResult struct {
	Server string   `json:"server"`
	Status string   `json:"status"` // guarded, updated, already-guarded, unguarded or restored
	Reason string   `json:"reason,omitempty"`
	Flags  []string `json:"flags,omitempty"` // of an updated guard
}

func (i *installer) run(names []string) error {
	if i.path == "-" {
		return errors.New("--config needs a file, not standard input")
	}
	file, err := openConfigFile(i.path)
	if err != nil {
		return err
	}
	defer file.close()
	var entries []*mcpconfig.Server
	if i.config, entries, err = readEntries(i.stdio, i.path, names); err != nil {
		return err
	}
	if i.given, err = i.givenOptions(); err != nil {
		return err
	}
	if i.undo {
		return i.uninstall(file, entries)
	}
	return i.install(file, entries)
}

func (i *installer) install(file *configFile, entries []*mcpconfig.Server) error {
	if err := i.checkFlags(entries); err != nil {
		return err
	}
	results, code := []installResult{}, exit.Yes
	for _, entry := range entries {
		result, err := i.guard(entry)
		if err != nil {
			return err
		}
		if result.Status == "unguarded" && entry.Off() == "" {
			code = exit.No
		}
		results = append(results, result)
	}
	if err := i.checkToolNames(); err != nil {
		return err
	}
	if slices.ContainsFunc(results, func(r installResult) bool { return r.Status == "guarded" || r.Status == "updated" }) {
		if err := i.save(file); err != nil {
			return err
		}
	}
	return cmp.Or(i.print(results), code.Err())
}

// guard puts a guard into one entry. Its error stops the whole command.
func (i *installer) guard(entry *mcpconfig.Server) (installResult, error) {
	unguarded := func(reason error) (installResult, error) {
		if entry.Guard() != nil {
			return installResult{}, fmt.Errorf("the guard of %q cannot be updated: %w", entry.Name, reason)
		}
		return installResult{Server: entry.Name, Status: "unguarded", Reason: reason.Error()}, nil
	}
	options, err := i.optionsFor(entry)
	if err != nil {
		return unguarded(err)
	}
	if isApproved, err := i.isApproved(entry, options); err != nil {
		return installResult{}, err
	} else if !isApproved {
		return unguarded(errors.New("it is not pinned: run kedge mcp pin --config for this file first"))
	}
	if options, err = i.withOwnTools(options); err != nil {
		return installResult{}, err
	}
	guard, err := i.guardFor(entry, options)
	if err != nil {
		return unguarded(err)
	}
	hadGuard := entry.Guard() != nil
	switch changed, err := entry.Wrap(guard); {
	case err != nil:
		return unguarded(err)
	case !changed:
		return installResult{Server: entry.Name, Status: "already-guarded"}, nil
	case hadGuard:
		return installResult{Server: entry.Name, Status: "updated", Flags: guard.Options.Words()}, nil
	}
	return installResult{Server: entry.Name, Status: "guarded"}, nil
}

func (i *installer) save(file *configFile) error {
	text, err := i.config.Bytes()
	if err != nil {
		return exit.InFile(i.path, err)
	}
	if moved, err := file.adoptOldCopy(); err != nil {
		return err
	} else if moved {
		i.stdio.Stderr.Line("Moved %s, which may hold credentials, to your data folder.", terminal.Safe(i.path+oldCopySuffix))
	}
	kept, err := file.replace(text)
	if err != nil {
		return err
	}
	if i.usesGuardKey {
		if err := i.announceGuardKey(); err != nil {
			return err
		}
	}
	if i.isPortable() && !isOnPath(portableProgram) {
		i.stdio.Note("the file names " + portableProgram + ", which is not on your PATH: put it there before you start the client")
	}
	i.stdio.Stderr.Line("The old file is kept as %s.", terminal.Safe(kept))
	i.stdio.Stderr.Line("Restart the client. To go back: kedge mcp install --config %s --undo", terminal.Safe(i.path))
	return nil
}

func (i *installer) announceGuardKey() error {
	if err := makeGuardKey(); err != nil {
		return err
	}
	key, err := i.user.ReadKeyFile(userfile.GuardKeyPath())
	if err == nil {
		i.stdio.Stderr.Line("Your guards sign as %s, with the key %s.", key.Public.DID(), terminal.Safe(userfile.GuardKeyPath()))
	}
	return err
}

func (i *installer) uninstall(file *configFile, entries []*mcpconfig.Server) error {
	if own := slices.IndexFunc(i.given, func(o mcpconfig.Option) bool { return i.cmd.InheritedFlags().Lookup(o.Name) == nil }); own >= 0 {
		return fmt.Errorf("--undo takes whole guards out: leave out --%s", i.given[own].Name)
	}
	earlier, results := file.earlier(), []installResult{}
	for _, entry := range entries {
		if entry.Unwrap(earlier.configs()...) {
			results = append(results, installResult{Server: entry.Name, Status: "restored"})
		}
	}
	if len(results) == 0 {
		i.stdio.Stderr.Line("No server has a guard.")
		return i.print(results)
	}
	text, err := earlier.exactly(i.config)
	if err == nil {
		_, err = file.replace(text)
	}
	if err != nil {
		return err
	}
	return i.print(results)
}

func (i *installer) print(results []installResult) error {
	if i.stdio.JSON {
		return i.stdio.PrintJSON(results)
	}
	out := i.stdio.Stdout
	for _, result := range results {
		status := out.Paint(terminal.Good, result.Status)
		if result.Reason != "" {
			status = fmt.Sprintf("%s, since %s", out.Paint(terminal.Bad, result.Status), terminal.Safe(result.Reason))
		} else if len(result.Flags) > 0 {
			status += " to " + terminal.Safe(strings.Join(result.Flags, " "))
		}
		out.Line("%s: %s", terminal.Safe(result.Server), status)
	}
	return nil
}
