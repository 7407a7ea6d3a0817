package mcp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/kedge-acdp/kedge/internal/cli/connection"
	"github.com/kedge-acdp/kedge/internal/cli/console"
	"github.com/kedge-acdp/kedge/internal/cli/exit"
	"github.com/kedge-acdp/kedge/internal/cli/identity"
	"github.com/kedge-acdp/kedge/internal/mcp"
	"github.com/kedge-acdp/kedge/internal/mcp/guard"
	"github.com/kedge-acdp/kedge/internal/mcp/review"
	"github.com/kedge-acdp/kedge/internal/mcp/transport"
	"github.com/kedge-acdp/kedge/internal/terminal"
	"github.com/kedge-acdp/kedge/toollock"
)

// How often a guard reads its approvals again, unless --refresh says otherwise.
const (
	lockRefresh        = time.Second
	attestationRefresh = 10 * time.Second
)

// guardFlags are what guard takes beside its server, and install passes on.
type guardFlags struct {
	lock            string
	attested        attestationFlags
	refresh, maxAge time.Duration
	recordingFlags
}

func (f *guardFlags) register(cmd *cobra.Command) {
	lockFlag(cmd, &f.lock)
	f.attested.register(cmd)
	f.recordingFlags.register(cmd)
	flags := cmd.Flags()
	flags.DurationVar(&f.refresh, "refresh", 0, "how often to read the approvals again (default 1s for a lock, 10s for an attestation)")
	flags.DurationVar(&f.maxAge, "max-age", 15*time.Minute, "block all tools when the registry has not confirmed the attestation for this long")
}

func (f *guardFlags) check(cmd *cobra.Command) error {
	if f.refresh < 0 {
		return errors.New("--refresh must be more than zero")
	}
	if f.attested.reference != "" && f.maxAge <= f.refresh || f.maxAge <= 0 {
		return errors.New("--max-age must be longer than --refresh")
	}
	return cmp.Or(f.recordingFlags.check(cmd), f.attested.check(cmd))
}

func guardCommand(stdio *console.Console, user *identity.User, conn *connection.Options) *cobra.Command {
	var (
		flags    guardFlags
		server   targetFlags
		portable portableFlags
	)
	cmd := &cobra.Command{
		Use:   "guard NAME (-- COMMAND... | --url URL)",
		Short: "Stand in for a server, and stop every tool that is not approved",
		Long: `Serve MCP on standard input and output in a server's place. Tools that are not in the
lock, differ from it or are denied, are removed from lists and cannot be called; changed
instructions, prompts and resource templates are withheld. kedge mcp review shows what was
blocked. All else passes as it is. kedge mcp install puts this into a client's configuration.

With --record, each call goes into the journal that kedge mcp log shows, and gets a signed
record, to which its result links (RFC-ACDP-0019). A pin covers what a server declares,
not what it does.`,
		Example: `  kedge mcp guard files --lock /home/me/project/mcp.lock.json -- npx @modelcontextprotocol/server-filesystem .
  kedge mcp guard search --attestation CTX_ID --signer DID --record --url https://mcp.example.com/mcp`,
		DisableFlagsInUseLine: true,
		RunE: func(cmd *cobra.Command, args []string) error {
			names, command := splitAtDash(cmd, args)
			name, err := oneServerName(cmd, names)
			if err != nil {
				return err
			}
			if err := portable.apply(cmd.Flags(), name); err != nil {
				return err
			}
			source, err := server.source(cmd, command)
			if err != nil {
				return err
			}
			if err := flags.check(cmd); err != nil {
				return err
			}
			config, err := guardConfig(cmd.Context(), stdio, user, conn, &flags, name, source)
			if err != nil {
				return err
			}
			// An installed guard may have it, and must still start.
			if cmd.Flags().Changed("max-age") && flags.attested.reference == "" {
				config.Log("--max-age is for an attestation, and does nothing with a lock")
			}
			if err := checkToolNames(stdio, &flags, config); err != nil {
				return err
			}
			return runGuard(cmd.Context(), stdio, config)
		},
	}
	flags.register(cmd)
	server.register(cmd)
	portable.register(cmd)
	return cmd
}

// checkToolNames refuses a mistyped tool in a flag. A tool of another server in
// the lock is none, since install gives each server of a configuration the same flags.
func checkToolNames(stdio *console.Console, flags *guardFlags, config guard.Config) error {
	return flags.checkTools(func(tool string) bool {
		if config.Approvals.Names(tool) {
			return true
		}
		if flags.attested.reference != "" {
			return false
		}
		lock, err := readLock(stdio, flags.lock)
		if err != nil || !pinsTool(lock, tool) {
			return false
		}
		config.Log(fmt.Sprintf("a flag names the tool %q, which belongs to another server", tool))
		return true
	})
}

func pinsTool(lock *toollock.File, tool string) bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(lock.Servers)), func(entry *toollock.Entry) bool { return entry.HasTool(tool) })
}

// guardConfig finds now whatever would keep the guard from working, since a
// desktop client shows a failure only at the start.
func guardConfig(ctx context.Context, stdio *console.Console, user *identity.User, conn *connection.Options, flags *guardFlags, name string, source toolSource) (config guard.Config, err error) {
	source.target.Name = name
	target, err := onThisMachine(conn, source.target)
	if err != nil {
		return config, err
	}
	config = guard.Config{
		Connect: func(ctx context.Context) (mcp.Conn, error) { return transport.Connect(ctx, target, stdio.Stderr) },
		Timeout: source.timeout,
		Log: func(message string) {
			stdio.Stderr.Line("kedge guard %s: %s", terminal.Safe(name), terminal.Safe(message))
		},
		Now: time.Now,
	}
	if flags.record {
		if config.Recorder, err = newRecorder(user, conn, flags, target); err != nil {
			return config, err
		}
	}
	if flags.attested.reference != "" {
		config.HowToApprove = "To approve it, the attestation's signer reviews it with kedge mcp pin, and then runs kedge mcp attest."
		attested := review.Server{Name: name, Attestation: flags.attested.reference}
		config.KeepBlocked = keepBlockedIn(review.NewFolder(reviewRoot(), attested), target)
		config.Approvals, err = attestedApprovals(ctx, user, conn, flags, config.Log)
		return config, err
	}
	lock, err := filepath.Abs(flags.lock)
	if err != nil {
		return config, err
	}
	config.HowToApprove = fmt.Sprintf("To approve it, the user reads kedge mcp review %[1]s, and then runs kedge mcp approve %[1]s --lock %[2]s, "+
		"or after an upgrade kedge mcp pin.", name, lock)
	ratchet := &review.Ratchet{Folder: reviewFolder(name, lock), Read: followLock(stdio, lock, name), Log: config.Log}
	config.KeepBlocked = keepBlockedIn(ratchet.Folder, target)
	config.Approvals = &guard.Approvals{Fetch: ratchet.Fetch, Interval: cmp.Or(flags.refresh, lockRefresh), Now: time.Now}
	return config, config.Approvals.Refresh(ctx)
}

func runGuard(ctx context.Context, stdio *console.Console, config guard.Config) error {
	// Without this, a client that goes away would end the guard before it ends the server.
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGHUP)
	defer stop()
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

	if terminal.Is(stdio.Stdin) {
		stdio.Note("the guard speaks MCP on standard input and output; it is meant to be started by a client")
	}
	stopRecording, err := startRecording(ctx, config)
	if err != nil {
		return err
	}
	mcp.WidenPipe(os.Stdout)
	if err := errors.Join(guard.Run(ctx, config, stdio.Stdin, stdio.Stdout), stopRecording()); err != nil {
		return exit.Undecided.Because(err)
	}
	return nil
}
