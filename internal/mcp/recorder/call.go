package recorder

import (
	"crypto/rand"
	"time"

	"github.com/google/uuid"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/internal/format/provenance"
	"github.com/kedge-acdp/kedge/internal/format/toolresult"
	"github.com/kedge-acdp/kedge/internal/format/trail"
	"github.com/kedge-acdp/kedge/internal/mcp"
	"github.com/kedge-acdp/kedge/internal/mcp/journal"
)

// A Call is a tools/call request.
type Call struct {
	Request   mcp.Message
	Anchors   []acdp.Anchor // of the tool's definition
	Version   string        // of the server, as last reported
	StartedAt time.Time

	entry journal.Entry // as it was first written
}

// Tool returns the name of the tool that was called.
func (c Call) Tool() string { return c.Request.Params.Get("name").Text() }

// lateResultTime is how long a call that was given up may still get a result, which
// then takes the place of its outcome.
const lateResultTime = 30 * time.Second

const maxDetail = 500

// Begin writes a call to the journal. After an error it must not be forwarded.
func (r *Recorder) Begin(call Call) (Call, error) {
	call.entry = r.newEntry(call)
	defer r.written.raise()
	return call, r.session.Add(call.entry)
}

// Skip writes a call that is never forwarded.
func (r *Recorder) Skip(call Call, outcome trail.Outcome, detail string) {
	call.entry = r.newEntry(call)
	entry := call.ended(outcome, detail, call.StartedAt)
	entry.DueAt = time.Now()
	r.report(r.session.Add(entry))
	r.wake()
}

// End writes the outcome of a call without a record of its result. The detail must
// quote neither the call nor the server.
func (r *Recorder) End(call Call, outcome trail.Outcome, detail string, at time.Time) {
	r.endBy(time.Now(), call.ended(outcome, detail, at))
}

// GiveUp is End for a call whose result may yet come.
func (r *Recorder) GiveUp(call Call, outcome trail.Outcome, detail string, at time.Time) {
	r.endBy(time.Now().Add(lateResultTime), call.ended(outcome, detail, at))
}

func (r *Recorder) endBy(due time.Time, entry journal.Entry) {
	entry.DueAt = due
	_, err := r.session.Settle(entry)
	r.report(err)
	r.wake()
}

func (r *Recorder) wake() {
	r.written.raise()
	r.due.raise()
}

func (r *Recorder) newEntry(call Call) journal.Entry {
	entry := journal.Entry{Signer: r.Signer.DID(), Salt: make([]byte, provenance.SaltSize), Call: trail.Call{
		ID: uuid.Must(uuid.NewV7()).String(), StartedAt: call.StartedAt, Server: r.Server, Version: call.Version,
		Tool: provenance.Truncate(call.Tool(), toolresult.MaxName), Definition: call.definition(), Outcome: trail.Running,
	}}
	rand.Read(entry.Salt)
	hashes, err := toolresult.HashRequest(entry.Salt, call.Request.Value)
	if entry.RequestIDHash = hashes.RequestID; err == nil && hashes.Ambiguous == nil {
		entry.ArgumentsHash = hashes.Arguments
	}
	return entry
}

func (c Call) ended(outcome trail.Outcome, detail string, at time.Time) journal.Entry {
	entry := c.entry
	entry.Outcome, entry.Detail, entry.EndedAt = outcome, provenance.Truncate(detail, maxDetail), at
	entry.Version, entry.Definition = c.Version, c.definition()
	return entry
}

func (c Call) definition() string {
	if len(c.Anchors) == 0 {
		return ""
	}
	return c.Anchors[0].Hash
}
