package mcp

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/kedge-acdp/kedge/internal/cli/console"
	"github.com/kedge-acdp/kedge/internal/cli/exit"
	"github.com/kedge-acdp/kedge/internal/mcp/mcpconfig"
	"github.com/kedge-acdp/kedge/internal/terminal"
	"github.com/kedge-acdp/kedge/toollock"
)

func statusCommand(stdio *console.Console) *cobra.Command {
	var paths []string
	survey := statusSurvey{stdio: stdio, locks: map[string]*toollock.File{}}
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show which of your clients' servers are pinned and guarded",
		Long: `Find the configurations of MCP clients for this folder and this user, and show each server
as pinned or not, and as guarded or not. Nothing is started and nothing is sent, so a pin may
be out of date: kedge mcp check tells.

Exits 0 whatever it shows, and 2 if a configuration or a lock cannot be read.`,
		Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error { return survey.run(paths) },
	}
	cmd.Flags().StringArrayVar(&paths, "config", nil, "show this configuration `FILE`, instead of finding them")
	cmd.Flags().StringVar(&survey.lock, "lock", "", "look for the pins of servers without a guard in this lock `FILE`")
	return cmd
}

type serverStatus struct {
	Config      string   `json:"config"`
	Client      string   `json:"client"`
	Server      string   `json:"server"`
	Pinned      bool     `json:"pinned"`
	Guarded     bool     `json:"guarded"`
	Disabled    bool     `json:"disabled,omitempty"`
	Lock        string   `json:"lock,omitempty"`
	Attestation string   `json:"attestation,omitempty"`
	Unversioned string   `json:"unversioned_package,omitempty"`
	Notes       []string `json:"notes,omitempty"`
}

type statusSurvey struct {
	stdio    *console.Console
	lock     string
	locks    map[string]*toollock.File
	problems []error
}

func (s *statusSurvey) run(given []string) error {
	current, err := os.Getwd()
	if err != nil {
		return err
	}
	paths := given
	if len(given) == 0 {
		paths = mcpconfig.Discover(current)
	}
	statuses := []serverStatus{}
	for _, path := range paths {
		config, entries, err := readEntries(s.stdio, shortPath(path), nil)
		if len(given) > 0 || !errors.Is(err, mcpconfig.ErrNoServers) {
			s.problems = append(s.problems, err)
		}
		for _, entry := range entries {
			statuses = append(statuses, s.statusOf(config, entry))
		}
	}
	return cmp.Or(s.print(statuses), errors.Join(s.problems...))
}

func (s *statusSurvey) statusOf(config *mcpconfig.Config, entry *mcpconfig.Server) serverStatus {
	guard := entry.Guard()
	status := serverStatus{
		Config: shortPath(config.Path), Client: entry.Client.Name, Server: entry.Name, Guarded: hasGuard(guard),
		Disabled: entry.Off() != "", Unversioned: entry.UnversionedPackage(), Notes: notesOn(config, entry),
	}
	if guard != nil && guard.Options.Get("attestation") != "" {
		status.Attestation, status.Pinned = guard.Options.Get("attestation"), true
		return status
	}
	lock, err := lockOf(config, entry)
	if err != nil {
		status.Notes = append(status.Notes, strings.TrimSuffix(err.Error()+": "+exit.FixOf(err), ": "))
		return status
	}
	if guard == nil {
		lock = cmp.Or(s.lock, lock)
	}
	status.Lock, status.Pinned = lock, s.pins(lock)[lockName(entry)] != nil
	return status
}

func (s *statusSurvey) pins(path string) map[string]*toollock.Entry {
	if s.locks[path] == nil {
		lock, err := readLockOrNew(s.stdio, path)
		s.locks[path], s.problems = cmp.Or(lock, &toollock.File{}), append(s.problems, err)
	}
	return s.locks[path].Servers
}

func notesOn(config *mcpconfig.Config, entry *mcpconfig.Server) []string {
	notes := append([]string{entry.Off()}, entry.Notes()...)
	if err := entry.Check(); err != nil && entry.Off() == "" {
		notes = append(notes, err.Error())
	}
	if name := entry.UnversionedPackage(); name != "" {
		notes = append(notes, fmt.Sprintf("the package %s has no version, so it can change at any start", name))
	}
	if guard := entry.Guard(); guard != nil && config.Project != "" && filepath.IsAbs(guard.Program[0]) {
		notes = append(notes, "its guard has this machine's paths: kedge mcp install makes it portable")
	}
	return slices.DeleteFunc(notes, func(note string) bool { return note == "" })
}

func (s *statusSurvey) print(statuses []serverStatus) error {
	if s.stdio.JSON {
		return s.stdio.PrintJSON(statuses)
	}
	if len(statuses) == 0 {
		s.stdio.Stderr.Line("Found no MCP servers for this folder and this user.")
	}
	out := s.stdio.Stdout
	yesOrNo := func(is bool, word string) string {
		if is {
			return out.Paint(terminal.Good, word)
		}
		return out.Paint(terminal.Bad, "not "+word)
	}
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	for n, status := range statuses {
		if n == 0 || statuses[n-1].Config != status.Config {
			fmt.Fprintf(table, "%s (%s)\n", out.Paint(terminal.Strong, terminal.Safe(status.Config)), status.Client)
		}
		pinned := yesOrNo(status.Pinned, "pinned")
		if status.Attestation != "" {
			pinned = yesOrNo(true, "attested")
		}
		row := []string{"  " + terminal.Safe(status.Server), pinned, yesOrNo(status.Guarded, "guarded"), terminal.Safe(strings.Join(status.Notes, "; "))}
		fmt.Fprintln(table, strings.TrimRight(strings.Join(row, "\t"), "\t"))
	}
	return table.Flush()
}
