package mcp

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/kedge-acdp/kedge/internal/cli/connection"
	"github.com/kedge-acdp/kedge/internal/cli/console"
	"github.com/kedge-acdp/kedge/internal/cli/exit"
	"github.com/kedge-acdp/kedge/internal/cli/identity"
	"github.com/kedge-acdp/kedge/internal/cli/userfile"
	"github.com/kedge-acdp/kedge/internal/mcp"
	"github.com/kedge-acdp/kedge/internal/mcp/mcpconfig"
	"github.com/kedge-acdp/kedge/internal/terminal"
)

const backupSuffix = ".before-kedge"

func installCommand(stdio *console.Console, user *identity.User, conn *connection.Options) *cobra.Command {
	var (
		flags guardFlags
		path  string
		undo  bool
	)
	cmd := &cobra.Command{
		Use:   "install --config FILE [NAME]...",
		Short: "Put the guard in front of the servers in a client's configuration",
		Long: `Make a client start each pinned server, or those named, through kedge mcp guard. The rest
of the file stays as it is, and a copy is kept as FILE` + backupSuffix + `. The guard's own flags,
such as --record, are passed on to it.

Exits 1 if a server is left without a guard, such as one that is not pinned.`,
		Example: `  kedge mcp pin --config .mcp.json
  kedge mcp install --config .mcp.json
  kedge mcp install --config .mcp.json --undo`,
		RunE: func(cmd *cobra.Command, names []string) error {
			if path == "-" {
				return errors.New("--config needs a file, not standard input")
			}
			config, err := readClientConfig(stdio, path)
			if err != nil {
				return err
			}
			entries, err := config.Choose(names)
			if err != nil {
				return exit.InFile(path, err)
			}
			if undo {
				return uninstallGuards(stdio, path, config, entries)
			}
			return installGuards(stdio, user, conn, cmd, &flags, path, config, entries)
		},
	}
	flags.register(cmd)
	cmd.Flags().StringVar(&path, "config", "", "the client's configuration `FILE`")
	cmd.Flags().BoolVar(&undo, "undo", false, "take the guards out again")
	_ = cmd.MarkFlagRequired("config")
	return cmd
}

type installResult struct {
	Server string `json:"server"`
	Status string `json:"status"` // guarded, already-guarded, unguarded or restored
	Reason string `json:"reason,omitempty"`
}

func installGuards(stdio *console.Console, user *identity.User, conn *connection.Options, cmd *cobra.Command, flags *guardFlags, path string, config *mcpconfig.Config, entries []*mcpconfig.Server) error {
	isApproved, err := checkInstall(stdio, user, conn, cmd, flags, len(entries))
	if err != nil {
		return err
	}
	program, options, err := guardCommandLine(user, cmd, flags)
	if err != nil {
		return err
	}
	before, results, code := config.Bytes(), []installResult{}, exit.Yes
	isFirst := !slices.ContainsFunc(config.Servers, func(s *mcpconfig.Server) bool { return s.Guard() != nil })
	for _, entry := range entries {
		result := installResult{Server: entry.Name, Status: "guarded"}
		if entry.Guard() != nil {
			result.Status = "already-guarded"
		} else if !isApproved(entry.Name) {
			result.Status, result.Reason = "unguarded", "it is not pinned: run kedge mcp pin --config for this file first"
		} else if err := entry.Wrap(slices.Concat([]string{program, "mcp", "guard", entry.Name}, options)); err != nil {
			result.Status, result.Reason = "unguarded", err.Error()
		}
		if result.Status == "unguarded" && !entry.Disabled() {
			code = exit.No
		}
		results = append(results, result)
	}
	if !bytes.Equal(before, config.Bytes()) {
		if err := backUpConfig(path, isFirst); err != nil {
			return err
		}
		if err := userfile.Replace(path, config.Bytes(), 0o600); err != nil {
			return err
		}
		stdio.Stderr.Line("Restart the client. To go back: kedge mcp install --config %s --undo", terminal.Safe(path))
	}
	return cmp.Or(printInstallResults(stdio, results), code.Err())
}

// checkInstall makes the checks that would fail the guard at its start, and
// returns which servers have approvals.
func checkInstall(stdio *console.Console, user *identity.User, conn *connection.Options, cmd *cobra.Command, flags *guardFlags, servers int) (isApproved func(string) bool, err error) {
	if err := flags.check(cmd); err != nil {
		return nil, err
	}
	if servers != 1 && (flags.attested.reference != "" || len(flags.secretArgs) > 0) {
		return nil, exit.WithFix(errors.New("--attestation and --secret-arg are about one server"), "name that server after --config FILE")
	}
	if flags.record {
		withoutServer := *flags
		withoutServer.secretArgs = nil
		if _, err := newRecorder(user, conn, &withoutServer, mcp.Target{}); err != nil {
			return nil, err
		}
	}
	if flags.attested.reference != "" {
		approvals, err := attestedApprovals(cmd.Context(), user, conn, flags)
		if err == nil {
			err = flags.checkTools(approvals.Names)
		}
		return func(string) bool { return true }, err
	}
	lock, err := readLock(stdio, flags.lock)
	if err == nil {
		err = flags.checkTools(func(tool string) bool { return pinsTool(lock, tool) })
	}
	return func(name string) bool { return lock.Servers[name] != nil }, err
}

// guardCommandLine spells out all that the guard needs, since a client starts
// it in any folder and without the user's variables.
func guardCommandLine(user *identity.User, cmd *cobra.Command, flags *guardFlags) (program string, options []string, err error) {
	// The name on the PATH outlives an upgrade; the file that it links to may not.
	if program, err = exec.LookPath(os.Args[0]); err != nil {
		program, err = os.Executable()
	}
	absolute := func(path string) string {
		path, failure := filepath.Abs(path)
		err = cmp.Or(err, failure)
		return path
	}
	usesRegistry := flags.record || flags.attested.reference != ""
	if flags.attested.reference == "" {
		options = append(options, "--lock", absolute(flags.lock))
	}
	if user.IsUnlocked() {
		options = append(options, "--key", absolute(user.KeyPath()))
	}
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		isGlobal := cmd.InheritedFlags().Lookup(flag.Name) != nil
		if !flag.Changed || (isGlobal && !usesRegistry) || slices.Contains([]string{"config", "undo", "json", "lock", "key"}, flag.Name) {
			return
		}
		values := []string{flag.Value.String()}
		if list, ok := flag.Value.(pflag.SliceValue); ok {
			values = list.GetSlice()
		} else if flag.Name == "ca" || flag.Name == "passphrase-file" {
			values[0] = absolute(values[0])
		}
		for _, value := range values {
			options = append(options, "--"+flag.Name+"="+value)
		}
	})
	return absolute(program), options, err
}

// backUpConfig keeps the file as it was before its first guard. The copy is
// private, since such files hold credentials.
func backUpConfig(path string, isFirst bool) error {
	backup := path + backupSuffix
	if _, err := os.Stat(backup); !isFirst && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	original, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	return userfile.Replace(backup, original, 0o600)
}

func uninstallGuards(stdio *console.Console, path string, config *mcpconfig.Config, entries []*mcpconfig.Server) error {
	backup, err := readClientConfig(stdio, path+backupSuffix)
	if err != nil {
		backup = &mcpconfig.Config{} // it only serves to restore the layout exactly
	}
	results := []installResult{}
	for _, entry := range entries {
		if entry.Unwrap(backup.Server(entry.Name)) {
			results = append(results, installResult{Server: entry.Name, Status: "restored"})
		}
	}
	if len(results) == 0 {
		stdio.Stderr.Line("No server has a guard.")
	} else if err := userfile.Replace(path, config.Bytes(), 0o600); err != nil {
		return err
	}
	return printInstallResults(stdio, results)
}

func printInstallResults(stdio *console.Console, results []installResult) error {
	if stdio.JSON {
		return stdio.PrintJSON(results)
	}
	for _, result := range results {
		status := stdio.Stdout.Paint(terminal.Good, result.Status)
		if result.Reason != "" {
			status = fmt.Sprintf("%s, since %s", stdio.Stdout.Paint(terminal.Bad, result.Status), terminal.Safe(result.Reason))
		}
		stdio.Stdout.Line("%s: %s", terminal.Safe(result.Server), status)
	}
	return nil
}
