package trust

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/anchor"
	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/internal/format/provenance"
	"github.com/kedge-acdp/kedge/internal/format/toolresult"
	"github.com/kedge-acdp/kedge/internal/jsonrpc"
)

// A ToolCall is what the holder of an MCP tool's result has.
type ToolCall struct {
	// Result is the result of a tools/call, or the JSON-RPC response with it.
	Result canon.Value
	// Tool and the JSON-RPC Request, where the holder has them, say what was called.
	Tool    string
	Request canon.Value
	// Late is used only if the result's link says "failed".
	Late *LateRecord
}

// A LateRecord is what a proxy has kept of a record that was not published in time
// for its link. It is verified like the link that it stands in for.
type LateRecord struct {
	// ID names the record. If the proxy never heard that, Request is what it sent.
	ID          acdp.ID
	Request     []byte
	ContentHash string
	Salt        []byte
}

// A Step is one of the holder's checks in RFC-ACDP-0019 §4.3 or RFC-ACDP-0022 §8.
type Step string

// The steps. After StepRecord and StepSigner the record is known to be a trusted
// proxy's; the next three compare it with the call that is held.
const (
	StepLink        Step = "link"
	StepRecord      Step = "record"
	StepSigner      Step = "signer"
	StepSalt        Step = "salt"
	StepResult      Step = "result"
	StepRequest     Step = "request"
	StepAttestation Step = "attestation"
)

// A ToolResult is the decision on a tool's result, with what it rests on.
type ToolResult struct {
	*Decision
	// FailedStep is the step that kept it from a yes.
	FailedStep Step
	// Record is the proxy's record, if it is of this result.
	Record *acdp.Record
	// Link is the one that led to Record. For a late record it is the link that the
	// result would have had, with which anyone can verify it.
	Link canon.Value
	// Definition is the record's anchor of the tool's definition, if it has one, and
	// Attestations the gate on that.
	Definition   canon.Value
	Attestations *Decision
}

// VerifyToolResult is a yes if one of the policy's signers recorded exactly this
// result. With attesters, one of them must also have a current attestation of the
// tool's definition.
func (d *Decider) VerifyToolResult(ctx context.Context, policy Policy, call ToolCall, attesters ...string) *ToolResult {
	ctx = operation(ctx)
	verified, step, err := d.recordOfCall(ctx, policy, call)
	if err != nil {
		return &ToolResult{Decision: decide(nil, fmt.Errorf("%s: %w", step, err)), FailedStep: step}
	}
	record := verified.Record
	unattested := refused("the record names no definition of the tool, so nobody can have attested it")
	if verified.Definition = definitionIn(record); verified.Definition.Exists() {
		attested := SignedBy(attesters...)
		attested.Type = AttestationType
		attested.Artifacts = []anchor.Digest{{Scheme: anchor.MCPTool{}.Name(), Hash: verified.Definition.Get("content_hash").Text()}}
		verified.Attestations = d.Also(record.ID().Authority()).Gate(ctx, attested)
		unattested = explainUnattested(verified.Attestations)
	}
	if verified.Decision = decide(nil); len(attesters) > 0 && unattested != nil {
		verified.Decision, verified.FailedStep = decide(nil, unattested), StepAttestation
	}
	return verified
}

func explainUnattested(attestations *Decision) error {
	const message = "no listed attester has a current attestation of the tool's definition"
	switch attestations.Verdict() {
	case Yes:
		return nil
	case No:
		return refused(message)
	}
	return undecided(message+", as far as can be told: %w", attestations.Err())
}

func definitionIn(record *acdp.Record) canon.Value {
	for _, written := range record.Body().Get("anchors").Elements() {
		if written.Get("scheme").Text() == (anchor.MCPTool{}).Name() {
			return written
		}
	}
	return canon.Value{}
}

// recordOfCall finds the record of a result, or the step that it does not pass.
func (d *Decider) recordOfCall(ctx context.Context, policy Policy, call ToolCall) (_ *ToolResult, _ Step, err error) {
	if err := policy.validateListed(); err != nil {
		return nil, StepSigner, err
	}
	if call.Result, err = toolresult.Find(call.Result); err != nil {
		return nil, StepLink, acdp.WithOutcome(acdp.Failed, err)
	}
	link, isLate := toolresult.LinkIn(call.Result), toolresult.IsLate(call.Result)
	if isLate {
		if link, err = d.lateLink(ctx, call.Late); err != nil {
			return nil, StepLink, acdp.WithOutcome(acdp.Undecided, err)
		}
	}
	record, step, err := d.recordAt(ctx, policy, call, link)
	if isLate && step != StepRecord {
		err = acdp.WithOutcome(acdp.Undecided, err) // it may be the record of another call
	}
	return &ToolResult{Record: record, Link: link}, step, err
}

// ErrNoLateRecord marks a result whose link says "failed", and that comes without a LateRecord.
var ErrNoLateRecord = errors.New("the proxy could not publish a record of this result in time, and no later one is known here")

// ErrNotArrived marks a LateRecord that no registry shows.
var ErrNotArrived = errors.New("the record has not arrived at the registry, or you may not read it")

func (d *Decider) lateLink(ctx context.Context, late *LateRecord) (canon.Value, error) {
	if late == nil {
		return canon.Value{}, ErrNoLateRecord
	}
	id := late.ID
	if id == "" {
		request, err := acdp.Parse(late.Request)
		if err != nil {
			return canon.Value{}, err
		}
		published, err := d.findPublished(ctx, request)
		if id = published.ID; id == "" {
			return canon.Value{}, cmp.Or(err, ErrNotArrived)
		}
	}
	return canon.Parse(provenance.EncodeLink(id, late.ContentHash, late.Salt))
}

// recordAt returns the record that a link names, if it is of the call.
func (d *Decider) recordAt(ctx context.Context, policy Policy, call ToolCall, link canon.Value) (*acdp.Record, Step, error) {
	if !link.Exists() {
		return nil, StepLink, mismatch(toolresult.ErrNoLink)
	}
	policy.Type = toolresult.Type
	record, standing, step, err := d.followLink(ctx, policy, link)
	if err == nil {
		step, err = StepRecord, standing.Err()
	}
	if err != nil {
		return nil, step, err
	}
	if step, err := call.compare(record.Metadata(), link); err != nil {
		return nil, step, mismatch(err)
	}
	return record, "", nil
}

// compare holds a record's metadata to the call.
func (c ToolCall) compare(record, link canon.Value) (Step, error) {
	if err := toolresult.CheckMetadata(record); err != nil {
		return StepRecord, err
	}
	salt, err := provenance.DecodeSalt(link.Get("salt"), record.Get("salted").Bool())
	if err != nil {
		return StepSalt, err
	}
	if err := jsonrpc.CheckMessage(c.Request); err != nil {
		return StepRequest, err
	}
	hashes, err := toolresult.Hash(salt, c.Request, c.Result)
	tool, requestID := record.Get("tool").Text(), record.Get("request_id_hash")
	switch {
	case err != nil:
		return StepResult, err
	case hashes.Result != record.Get("result_hash").Text() || c.Result.Get("isError").Bool() != record.Get("is_error").Bool():
		return StepResult, errors.New("the record is authentic, but it is not of this result")
	case c.Tool != "" && c.Tool != tool, c.Request.Exists() && c.Request.Get("params").Get("name").Text() != tool:
		return StepResult, fmt.Errorf("the record is of a call to %q", tool)
	case c.Request.Exists() && hashes.Arguments != record.Get("arguments_hash").Text():
		return StepRequest, errors.New("the record is of a call with other arguments")
	case c.Request.Get("id").Exists() && requestID.Exists() && hashes.RequestID != requestID.Text():
		return StepRequest, errors.New("the record is of a request with another id")
	}
	return StepResult, hashes.Ambiguous
}
