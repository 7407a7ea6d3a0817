package acdp

import (
	"bytes"
	"context"

	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/internal/protocol"
)

// A Request is a publish request that is well formed and has the right content
// hash. Its signature is not yet verified.
type Request struct{ fields }

// ParseRequest reads a publish request and makes the checks that need no key:
// steps 1 to 4 of RFC-ACDP-0003 §2.1.
func ParseRequest(text []byte) (*Request, error) {
	if len(text) > MaxRequestBytes {
		return nil, errRequestTooLarge
	}
	body, err := parse(text)
	if err != nil {
		return nil, err
	}
	request, err := newRequest(body)
	if err != nil {
		return nil, err
	}
	if err := request.checkContentHash(); err != nil {
		return nil, err
	}
	return request, nil
}

var errRequestTooLarge = Errorf(PayloadTooLarge, "a publish request must have at most %d bytes", MaxRequestBytes)

func newRequest(body canon.Value) (*Request, error) {
	// The canonical form can be the longer one: 1e20 has 21 digits.
	if len(body.Raw()) > MaxRequestBytes {
		return nil, errRequestTooLarge
	}
	if err := requestShape.check(body); err != nil {
		return nil, err
	}
	request := &Request{fields{body}}
	if err := request.checkEmbedded(); err != nil {
		return nil, err
	}
	return request, nil
}

// JSON returns the request as it is sent.
func (r *Request) JSON() []byte { return bytes.Clone(r.body.Raw()) }

// Admit makes the rest of the checks that the registry at authority owes a
// request before it stores anything: steps 5 to 7 of RFC-ACDP-0003 §2.1, and the
// rules of RFC-ACDP-0014 for a revocation.
func (v *Verifier) Admit(ctx context.Context, request *Request, authority string) (*Record, error) {
	record, err := v.admitSignature(ctx, request, authority)
	if err != nil {
		return nil, err
	}
	if record.IsRevocation() {
		if _, err := revocationIn(record, authority); err != nil {
			return nil, err
		}
	}
	return record, nil
}

func (v *Verifier) admitSignature(ctx context.Context, request *Request, authority string) (*Record, error) {
	if request.isKeyless() {
		return v.admitKeyless(ctx, request, authority)
	}
	key, err := v.verifySignature(ctx, request.body.Get("signature"), request.Agent(), request.ContentHash(), currentKey)
	return &Record{fields: request.fields, key: key}, err
}

// Accepted returns the envelope that a registry's answer to the request amounts
// to, so that a producer can verify its receipt.
func (r *Request) Accepted(response []byte) (*Unverified, error) {
	answer, err := parseAs(acceptanceShape, response)
	if err != nil {
		return nil, err
	}
	if intOf(answer.Get("version")) != r.Version() {
		return nil, Errorf(SchemaViolation, "the registry answered with another version than it was sent")
	}
	id := ID(answer.Get("ctx_id").Text())
	envelope, err := canon.From(object{
		"body":             protocol.Assigned(r.body, string(id), answer.Get("lineage_id").Text(), id.Authority(), answer.Get("created_at").Text()),
		"registry_state":   object{"status": answer.Get("status")},
		"registry_receipt": answer.Get("registry_receipt"),
	})
	return unverified(envelope), err
}
