package toolresult

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/client"
	"github.com/kedge-acdp/kedge/internal/mcp"
)

// A Holding is what the holder of a result has, and whom they trust.
type Holding struct {
	Result  canon.Value
	Signers []string

	// Tool and Request, where the holder has them, say what was called.
	Tool    string
	Request mcp.Message
}

// A Step is one of the holder's checks in RFC-ACDP-0019 §4.3.
type Step string

// The steps. After StepRecord and StepSigner the record is known to be a trusted
// proxy's; the others compare it with the call that is held.
const (
	StepLink    Step = "link"
	StepRecord  Step = "record"
	StepSigner  Step = "signer"
	StepSalt    Step = "salt"
	StepResult  Step = "result"
	StepRequest Step = "request"
)

// A StepError says which check a result did not pass.
type StepError struct {
	Step Step
	// Undecided is set if the record was out of reach; otherwise the answer is no.
	Undecided bool
	Cause     error
}

func (e *StepError) Error() string { return fmt.Sprintf("%s: %v", e.Step, e.Cause) }
func (e *StepError) Unwrap() error { return e.Cause }

// FindResult returns the tool's result in a saved document: the result itself, a
// completed task, or the JSON-RPC response with either.
func FindResult(document canon.Value) (canon.Value, error) {
	for value := document; value.Kind() == canon.Object; value = value.Get("result") {
		if value.Get("content").Exists() || value.Get("structuredContent").Exists() || value.Get("_meta").Get(LinkKey).Exists() {
			if value.Get("result").Exists() {
				return canon.Value{}, errors.New(`both a tool's result and a wrapper with another "result"`)
			}
			return value, mcp.CheckResult(value)
		}
	}
	return canon.Value{}, errors.New("not the result of a tool call, nor a response that holds one")
}

// Verify makes the holder's checks, and returns the record of the result. Its
// error is a *StepError.
func Verify(ctx context.Context, c *client.Client, held Holding) (*acdp.Record, error) {
	link := held.Result.Get("_meta").Get(LinkKey)
	id, err := parseLink(link)
	if err != nil {
		return nil, &StepError{Step: StepLink, Cause: err}
	}
	record, err := c.Get(ctx, id)
	if err != nil {
		return nil, &StepError{StepRecord, acdp.OutcomeOf(err) == acdp.Undecided, err}
	}
	if record.ContentHash() != link.Get("content_hash").Text() {
		return nil, &StepError{Step: StepRecord, Cause: errors.New("its content hash is not the one in the link")}
	}
	if !slices.Contains(held.Signers, record.Agent()) {
		return nil, &StepError{Step: StepSigner, Cause: fmt.Errorf("it is signed by %s, who is not a listed signer", record.Agent())}
	}
	if record.Type() != Type {
		return nil, &StepError{Step: StepRecord, Cause: fmt.Errorf("its type is %s, not %s", record.Type(), Type)}
	}
	if err := recordShape.check(record.Metadata()); err != nil {
		return nil, &StepError{Step: StepRecord, Cause: fmt.Errorf("not an %s record: %w", recordVersion, err)}
	}
	salt, err := decodeSalt(link.Get("salt"), record.Metadata().Get("salted").Bool())
	if err != nil {
		return nil, &StepError{Step: StepSalt, Cause: err}
	}
	if step, err := held.compare(record.Metadata(), salt); err != nil {
		return nil, &StepError{step, errors.Is(err, errAmbiguousHash), err}
	}
	return record, nil
}

func parseLink(link canon.Value) (acdp.ID, error) {
	switch {
	case !link.Exists():
		return "", errors.New("the result has none: it was not recorded, or its _meta was dropped")
	case link.Get("failed").Bool():
		return "", errors.New("the proxy could not publish a record of this result")
	}
	if err := linkShape.check(link); err != nil {
		return "", err
	}
	id, err := acdp.ParseID(link.Get("ctx_id").Text())
	// Verification holds a record's origin_registry equal to this authority.
	if err == nil && id.Authority() != link.Get("registry").Text() {
		err = errors.New("its registry is not the authority of its ctx_id")
	}
	return id, err
}

func decodeSalt(text canon.Value, salted bool) ([]byte, error) {
	if text.Exists() != salted {
		return nil, errors.New("the link must have one exactly if the record is salted")
	}
	salt, _ := base64.RawURLEncoding.DecodeString(text.Text())
	if salted && (len(salt) != saltSize || base64.RawURLEncoding.EncodeToString(salt) != text.Text()) {
		return nil, fmt.Errorf("not the canonical base64url of %d bytes", saltSize)
	}
	return salt, nil
}

func (h Holding) compare(record canon.Value, salt []byte) (Step, error) {
	hashes, err := hashCall(salt, h.Request, h.Result)
	tool, requestID := record.Get("tool").Text(), record.Get("request_id_hash")
	switch {
	case err != nil:
		return StepResult, err
	case hashes.result != record.Get("result_hash").Text() || h.Result.Get("isError").Bool() != record.Get("is_error").Bool():
		return StepResult, errors.New("the record is authentic, but it is not of this result")
	case h.Tool != "" && h.Tool != tool, h.Request.Exists() && h.Request.Params.Get("name").Text() != tool:
		return StepResult, fmt.Errorf("the record is of a call to %q", tool)
	case h.Request.Exists() && hashes.arguments != record.Get("arguments_hash").Text():
		return StepRequest, errors.New("the record is of a call with other arguments")
	case h.Request.ID.Exists() && requestID.Exists() && hashes.requestID != requestID.Text():
		return StepRequest, errors.New("the record is of a request with another id")
	case hashes.ambiguous != nil:
		return StepResult, hashes.ambiguous
	}
	return "", nil
}

// A shape is a closed object: it has a rule for each member that it allows.
type shape []rule

type rule struct {
	name    string
	accepts func(canon.Value) bool
}

var (
	linkShape = shape{
		{"ctx_id", isText(2048)}, {"content_hash", isHash}, {"registry", isText(253)},
		{"salt", func(canon.Value) bool { return true }}, // it has a step of its own
	}
	serverShape = shape{
		{"name", isText(maxName)}, {"version", optional(isText(maxVersion))},
		{"transport", isOneOf("stdio", "streamable-http", "sse")}, {"endpoint_hash", isHash},
	}
	recordShape = shape{
		{"record_version", isOneOf(recordVersion)}, {"mcp_protocol_version", isText(maxRevision)},
		{"server", func(v canon.Value) bool { return serverShape.check(v) == nil }}, {"tool", isText(maxName)},
		{"arguments_hash", isHash}, {"result_hash", isHash}, {"request_id_hash", optional(isHash)},
		{"is_error", isBool}, {"salted", isBool}, {"embedded", isBool}, {"started_at", isTime}, {"completed_at", isTime},
	}
)

func (s shape) check(object canon.Value) error {
	for _, rule := range s {
		if !rule.accepts(object.Get(rule.name)) {
			return fmt.Errorf("%q is missing or not valid", rule.name)
		}
	}
	for name := range object.Members() {
		if !slices.ContainsFunc(s, func(r rule) bool { return r.name == name }) {
			return fmt.Errorf("unknown member %q", name)
		}
	}
	return nil
}

func isHash(v canon.Value) bool { return acdp.IsHash(v.Text()) }
func isBool(v canon.Value) bool { return v.Kind() == canon.Bool }

func isTime(v canon.Value) bool {
	t, err := time.Parse(time.RFC3339, v.Text())
	return err == nil && acdp.FormatTime(t) == v.Text()
}

func isText(most int) func(canon.Value) bool {
	return func(v canon.Value) bool { return v.Text() != "" && utf8.RuneCountInString(v.Text()) <= most }
}

func isOneOf(words ...string) func(canon.Value) bool {
	return func(v canon.Value) bool { return slices.Contains(words, v.Text()) }
}

func optional(accepts func(canon.Value) bool) func(canon.Value) bool {
	return func(v canon.Value) bool { return !v.Exists() || accepts(v) }
}
