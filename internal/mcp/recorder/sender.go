package recorder

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/client"
	"github.com/kedge-acdp/kedge/did"
	"github.com/kedge-acdp/kedge/internal/format/provenance"
	"github.com/kedge-acdp/kedge/internal/format/trail"
	"github.com/kedge-acdp/kedge/internal/mcp/journal"
	"github.com/kedge-acdp/kedge/internal/parallel"
	"github.com/kedge-acdp/kedge/trust"
)

const (
	batchSize   = 16
	sendTimeout = 10 * time.Second
	// refusalPause is how long a record rests that the registry has refused.
	refusalPause = 10 * time.Minute
	// idempotencyTime is well within the day for which a registry must keep a key.
	idempotencyTime = 12 * time.Hour
)

// ErrNeedsKey is why a Sender without a Signer leaves a call in the journal.
var ErrNeedsKey = errors.New("only the guard's key can sign a call, or ask whether the registry has an old one")

// A Sender takes records from the journal to a registry, each exactly once.
//
// Any record may have arrived although nobody heard so, and a registry forgets
// idempotency keys. So the Sender first asks for the record with the call's own tag.
// Only where that cannot be answered, and the call is recent, does it rely on the key.
type Sender struct {
	Client *client.Client // logged in as Signer
	Signer *did.Signer    // the session's, or nil
	// Insist tries the records that were refused of late, too.
	Insist bool
	// Progress is told of each batch of which the registry has taken any.
	Progress func(sent int, took time.Duration)
}

// Send sends what is due in a session that the caller holds. Its error means that it
// is worth trying again soon. A refusal is only noted in the journal.
func (s Sender) Send(ctx context.Context, session *journal.Session) error {
	if err := s.sign(session); err != nil {
		return err
	}
	for {
		if sent, err := s.sendEach(ctx, session); err == nil || sent == 0 {
			return err
		}
	}
}

// sign gives a record to each call that has ended without one.
func (s Sender) sign(session *journal.Session) error {
	for after := (journal.Entry{}); s.Signer != nil; {
		entries, err := session.Unsigned(time.Now(), after, batchSize)
		if len(entries) == 0 {
			return err
		}
		for _, after = range entries {
			if err := s.signCall(session, after); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s Sender) signCall(session *journal.Session, entry journal.Entry) error {
	draft := entry.Draft(session.EndpointHash)
	draft.Visibility, draft.Audience = session.Visibility, session.Audience
	request, err := draft.Sign(s.Signer)
	if err != nil {
		postpone(&entry, acdp.WithOutcome(acdp.Failed, err))
		return session.Postpone(entry)
	}
	entry.ContentHash, entry.Request = request.ContentHash(), request.JSON()
	_, err = session.Settle(entry)
	return err
}

// sendEach tries each record once, until a whole batch has failed.
func (s Sender) sendEach(ctx context.Context, session *journal.Session) (total int, failure error) {
	for after := (journal.Entry{}); ; {
		dueBy := time.Now()
		if s.Insist {
			dueBy = dueBy.Add(refusalPause)
		}
		batch, err := session.Unsent(dueBy, after, batchSize)
		if len(batch) == 0 {
			return total, cmp.Or(err, failure)
		}
		start := time.Now()
		sent, err := s.sendBatch(ctx, session, batch)
		if err := session.Flush(); err != nil {
			return 0, err
		}
		if sent > 0 {
			s.Progress(sent, time.Since(start))
		} else if err != nil {
			return total, err
		}
		total, failure, after = total+sent, cmp.Or(failure, err), batch[len(batch)-1]
	}
}

func (s Sender) sendBatch(ctx context.Context, session *journal.Session, batch []journal.Entry) (sent int, failure error) {
	attempt := func(entry journal.Entry) error {
		err := s.deliver(ctx, &entry)
		if err == nil {
			session.Published(entry)
			return nil
		}
		postpone(&entry, err)
		return cmp.Or(session.Postpone(entry), err)
	}
	for err := range parallel.Map(slices.Values(batch), batchSize, attempt) {
		if err == nil {
			sent++
		} else if !isRefusal(err) {
			failure = err
		}
	}
	return sent, failure
}

// deliver sets the entry's Record.
func (s Sender) deliver(ctx context.Context, entry *journal.Entry) error {
	ctx, cancel := context.WithTimeout(ctx, sendTimeout)
	defer cancel()
	request, err := acdp.ParseRequest(entry.Request)
	if err != nil {
		return acdp.WithOutcome(acdp.Failed, fmt.Errorf("the journal's record is damaged: %w", err))
	}
	capabilities, err := s.Client.Capabilities(ctx, s.Client.Authority())
	if err != nil {
		return err
	}
	isRepeatable := capabilities.Get("supports_idempotency_key").Bool() && time.Since(entry.StartedAt).Abs() < idempotencyTime
	switch record, err := s.find(ctx, *entry, request); {
	case record != nil:
		return takeOver(entry, record)
	case err != nil && !isRepeatable:
		return err
	}
	entry.Record, err = publish(ctx, s.Client, request)
	return err
}

// find returns the record that the registry has of a call, or nil.
func (s Sender) find(ctx context.Context, entry journal.Entry, request *acdp.Request) (*acdp.Record, error) {
	if s.Signer == nil && request.Visibility() != acdp.Public {
		return nil, ErrNeedsKey
	}
	for result, err := range search(ctx, s.Client, client.Query{Tags: []string{trail.CallTag(entry.ID)}, Limit: 1}, entry.Signer) {
		if err != nil {
			return nil, err
		}
		if err := result.Check(trust.StageRetrieval).Err; err != nil || result.Authentic() == nil {
			return nil, result.Err()
		}
		return result.Authentic(), nil
	}
	return nil, nil
}

// takeOver makes a record the entry's. It says something else only if a power cut has
// taken the call's outcome from the journal, after it was published.
func takeOver(entry *journal.Entry, record *acdp.Record) error {
	if record.ContentHash() != entry.ContentHash {
		call, err := trail.Read(record)
		if err != nil {
			return acdp.WithOutcome(acdp.Failed, err)
		}
		call.StartedAt = entry.StartedAt // its key in the journal
		entry.Call, entry.ContentHash = call, record.ContentHash()
	}
	entry.Record = record.ID()
	return nil
}

func publish(ctx context.Context, c *client.Client, request *acdp.Request) (acdp.ID, error) {
	published, err := c.PublishWithKey(ctx, request, idempotencyKey(request))
	if err != nil {
		return "", err
	}
	return published.ID, nil
}

func idempotencyKey(request *acdp.Request) string {
	return "acdp-mcp-" + strings.TrimPrefix(request.ContentHash(), "sha256:")
}

func postpone(entry *journal.Entry, cause error) {
	entry.DueAt, entry.Problem = time.Now(), provenance.Truncate(cause.Error(), maxDetail)
	if isRefusal(cause) && !errors.Is(cause, ErrNeedsKey) {
		entry.DueAt = entry.DueAt.Add(refusalPause)
	}
}

// isRefusal tells a failure that is about one record from an outage.
func isRefusal(err error) bool {
	if answer, ok := errors.AsType[*acdp.Error](err); ok && answer.HTTPStatus()/100 == 4 {
		return answer.Code != acdp.RateLimited
	}
	return trust.VerdictOf(err) == trust.No || errors.Is(err, ErrNeedsKey)
}

func retryAfter(err error) time.Duration {
	if answer, ok := errors.AsType[*acdp.Error](err); ok {
		return min(answer.RetryAfter, refusalPause)
	}
	return 0
}
