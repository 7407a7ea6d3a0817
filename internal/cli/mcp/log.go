package mcp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/internal/cli/cmdline"
	"github.com/kedge-acdp/kedge/internal/cli/connection"
	"github.com/kedge-acdp/kedge/internal/cli/console"
	"github.com/kedge-acdp/kedge/internal/cli/exit"
	"github.com/kedge-acdp/kedge/internal/cli/identity"
	"github.com/kedge-acdp/kedge/internal/format/trail"
	"github.com/kedge-acdp/kedge/internal/mcp/recorder"
)

type logFlags struct {
	filter        trail.Filter
	limit         int
	signers       []string
	noSend, salts bool
	movedFrom     string
}

func logCommand(stdio *console.Console, user *identity.User, conn *connection.Options) *cobra.Command {
	var f logFlags
	cmd := &cobra.Command{
		Use:   "log",
		Short: "List the calls that guards have recorded",
		Long: `List the calls in this user's journal, newest first, after sending the records that wait
there. Exits 3 if some still wait.

With --signer, list the calls that this guard's key has published at --registry instead,
and verify each one. That needs no journal.`,
		Example: `  kedge mcp log --since 2026-03-01 --server files
  kedge mcp log --outcome blocked --json
  kedge mcp log --signer $GUARD --registry https://registry.example.com`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := f.check(cmd); err != nil {
				return err
			}
			listing := newCallListing(stdio, f)
			if len(f.signers) > 0 {
				return listPublished(cmd.Context(), conn, f, listing)
			}
			if cmdline.IsTyped(cmd.Flags(), "registry") && f.movedFrom == "" {
				stdio.Note("this is the journal, whose records go to their own guard's registry; to read --registry, add --signer DID")
			}
			return listJournal(cmd.Context(), courier{stdio, user, conn, f}, listing)
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.Var(cmdline.Time(&f.filter.Since), "since", "only calls that began at or after this time")
	flags.Var(cmdline.Time(&f.filter.Until), "until", "only calls that began before this time")
	flags.StringVar(&f.filter.Server, "server", "", "only calls to the server with this `NAME` in the configuration")
	flags.StringVar(&f.filter.Version, "server-version", "", "only calls to a server that reported this `VERSION`")
	flags.StringVar(&f.filter.Tool, "tool", "", "only calls to this `TOOL`")
	flags.StringVar(&f.filter.Definition, "definition", "", "only calls to the tool with this definition `HASH`")
	flags.StringVar((*string)(&f.filter.Outcome), "outcome", "", "only calls with this `OUTCOME`: "+outcomeNames())
	flags.IntVar(&f.limit, "limit", 0, "show at most `N` calls (default: all)")
	flags.StringArrayVar(&f.signers, "signer", nil, "read the registry, for the calls of the guard with this `DID` (repeatable)")
	flags.BoolVar(&f.noSend, "no-send", false, "only list, and leave waiting records where they are")
	flags.BoolVar(&f.salts, "salts", false, "with --json, show each call's salt, with which its arguments can be checked or guessed")
	flags.StringVar(&f.movedFrom, "moved-from", "", "send the records that wait for the registry at this `URL` to --registry")
	return cmd
}

func outcomeNames() string {
	return strings.ReplaceAll(strings.Trim(fmt.Sprint(trail.Outcomes), "[]"), " ", ", ")
}

func (f *logFlags) check(cmd *cobra.Command) error {
	filter := &f.filter
	if filter.Definition != "" {
		filter.Definition = "sha256:" + strings.TrimPrefix(strings.ToLower(filter.Definition), "sha256:")
	}
	f.movedFrom = strings.TrimRight(f.movedFrom, "/")
	isJSON, _ := cmd.Flags().GetBool("json")
	switch {
	case filter.Definition != "" && !acdp.IsHash(filter.Definition):
		return exit.WithFix(errors.New("--definition needs a whole hash"), "kedge mcp log --json and the lock show each tool's")
	case filter.Outcome != "" && !slices.Contains(trail.Outcomes, filter.Outcome):
		return fmt.Errorf("--outcome must be one of %s", outcomeNames())
	case !filter.Until.IsZero() && !filter.Since.Before(filter.Until):
		return exit.WithFix(errors.New("--until must be later than --since"), "a day stands for its start, so name the day after the last")
	case f.limit < 0:
		return errors.New("--limit must not be negative")
	case len(f.signers) > 0 && (f.noSend || f.salts || f.movedFrom != "" || filter.Outcome == trail.Running):
		return errors.New("--no-send, --salts, --moved-from and --outcome running are about the journal, which --signer does not read")
	case f.noSend && f.movedFrom != "":
		return errors.New("choose one of --no-send and --moved-from")
	case f.salts && !isJSON:
		return errors.New("--salts needs --json")
	}
	return cmdline.CheckDIDs("signer", f.signers...)
}

func listJournal(ctx context.Context, c courier, listing *callListing) error {
	if c.user.NamesKey() {
		if _, err := c.user.QuietSigner(); err != nil && !errors.Is(err, identity.ErrLocked) {
			return err
		}
	}
	j, err := openJournal(ctx)
	if j == nil {
		if err == nil {
			c.stdio.Note("no guard of this user has recorded a call: see --record of kedge mcp install, and --signer")
		}
		return err
	}
	defer j.Close()
	unsent := c.sendAll(ctx, j)
	for entry, err := range j.List(c.flags.filter) {
		if err != nil {
			return journalError(errors.Join(err, listing.flush()))
		}
		if !listing.addEntry(entry) {
			break
		}
	}
	return cmp.Or(listing.close("no call in the journal matches"), unsent)
}

func listPublished(ctx context.Context, conn *connection.Options, f logFlags, listing *callListing) error {
	c, err := conn.Client()
	if err != nil {
		return err
	}
	code := exit.Yes
	for call, err := range recorder.ReadTrail(ctx, c, f.filter, f.signers...) {
		if err != nil {
			return cmp.Or(listing.flush(), connection.ReadError(err))
		}
		if call.Flaw != nil {
			listing.stdio.Note(fmt.Sprintf("left out %s: %v", call.Record.ID, call.Flaw))
			code = code.Worse(exit.ForVerdict(call.Flaw))
		} else if !listing.addPublished(call) {
			break
		}
	}
	return cmp.Or(listing.close("no call that you may read matches; an auditor must be in the guard's --audience"), code.Err())
}
