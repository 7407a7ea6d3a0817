package mcp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/kedge-acdp/kedge/client"
	"github.com/kedge-acdp/kedge/internal/cli/connection"
	"github.com/kedge-acdp/kedge/internal/cli/console"
	"github.com/kedge-acdp/kedge/internal/cli/exit"
	"github.com/kedge-acdp/kedge/internal/cli/identity"
	"github.com/kedge-acdp/kedge/internal/cli/userfile"
	"github.com/kedge-acdp/kedge/internal/mcp/journal"
	"github.com/kedge-acdp/kedge/internal/mcp/recorder"
)

// A courier sends what guards that have ended have left in the journal.
type courier struct {
	stdio *console.Console
	user  *identity.User
	conn  *connection.Options
	flags logFlags
}

// A route is one key's way to one registry.
type route struct{ registry, signer string }

// sendAll returns an error if any record is still overdue.
func (c courier) sendAll(ctx context.Context, j *journal.Journal) error {
	sessions, err := j.Sessions()
	if err != nil {
		return journalError(err)
	}
	routes := map[route][]*journal.Session{}
	for _, session := range sessions {
		r := route{session.Registry, session.Signer}
		routes[r] = append(routes[r], session)
	}
	var failures []error
	if c.flags.movedFrom != "" && !slices.ContainsFunc(sessions, func(s *journal.Session) bool { return s.Registry == c.flags.movedFrom }) {
		failures = append(failures, fmt.Errorf("--moved-from: no record waits for %s", c.flags.movedFrom))
	}
	for _, r := range slices.SortedFunc(maps.Keys(routes), func(a, b route) int { return cmp.Compare(a.registry+a.signer, b.registry+b.signer) }) {
		failures = append(failures, c.sendRoute(ctx, r, routes[r]))
	}
	return journalError(errors.Join(failures...))
}

func (c courier) sendRoute(ctx context.Context, r route, sessions []*journal.Session) error {
	isMoved := r.registry == c.flags.movedFrom
	if isMoved {
		r.registry = strings.TrimRight(c.conn.Registry(), "/")
	}
	sent, bar := 0, c.stdio.Stderr.Progress("Sending", -1)
	newSender := sync.OnceValues(func() (recorder.Sender, error) {
		return c.newSender(r, func(count int, _ time.Duration) {
			sent += count
			_ = bar.Set(sent)
		})
	})
	var (
		failure error // after one, the other sessions are only counted
		left    journal.Backlog
	)
	for _, session := range sessions {
		adopted, err := session.Adopt()
		if adopted && failure == nil && !c.flags.noSend {
			err = sendSession(ctx, session, newSender, r, isMoved)
		}
		backlog, countErr := session.Backlog()
		if adopted {
			err = cmp.Or(err, session.Close())
		} else if backlog.Calls > 0 {
			backlog.Problem = cmp.Or(backlog.Problem, "another process is sending them")
		}
		left.Calls, left.Problem = left.Calls+backlog.Calls, cmp.Or(left.Problem, backlog.Problem)
		failure = cmp.Or(failure, err, countErr)
	}
	if _ = bar.Close(); sent > 0 {
		c.stdio.Note(fmt.Sprintf("%s now has %s that had been waiting", r.registry, console.Counted(sent, "record")))
	}
	if c.flags.noSend || left.Calls == 0 {
		return failure
	}
	return describeBacklog(r, left, failure)
}

func sendSession(ctx context.Context, session *journal.Session, newSender func() (recorder.Sender, error), r route, isMoved bool) error {
	sender, err := newSender()
	switch {
	case err != nil:
	case isMoved:
		// Only to a registry that answers, so that a mistyped URL changes nothing.
		if _, err = sender.Client.Capabilities(ctx, sender.Client.Authority()); err == nil {
			err = session.Redirect(r.registry, sender.Client.Authority())
		}
	case sender.Client.Authority() != session.Authority:
		err = exit.WithFix(fmt.Errorf("the guard knew it as %s", session.Authority), "pass the guard's --resolve")
	}
	if err != nil {
		return err
	}
	return sender.Send(ctx, session)
}

// newSender has the route's key if that is the user's, or the one that install gives guards.
func (c courier) newSender(r route, progress func(int, time.Duration)) (sender recorder.Sender, err error) {
	sender = recorder.Sender{Insist: true, Progress: progress}
	user := c.user
	if !user.Is(r.signer) {
		user = user.WithKey(userfile.GuardKeyPath())
	}
	if !user.Is(r.signer) {
		user = c.user
	} else if sender.Signer, err = user.Signer(); err != nil && !errors.Is(err, identity.ErrLocked) {
		return sender, err
	}
	sender.Client, err = c.conn.At(r.registry, user).ListingClient()
	return sender, err
}

func describeBacklog(r route, total journal.Backlog, failure error) error {
	waiting := func(cause error) error {
		return fmt.Errorf("%s of %s not yet at %s: %w", console.Counted(total.Calls, "call"), r.signer, r.registry, cause)
	}
	switch unreachable, _ := errors.AsType[*client.UnreachableError](failure); {
	case unreachable != nil && unreachable.Authority == "localhost":
		return exit.WithFix(waiting(failure), "start it with kedge serve; if it has moved, pass --registry URL --moved-from %s", r.registry)
	case failure != nil:
		return waiting(connection.WithFix(failure))
	case total.Problem == "" || total.Problem == recorder.ErrNeedsKey.Error():
		return exit.WithFix(waiting(recorder.ErrNeedsKey), "pass that key with --key, or start its guard again")
	}
	return exit.WithFix(waiting(errors.New(total.Problem)), "the journal keeps them, and a guard that is running sends its own by itself")
}
