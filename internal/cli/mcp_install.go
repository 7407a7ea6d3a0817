package cli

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

	"github.com/kedge-acdp/kedge/internal/mcp"
	"github.com/kedge-acdp/kedge/internal/mcp/mcpconfig"
	"github.com/kedge-acdp/kedge/internal/terminal"
)

const mcpBackupSuffix = ".before-kedge"

func (a *app) mcpInstallCommand() *cobra.Command {
	var (
		flags mcpGuardFlags
		path  string
		undo  bool
	)
	cmd := &cobra.Command{
		Use:   "install --config FILE [NAME]...",
		Short: "Put the guard in front of the servers in a client's configuration",
		Long: `Make a client start each pinned server, or those named, through kedge mcp guard. The rest
of the file stays as it is, and a copy is kept as FILE` + mcpBackupSuffix + `. The guard's own flags,
such as --record, are passed on to it.

Exits 1 if a server is left without a guard, such as one that is not pinned.`,
		Example: `  kedge mcp pin --config .mcp.json
  kedge mcp install --config .mcp.json
  kedge mcp install --config .mcp.json --undo`,
		RunE: func(cmd *cobra.Command, names []string) error {
			if path == "-" {
				return errors.New("--config needs a file, not standard input")
			}
			config, err := a.readMCPConfig(path)
			if err != nil {
				return err
			}
			entries, err := config.Choose(names)
			if err != nil {
				return inFile(path, err)
			}
			if undo {
				return a.uninstallMCPGuards(path, config, entries)
			}
			return a.installMCPGuards(cmd, &flags, path, config, entries)
		},
	}
	flags.register(cmd)
	cmd.Flags().StringVar(&path, "config", "", "the client's configuration `FILE`")
	cmd.Flags().BoolVar(&undo, "undo", false, "take the guards out again")
	_ = cmd.MarkFlagRequired("config")
	return cmd
}

type mcpInstalled struct {
	Server string `json:"server"`
	Status string `json:"status"` // guarded, already-guarded, unguarded or restored
	Reason string `json:"reason,omitempty"`
}

func (a *app) installMCPGuards(cmd *cobra.Command, flags *mcpGuardFlags, path string, config *mcpconfig.Config, entries []*mcpconfig.Server) error {
	isApproved, err := a.checkMCPInstall(cmd, flags, len(entries))
	if err != nil {
		return err
	}
	program, options, err := a.mcpGuardCommandLine(cmd, flags)
	if err != nil {
		return err
	}
	before, results, code := config.Bytes(), []mcpInstalled{}, exitYes
	isFirst := !slices.ContainsFunc(config.Servers, func(s *mcpconfig.Server) bool { return s.Guard() != nil })
	for _, entry := range entries {
		result := mcpInstalled{Server: entry.Name, Status: "guarded"}
		if entry.Guard() != nil {
			result.Status = "already-guarded"
		} else if !isApproved(entry.Name) {
			result.Status, result.Reason = "unguarded", "it is not pinned: run kedge mcp pin --config for this file first"
		} else if err := entry.Wrap(slices.Concat([]string{program, "mcp", "guard", entry.Name}, options)); err != nil {
			result.Status, result.Reason = "unguarded", err.Error()
		}
		if result.Status == "unguarded" && !entry.Disabled() {
			code = exitNo
		}
		results = append(results, result)
	}
	if !bytes.Equal(before, config.Bytes()) {
		if err := a.backUpMCPConfig(path, isFirst); err != nil {
			return err
		}
		if err := replaceUserFile(path, config.Bytes(), 0o600); err != nil {
			return err
		}
		a.talk.Line("Restart the client. To go back: kedge mcp install --config %s --undo", terminal.Safe(path))
	}
	return cmp.Or(a.printMCPInstalled(results), mcpExit(code))
}

// checkMCPInstall makes the checks that would fail the guard at its start, and
// returns which servers have approvals.
func (a *app) checkMCPInstall(cmd *cobra.Command, flags *mcpGuardFlags, servers int) (isApproved func(string) bool, err error) {
	if err := flags.check(cmd); err != nil {
		return nil, err
	}
	if servers != 1 && (flags.attested.reference != "" || len(flags.secretArgs) > 0) {
		return nil, withFix(errors.New("--attestation and --secret-arg are about one server"), "name that server after --config FILE")
	}
	if flags.record {
		withoutServer := *flags
		withoutServer.secretArgs = nil
		if _, err := a.mcpRecorder(&withoutServer, mcp.Target{}); err != nil {
			return nil, err
		}
	}
	if flags.attested.reference != "" {
		_, err := a.attestedApprovals(cmd.Context(), flags)
		return func(string) bool { return true }, err
	}
	lock, err := a.readMCPLock(flags.lock)
	return func(name string) bool { return lock.Servers[name] != nil }, err
}

// mcpGuardCommandLine spells out all that the guard needs, since a client starts
// it in any folder and without the user's variables.
func (a *app) mcpGuardCommandLine(cmd *cobra.Command, flags *mcpGuardFlags) (program string, options []string, err error) {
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
	if a.identity.signer != nil {
		options = append(options, "--key", absolute(a.keyPath()))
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

// backUpMCPConfig keeps the file as it was before its first guard. The copy is
// private, since such files hold credentials.
func (a *app) backUpMCPConfig(path string, isFirst bool) error {
	backup := path + mcpBackupSuffix
	if _, err := os.Stat(backup); !isFirst && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	original, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	return replaceUserFile(backup, original, 0o600)
}

func (a *app) uninstallMCPGuards(path string, config *mcpconfig.Config, entries []*mcpconfig.Server) error {
	backup, err := a.readMCPConfig(path + mcpBackupSuffix)
	if err != nil {
		backup = &mcpconfig.Config{} // it only serves to restore the layout exactly
	}
	results := []mcpInstalled{}
	for _, entry := range entries {
		if entry.Unwrap(backup.Server(entry.Name)) {
			results = append(results, mcpInstalled{Server: entry.Name, Status: "restored"})
		}
	}
	if len(results) == 0 {
		a.talk.Line("No server has a guard.")
	} else if err := replaceUserFile(path, config.Bytes(), 0o600); err != nil {
		return err
	}
	return a.printMCPInstalled(results)
}

func (a *app) printMCPInstalled(results []mcpInstalled) error {
	if a.json {
		return a.printJSON(results)
	}
	for _, result := range results {
		status := a.out.Paint(terminal.Good, result.Status)
		if result.Reason != "" {
			status = fmt.Sprintf("%s, since %s", a.out.Paint(terminal.Bad, result.Status), terminal.Safe(result.Reason))
		}
		a.out.Line("%s: %s", terminal.Safe(result.Server), status)
	}
	return nil
}
