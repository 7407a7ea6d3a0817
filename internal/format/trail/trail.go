// Package trail is the format in which a guard publishes each call, whatever became
// of it. A call with a result gets the record of RFC-ACDP-0019, and any other one of
// Type. Both have the same labels, by which they are found.
package trail

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/anchor"
	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/internal/format/toolresult"
)

const (
	// Type is the type of the record of a call that can have none of RFC-ACDP-0019.
	Type = "kedge:mcp-call"
	// Format is its metadata.format. A change would get a new number.
	Format = "kedge-mcp-call/1"

	callTagPrefix = "mcp-call-"
)

// An Outcome is what became of a call.
type Outcome string

// The outcomes.
const (
	OK          Outcome = "ok"
	ToolError   Outcome = "tool-error"  // a result with isError
	RPCError    Outcome = "rpc-error"   // the server's error in place of a result
	Incomplete  Outcome = "incomplete"  // the server asked for more input
	Blocked     Outcome = "blocked"     // by the guard
	Cancelled   Outcome = "cancelled"   // the tool may have run
	Interrupted Outcome = "interrupted" // no answer came; the tool may have run
	Running     Outcome = "running"     // never published
)

// Outcomes lists them all.
var Outcomes = []Outcome{OK, ToolError, RPCError, Incomplete, Blocked, Cancelled, Interrupted, Running}

// OutcomeOf returns the outcome of a call with a result.
func OutcomeOf(isError bool) Outcome {
	if isError {
		return ToolError
	}
	return OK
}

// A Call is one line of the trail. What is not known is empty.
type Call struct {
	ID                 string // a UUID
	StartedAt, EndedAt time.Time
	Server             string // as configured
	Version            string // as the server reports it
	Tool, Definition   string
	Outcome            Outcome
	Detail             string

	ArgumentsHash, RequestIDHash string // as in RFC-ACDP-0019
}

// CallTag is the tag of one call's record, and of no other.
func CallTag(id string) string { return callTagPrefix + id }

// ServerTag lets a search find the records about a server, whose name may be any text.
func ServerTag(name string) string { return hashedTag("mcp-server-", name) }

func versionTag(version string) string { return hashedTag("mcp-version-", version) }

func hashedTag(prefix, text string) string {
	return fmt.Sprintf("%s%.8x", prefix, sha256.Sum256([]byte(text)))
}

// Label returns a draft of either type with the call's labels. The metadata of
// RFC-ACDP-0019 is closed, so they stand beside it.
func (c Call) Label(draft acdp.Draft) acdp.Draft {
	draft.Summary, draft.Tags = c.Server, []string{CallTag(c.ID), ServerTag(c.Server)}
	if c.Version != "" {
		draft.Tags = append(draft.Tags, versionTag(c.Version))
	}
	return draft
}

// Draft returns the call's record of Type. It anchors nothing, since a blocked
// definition must not look as if the guard had vouched for it.
func (c Call) Draft(endpointHash string) acdp.Draft {
	if c.Outcome == Blocked {
		c.Detail = "" // it may name files of the guard's machine
	}
	metadata := map[string]any{"format": Format, "outcome": c.Outcome, "tool": c.Tool, "started_at": acdp.FormatTime(c.StartedAt)}
	if !c.EndedAt.IsZero() {
		metadata["ended_at"] = acdp.FormatTime(c.EndedAt)
	}
	for name, value := range map[string]string{
		"endpoint_hash": endpointHash, "server_version": c.Version, "definition": c.Definition, "detail": c.Detail,
		"arguments_hash": c.ArgumentsHash, "request_id_hash": c.RequestIDHash,
	} {
		if value != "" {
			metadata[name] = value
		}
	}
	return c.Label(acdp.Draft{Type: Type, Title: fmt.Sprintf("MCP call, %s: %.200s/%s", c.Outcome, c.Server, c.Tool), Metadata: metadata})
}

// ErrNoCall marks a record that is of neither type.
var ErrNoCall = errors.New("not the record of a call")

// Read returns the call that a record is of. Another proxy's record has no labels, so
// its call has no ID and no Server.
func Read(record *acdp.Record) (call Call, err error) {
	metadata := record.Metadata()
	switch record.Type() {
	case toolresult.Type:
		call, err = readResult(record), toolresult.CheckMetadata(metadata)
	case Type:
		call, err = readCall(metadata)
	default:
		return Call{}, ErrNoCall
	}
	call.Tool, call.StartedAt = metadata.Get("tool").Text(), timeIn(metadata.Get("started_at"))
	call.ArgumentsHash, call.RequestIDHash = metadata.Get("arguments_hash").Text(), metadata.Get("request_id_hash").Text()
	for _, tag := range record.Tags() {
		if id, ok := strings.CutPrefix(tag, callTagPrefix); ok {
			call.ID, call.Server = id, record.Summary()
		}
	}
	return call, acdp.WithOutcome(acdp.Undecided, err)
}

func readResult(record *acdp.Record) Call {
	metadata := record.Metadata()
	call := Call{
		Outcome: OutcomeOf(metadata.Get("is_error").Bool()), EndedAt: timeIn(metadata.Get("completed_at")),
		Version: metadata.Get("server").Get("version").Text(),
	}
	for _, anchored := range record.Anchors() {
		if anchored.Scheme == (anchor.MCPTool{}).Name() {
			call.Definition = cmp.Or(call.Definition, anchored.Hash)
		}
	}
	return call
}

func readCall(metadata canon.Value) (Call, error) {
	call := Call{
		Outcome: Outcome(metadata.Get("outcome").Text()), EndedAt: timeIn(metadata.Get("ended_at")),
		Version: metadata.Get("server_version").Text(), Definition: metadata.Get("definition").Text(), Detail: metadata.Get("detail").Text(),
	}
	if metadata.Get("format").Text() != Format || !slices.Contains(Outcomes, call.Outcome) || timeIn(metadata.Get("started_at")).IsZero() {
		return Call{}, fmt.Errorf("not a %s in a format that this release knows", Type)
	}
	return call, nil
}

func timeIn(text canon.Value) time.Time {
	t, _ := time.Parse(time.RFC3339, text.Text())
	return t
}
