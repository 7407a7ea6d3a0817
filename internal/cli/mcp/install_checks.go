package mcp

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/kedge-acdp/kedge/internal/cli/cmdline"
	"github.com/kedge-acdp/kedge/internal/cli/exit"
	"github.com/kedge-acdp/kedge/internal/mcp"
	"github.com/kedge-acdp/kedge/internal/mcp/mcpconfig"
	"github.com/kedge-acdp/kedge/toollock"
)

// checkFlags makes the checks that would fail a guard at its start.
func (i *installer) checkFlags(entries []*mcpconfig.Server) error {
	i.flags.attested.reference = cmp.Or(i.attestations.references...)
	if err := i.flags.check(i.cmd); err != nil {
		return err
	}
	if len(entries) != 1 && len(i.flags.secretArgs) > 0 {
		return exit.WithFix(errors.New("--secret-arg is about one server"), "name that server after --config FILE")
	}
	if key := i.given.Get("key"); key != "" && i.config.Project != "" && mcpconfig.IsInside(i.config.Project, key) {
		return exit.WithFix(fmt.Errorf("the key %s is in the project, where a server can read it", shortPath(key)),
			"leave out --key: install then makes one in your home folder")
	}
	if i.flags.record {
		if err := i.checkRecorder(); err != nil {
			return err
		}
	}
	return i.matchAttestations(entries)
}

func (i *installer) checkRecorder() error {
	if i.given.Get("key") == "" {
		for _, name := range identityFlags {
			if i.given.Get(name) != "" && !cmdline.IsFromEnvironment(i.cmd.Flags().Lookup(name)) {
				return exit.WithFix(fmt.Errorf("--%s needs --key", name), "without --key, the guards get a key of their own")
			}
		}
		if err := useGuardKey(i.cmd.Flags()); err != nil {
			return err
		}
	}
	withoutServer := i.flags
	withoutServer.secretArgs = nil
	_, err := newRecorder(i.user, i.conn, &withoutServer, mcp.Target{})
	return err
}

// isApproved reports whether a guard with these options would find the entry's pin.
func (i *installer) isApproved(entry *mcpconfig.Server, options mcpconfig.Options) (_ bool, err error) {
	path := options.Get(mcpconfig.LockFlag)
	if path == "" {
		return true, nil
	}
	if i.locks[path] == nil {
		if i.locks[path], err = readLock(i.stdio, shortPath(path)); err != nil {
			return false, err
		}
	}
	return i.locks[path].Servers[lockName(entry)] != nil, nil
}

// checkToolNames refuses a flag that names a tool of no server.
func (i *installer) checkToolNames() error {
	entries := slices.Collect(maps.Values(i.attestations.entries))
	for _, lock := range i.locks {
		entries = slices.AppendSeq(entries, maps.Values(lock.Servers))
	}
	return i.flags.checkTools(func(tool string) bool {
		return slices.ContainsFunc(entries, func(entry *toollock.Entry) bool { return len(entry.Named(tool)) > 0 })
	})
}
