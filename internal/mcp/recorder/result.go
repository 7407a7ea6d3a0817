package recorder

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/internal/format/provenance"
	"github.com/kedge-acdp/kedge/internal/format/toolresult"
	"github.com/kedge-acdp/kedge/internal/format/trail"
	"github.com/kedge-acdp/kedge/internal/mcp/journal"
)

// How long a result waits for its record, unless Recorder.Timeout says otherwise. Past
// the first it only lacks a link, and past the second it is withheld.
const (
	failOpenWait   = 2 * time.Second
	failClosedWait = 10 * time.Second
)

var errTooLate = errors.New("the call was given up, and has been recorded as that")

// Record writes a call's result to the journal, and publishes its record if the
// registry is quick about it.
func (r *Recorder) Record(ctx context.Context, call Call, done Completion) Link {
	call.Version = VersionIn(done.ServerInfo)
	entry := call.ended(trail.OutcomeOf(done.Result.Get("isError").Bool()), "", done.At)
	request, err := r.sign(call, done, &entry)
	if err != nil {
		r.End(call, entry.Outcome, whyUnsigned(err), done.At)
		return r.Failure(call.Tool(), err)
	}
	wait := failOpenWait
	var outage error
	if lists(r.FailClosed, call.Tool()) {
		wait = failClosedWait
	} else if last := r.outage.Load(); last != nil {
		outage = *last
		markLate(&entry, done, outage)
	}
	// Where the journal fails, the registry is the one place left.
	switch settled, err := r.session.Settle(entry); {
	case err != nil:
		r.report(err)
	case !settled:
		return r.Failure(call.Tool(), errTooLate)
	case outage != nil:
		r.wake()
		return r.late(call, outage)
	}
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(r.Timeout, wait))
	defer cancel()
	if entry.Record, err = publish(ctx, r.Client, request); err != nil {
		r.leaveToSender(entry, done, err)
		return r.late(call, err)
	}
	r.session.Published(entry)
	r.written.raise()
	return Link{value: provenance.EncodeLink(entry.Record, entry.ContentHash, entry.Salt)}
}

// sign completes an entry with the record of its result.
func (r *Recorder) sign(call Call, done Completion, entry *journal.Entry) (request *acdp.Request, err error) {
	signWith := func(salt []byte) (*acdp.Request, error) {
		draft, err := r.draft(call, done, salt)
		if err != nil {
			return nil, err
		}
		return entry.Label(draft).Sign(r.Signer)
	}
	if lists(r.Embed, call.Tool()) {
		request, _ = signWith(nil) // a result that does not fit in a record is hashed like any other
	}
	if request != nil {
		entry.Salt = nil
	} else if request, err = signWith(entry.Salt); err != nil {
		return nil, err
	}
	entry.ArgumentsHash, entry.RequestIDHash = request.Metadata().Get("arguments_hash").Text(), request.Metadata().Get("request_id_hash").Text()
	entry.ContentHash, entry.Request = request.ContentHash(), request.JSON()
	return request, nil
}

// whyUnsigned has words of its own, since an error may quote a result.
func whyUnsigned(err error) string {
	switch {
	case errors.Is(err, provenance.ErrAmbiguousHash):
		return "no record of the result: the canonical form would round a number"
	case errors.Is(err, errLongName):
		return "no record of the result: the tool's name is too long"
	}
	return "no record of the result: it could not be signed"
}

func markLate(entry *journal.Entry, done Completion, cause error) {
	entry.ResultDigest = toolresult.Digest(done.Result)
	postpone(entry, cause)
}

func (r *Recorder) leaveToSender(entry journal.Entry, done Completion, cause error) {
	markLate(&entry, done, cause)
	// In this order, since the sender ends an outage when it finds nothing to send.
	r.report(r.session.Postpone(entry))
	if !isRefusal(cause) {
		r.outage.Store(&cause)
	}
	r.wake()
}

func (r *Recorder) late(call Call, cause error) Link {
	return r.Failure(call.Tool(), fmt.Errorf("its record waits in the journal: %w", cause))
}
