package mcp

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/internal/cli/console"
	"github.com/kedge-acdp/kedge/internal/cli/exit"
	"github.com/kedge-acdp/kedge/internal/cli/userfile"
	"github.com/kedge-acdp/kedge/internal/mcp"
	"github.com/kedge-acdp/kedge/internal/mcp/review"
	"github.com/kedge-acdp/kedge/internal/terminal"
	"github.com/kedge-acdp/kedge/toollock"
)

func reviewRoot() string { return filepath.Join(userfile.DataFolder(), "reviews") }

// realPath gives a lock the one name under which guards and commands meet.
func realPath(lock string) string {
	absolute, _ := filepath.Abs(lock) // it fails only where the lock cannot be read either
	return userfile.FollowLinks(absolute)
}

func reviewFolder(name, lock string) review.Folder {
	return review.NewFolder(reviewRoot(), review.Server{Name: name, Lock: realPath(lock)})
}

func reviewCommand(stdio *console.Console) *cobra.Command {
	var (
		lock   string
		forget bool
	)
	cmd := &cobra.Command{
		Use:   "review [NAME]",
		Short: "Show what guards have blocked",
		Long: `Show the definitions that guards on this machine have kept from their clients: how each
differs from what was approved, and what the fixed rules find in it. It starts no server.

Then run kedge mcp approve or kedge mcp deny. A report without findings proves nothing.`,
		Example: `  kedge mcp review
  kedge mcp review time --forget`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, names []string) error {
			queues, unread := review.Queues(reviewRoot())
			queues = slices.DeleteFunc(queues, func(queue *review.Queue) bool {
				return len(names) > 0 && queue.Name != names[0] || lock != "" && queue.Lock != realPath(lock)
			})
			act := showQueues
			if forget {
				act = forgetQueues
			}
			if err := act(cmd.Context(), stdio, queues); err != nil {
				return err
			}
			if unread != nil {
				return exit.Undecided.Because(unread)
			}
			if len(queues) == 0 {
				stdio.Stderr.Line("Nothing waits for a review in %s.", terminal.Safe(reviewRoot()))
			}
			return nil
		},
	}
	cmd.Flags().StringVar(&lock, "lock", "", "show only what the guards of this lock `FILE` have blocked")
	cmd.Flags().BoolVar(&forget, "forget", false, "drop it instead of showing it; it stays blocked")
	return cmd
}

func showQueues(ctx context.Context, stdio *console.Console, queues []*review.Queue) error {
	var reports []report
	for _, queue := range queues {
		r := queueReport(queue, lockOrNothing(stdio, queue.Lock))
		r.status, r.headline = "blocked", fmt.Sprintf("blocked %s, under %s", review.Count(review.Subjects(queue.Items())), terminal.Safe(queue.Lock+queue.Attestation))
		reports = append(reports, r)
	}
	if err := printReports(stdio, reports...); err != nil {
		return err
	}
	for _, queue := range queues {
		if queue.Lock == "" {
			stdio.Stderr.Line("To approve this for %s, the attestation's signer pins or approves it, and runs kedge mcp attest.", terminal.Safe(queue.Name))
			continue
		}
		if err := review.NewFolder(reviewRoot(), queue.Server).Update(ctx, func(now *review.Queue) { now.MarkShown(queue.Items()) }); err != nil {
			return err
		}
		stdio.Stderr.Line("To approve this, run: kedge mcp approve %s --lock %s", terminal.Safe(queue.Name), terminal.Safe(queue.Lock))
	}
	return nil
}

// queueReport examines blocked definitions.
func queueReport(queue *review.Queue, lock *toollock.File) report {
	examination := review.Examination{Approved: queue.Approved(), Denies: new(toollock.Entry).Denies, Neighbours: neighbours(lock, queue.Name)}
	return report{server: queue.Server, changes: queue.Changes(), findings: examination.Findings(queue.Items()), items: queue.Items()}
}

func forgetQueues(ctx context.Context, stdio *console.Console, queues []*review.Queue) error {
	var reports []report
	for _, queue := range queues {
		if err := settle(ctx, review.NewFolder(reviewRoot(), queue.Server), anyItem); err != nil {
			return err
		}
		reports = append(reports, report{
			server: queue.Server, status: "forgotten", headline: "forgot " + review.Count(review.Subjects(queue.Items())), items: queue.Items(),
		})
	}
	return printReports(stdio, reports...)
}

func anyItem(toollock.Item) bool { return true }

// settle takes items out of a server's queue.
func settle(ctx context.Context, folder review.Folder, isSettled func(toollock.Item) bool) error {
	return folder.Update(ctx, func(queue *review.Queue) { queue.Remove(isSettled) })
}

// keepBlockedIn leaves out what repeats a credential, which approve would put into the lock.
func keepBlockedIn(folder review.Folder, target mcp.Target) func(context.Context, *toollock.Entry, []toollock.Item) error {
	return func(ctx context.Context, entry *toollock.Entry, blocked []toollock.Item) (err error) {
		blocked = slices.DeleteFunc(blocked, func(item toollock.Item) bool {
			text, _ := item.Definition.Append(nil, canon.RFC8785) // it had this form to be digested
			if !repeatsSecret(text, target) {
				return false
			}
			err = errors.New("a definition repeats a credential that the server was given")
			return true
		})
		return errors.Join(err, folder.Keep(ctx, entry, blocked))
	}
}

func repeatsSecret(canonicalJSON []byte, target mcp.Target) bool {
	return slices.ContainsFunc(target.Secrets(), func(secret string) bool {
		quoted := canon.AppendString(nil, secret)
		return bytes.Contains(canonicalJSON, quoted[1:len(quoted)-1])
	})
}
