package mcp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kedge-acdp/kedge/internal/cli/console"
	"github.com/kedge-acdp/kedge/internal/cli/exit"
	"github.com/kedge-acdp/kedge/internal/mcp/review"
	"github.com/kedge-acdp/kedge/internal/terminal"
	"github.com/kedge-acdp/kedge/toollock"
)

// A decision is one run of approve or deny.
type decision struct {
	server, lock string
	names        []string
	accept       bool
}

func approveCommand(stdio *console.Console) *cobra.Command {
	var d decision
	cmd := &cobra.Command{
		Use:   "approve NAME [TOOL]...",
		Short: "Approve what a guard has blocked, or undo a denial",
		Long: `Add the definitions that kedge mcp review shows to the lock, beside those that are pinned.
This serves a server whose tools depend on the client or the machine, or arrive late.
It starts no server.

Without a TOOL it takes all that waits. Name the others as instructions, prompt:NAME and
template:URI. Naming a denied tool undoes the denial.

Exits 1 and writes nothing if a finding stops it, or if more was blocked since the review.`,
		Example: `  kedge mcp approve time
  kedge mcp approve files write_file`,
		Args: cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			d.server, d.names = args[0], args[1:]
			return d.carryOut(cmd.Context(), stdio, d.approve)
		},
	}
	lockFlag(cmd, &d.lock)
	acceptFlag(cmd, &d.accept)
	return cmd
}

func denyCommand(stdio *console.Console) *cobra.Command {
	var d decision
	cmd := &cobra.Command{
		Use:   "deny NAME TOOL...",
		Short: "Block some of a server's tools for good",
		Long: `Mark tools as denied in the lock. The guard blocks them whatever they declare, check passes
over them, and a later pin keeps them denied. kedge mcp approve NAME TOOL undoes it.`,
		Example: `  kedge mcp deny files write_file move_file`,
		Args:    cobra.MinimumNArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			d.server, d.names = args[0], args[1:]
			return d.carryOut(cmd.Context(), stdio, d.deny)
		},
	}
	lockFlag(cmd, &d.lock)
	return cmd
}

// An editor returns a server's new entry, and a report whose items are those that it
// approves. A report beside an error is shown too.
type editor func(lock *toollock.File, queue *review.Queue) (*toollock.Entry, report, error)

func (d *decision) carryOut(ctx context.Context, stdio *console.Console, edit editor) error {
	folder := reviewFolder(d.server, d.lock)
	queue, err := folder.Queue()
	if err != nil {
		return exit.Undecided.Because(err)
	}
	var (
		next   *toollock.Entry
		result report
	)
	err = updateLock(stdio, d.lock, func(lock *toollock.File) (err error) {
		if lock.Servers[d.server] == nil {
			_, err = readPinnedEntry(stdio, d.lock, d.server) // it says what is missing
			return cmp.Or(err, errors.New("the lock changed meanwhile"))
		}
		if next, result, err = edit(lock, queue); err == nil {
			lock.Servers[d.server] = next
			noteApprovals(stdio, folder, next, review.IsAmong(result.items))
		}
		return err
	})
	if err == nil {
		isApproved := review.IsAmong(result.items)
		noteUnsettled(stdio, settle(ctx, folder, func(item toollock.Item) bool { return isApproved(item) || next.Denies(item.Subject) }))
	} else if result.status != "stopped" {
		return err
	}
	return cmp.Or(printReports(stdio, result), err)
}

func (d *decision) approve(lock *toollock.File, queue *review.Queue) (*toollock.Entry, report, error) {
	pinned := lock.Servers[d.server]
	chosen, err := d.choose(pinned, queue)
	if err != nil {
		return nil, report{}, err
	}
	result := queueReport(chosen, lock)
	if review.Stops(result.findings) && !d.accept {
		result.status, result.headline = "stopped", stoppedHeadline
		return nil, result, exit.WithFix(exit.No.Because(errors.New("not approved")), "pass --accept to approve it anyway, or name only the others")
	}
	result.status, result.headline = "approved", fmt.Sprintf("approved %s in %s", review.Count(review.Subjects(result.items)), terminal.Safe(d.lock))
	if len(result.items) == 0 {
		result.headline = "nothing that a guard has blocked waits for approval"
	}
	next, err := pinned.Undeny(d.names...).Approve(result.items...)
	if err == nil && len(result.items) == 0 && len(next.Denied()) < len(pinned.Denied()) {
		result.headline = "no longer denied; the server did not list it when it was pinned"
	}
	return next, result, err
}

// choose returns what the names ask to approve: from the queue, and of a denied tool
// what is pinned, which nobody had to read.
func (d *decision) choose(pinned *toollock.Entry, queue *review.Queue) (*review.Queue, error) {
	chosen, named := &review.Queue{Server: queue.Server}, map[toollock.Subject]bool{}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(d.names))) {
		subject, err := d.find(pinned, queue, subjectsNamed(name)...)
		if err != nil {
			return nil, err
		}
		if named[subject] = true; pinned.Denies(subject) {
			for _, item := range pinned.ItemsOf(subject) {
				chosen.Blocked = append(chosen.Blocked, review.Blocked{Item: item})
			}
		}
	}
	for _, blocked := range queue.Blocked {
		if pinned.Denies(blocked.Subject) || len(named) > 0 && !named[blocked.Subject] {
			continue
		}
		if queue.WasReviewed && !blocked.IsShown {
			return nil, exit.WithFix(exit.No.Because(fmt.Errorf("not approved: a guard has blocked more since your review (%s)", review.Place(blocked.Category, blocked.Name))),
				"run kedge mcp review again")
		}
		chosen.Blocked = append(chosen.Blocked, blocked)
	}
	return chosen, nil
}

// subjectsNamed returns what an argument may mean, the likeliest first.
func subjectsNamed(argument string) []toollock.Subject {
	subjects := []toollock.Subject{{Category: toollock.Tools, Name: argument}}
	for prefix, category := range map[string]toollock.Category{"instructions": toollock.Instructions, "prompt:": toollock.Prompts, "template:": toollock.Templates} {
		if name, ok := strings.CutPrefix(argument, prefix); ok {
			subjects = append(subjects, toollock.Subject{Category: category, Name: name})
		}
	}
	return subjects
}

// find returns the first of the subjects that the lock or a guard knows.
func (d *decision) find(pinned *toollock.Entry, queue *review.Queue, subjects ...toollock.Subject) (toollock.Subject, error) {
	for _, subject := range subjects {
		if pinned.Denies(subject) || len(pinned.ItemsOf(subject)) > 0 || slices.Contains(review.Subjects(queue.Items()), subject) {
			return subject, nil
		}
	}
	return toollock.Subject{}, exit.WithFix(fmt.Errorf("%s has no tool %q, in the lock or among what guards have blocked", d.server, subjects[0].Name),
		"the names are in %s, and kedge mcp review shows the others", d.lock)
}

func (d *decision) deny(lock *toollock.File, queue *review.Queue) (*toollock.Entry, report, error) {
	pinned := lock.Servers[d.server]
	for _, name := range d.names {
		if _, err := d.find(pinned, queue, toollock.Subject{Category: toollock.Tools, Name: name}); err != nil {
			return nil, report{}, err
		}
	}
	next := pinned.Deny(d.names...)
	headline := fmt.Sprintf("denied in %s: %s", d.lock, strings.Join(next.Denied(), ", "))
	return next, report{server: queue.Server, status: "denied", headline: terminal.Safe(headline)}, nil
}

// noteApprovals fails only to a note: the lock counts without it, as in CI, where
// there may be no data folder and is no running guard.
func noteApprovals(stdio *console.Console, folder review.Folder, entry *toollock.Entry, isNew func(toollock.Item) bool) {
	if err := folder.NoteApprovals(entry, isNew); err != nil {
		stdio.Note(fmt.Sprintf("a guard that is running will take new approvals only at its next start: %v", err))
	}
}

func noteUnsettled(stdio *console.Console, err error) {
	if err != nil {
		stdio.Note(fmt.Sprintf("kedge mcp review may still show what is now settled: %v", err))
	}
}
