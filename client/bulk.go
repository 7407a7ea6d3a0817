package client

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/did"
	"github.com/kedge-acdp/kedge/internal/format/bulk"
	"github.com/kedge-acdp/kedge/trust"
)

// This file speaks to Kedge's bulk endpoints. Where they fail, the single reads are
// left to say why.

// errNoBulk means that the single reads must be used.
var errNoBulk = errors.New("no bulk answer")

func hasBulkReads(capabilities *acdp.Capabilities) bool {
	return capabilities.Get(bulk.Capability).Bool()
}

// expectsBulk reports whether to try a bulk read. Capabilities that an earlier run
// saved are only a hint for that: no verdict rests on them.
func (c *Client) expectsBulk(ctx context.Context, authority string) bool {
	if _, known := c.capabilities.Peek(authority); !known {
		if saved, _ := acdp.ParseCapabilities(c.saved.load(savedCapabilities, authority), authority); hasBulkReads(saved) {
			go c.Capabilities(ctx, authority) //nolint:errcheck // readBulk waits for them.
			return true
		}
	}
	capabilities, _ := c.Capabilities(ctx, authority)
	return hasBulkReads(capabilities)
}

// A bulkAnswer is a bulk.Answer with what the client knows of its request.
type bulkAnswer struct {
	*bulk.Answer
	findings *trust.Findings
	// loginErr is why the records that were not found may only be hidden.
	loginErr error
}

// readBulk makes a call to a bulk endpoint. If it misses a record, it logs in and asks again.
func (c *Client) readBulk(ctx context.Context, request call, among trust.Among) (*bulkAnswer, error) {
	answer := &bulkAnswer{findings: &trust.Findings{Authority: request.authority, Asked: time.Now(), Among: among}}
	request.limit = bulkAnswerLimit
	_, err := c.asReader(ctx, request, func(ctx context.Context, request call) (result response, err error) {
		if result, err = c.send(ctx, request); err != nil {
			answer.Answer = nil
			return result, err
		}
		if answer.Answer, err = bulk.ParseAnswer(result.body); err != nil {
			return result, fmt.Errorf("%w: %w", errNoBulk, err)
		}
		for id := range answer.Refused {
			if mayBeHidden(answer.refusal(id)) {
				return result, errSomeMissing
			}
		}
		return result, nil
	})
	// A registry must be who its name says before anything that it sent is used.
	capabilities, capabilitiesErr := c.Capabilities(ctx, request.authority)
	hidden, _ := errors.AsType[*notLoggedInError](err)
	switch {
	case capabilitiesErr != nil:
		return nil, capabilitiesErr
	case !hasBulkReads(capabilities):
		return nil, errNoBulk
	case answer.Answer == nil:
		return nil, err
	case hidden != nil:
		answer.loginErr = hidden.why
	}
	c.noteLog(request.authority, answer.Answer)
	answer.readFindings()
	return answer, nil
}

var errSomeMissing = acdp.Errorf(acdp.NotFound, "some records were not found")

// refusal returns the error that a single read of id would have given, or nil.
func (a *bulkAnswer) refusal(id acdp.ID) error {
	text, isRefused := a.Refused[id]
	if !isRefused {
		return nil
	}
	refusal, err := acdp.ParseError(text)
	if err != nil {
		return fmt.Errorf("%s refused %s, and its reason is unreadable", a.findings.Authority, id)
	}
	refused := &refusedError{a.findings.Authority, refusal.HTTPStatus(), refusal}
	if mayBeHidden(refusal) && a.loginErr != nil {
		return &notLoggedInError{refused, a.loginErr}
	}
	return refused
}

func (a *bulkAnswer) readFindings() {
	a.findings.Copies, a.findings.Revocations = map[string][]acdp.ID{}, map[string][]*acdp.Unverified{}
	for hash, ids := range a.Copies {
		if areAll(ids, a.findings.Authority) {
			a.findings.Copies[hash] = ids
		}
	}
	for signer, envelopes := range a.Revocations {
		documents := make([]*acdp.Unverified, len(envelopes))
		for i, envelope := range envelopes {
			documents[i], _ = acdp.Parse(envelope)
		}
		if !slices.Contains(documents, nil) {
			a.findings.Revocations[signer] = documents
		}
	}
}

func areAll(ids []acdp.ID, authority string) bool {
	return !slices.ContainsFunc(ids, func(id acdp.ID) bool { return id.Authority() != authority })
}

// delivery returns what the answer has for a record, if anything.
func (a *bulkAnswer) delivery(id acdp.ID) (_ delivery, found bool) {
	if i := slices.Index(a.Served, id); i >= 0 {
		return delivery{id: id, text: a.Envelopes[i], findings: a.findings}, true
	}
	err := a.refusal(id)
	return delivery{id: id, err: err}, err != nil
}

func (c *Client) askBulk(ctx context.Context, authority string, request bulk.Request) (*bulkAnswer, error) {
	among := trust.Changed
	if request.AllCopies {
		among = trust.All
	}
	request.Log = c.knownLog(authority)
	body, err := request.JSON()
	if err != nil {
		return nil, err
	}
	return c.readBulk(ctx, call{authority: authority, path: "/bulk/records", body: body}, among)
}

// deliverInBulk yields the records in order. It starts with those that an earlier answer has.
func (c *Client) deliverInBulk(ctx context.Context, authority string, ids []acdp.ID, answer *bulkAnswer) iter.Seq[delivery] {
	return func(yield func(delivery) bool) {
		for isNew := false; len(ids) > 0; isNew = true {
			before := len(ids)
			for ; answer != nil && len(ids) > 0; ids = ids[1:] {
				next, found := answer.delivery(ids[0])
				if !found {
					break
				}
				if !yield(next) {
					return
				}
			}
			err := errNoBulk
			if len(ids) > 0 && (!isNew || len(ids) < before) {
				answer, err = c.askBulk(ctx, authority, bulk.Request{IDs: ids[:min(len(ids), bulk.MaxItems)]})
			}
			if err != nil {
				c.deliverRest(ctx, ids, err)(yield)
				return
			}
		}
	}
}

// deliverRest is for the records that are left when a bulk read has failed.
func (c *Client) deliverRest(ctx context.Context, ids []acdp.ID, failure error) iter.Seq[delivery] {
	_, isUnreachable := errors.AsType[*UnreachableError](failure)
	if code := acdp.CodeOf(failure); !isUnreachable && !errors.Is(failure, ErrGivenUp) && code != acdp.NotAuthorized && code != acdp.RateLimited {
		return c.deliverSingly(ctx, ids)
	}
	return func(yield func(delivery) bool) {
		for _, id := range ids {
			if !yield(delivery{id: id, err: failure}) {
				return
			}
		}
	}
}

// bulkPages follows the pages of a search to their end, with the records' envelopes.
// Without a first page it yields errNoBulk.
func (c *Client) bulkPages(ctx context.Context, authority, path string, values url.Values) iter.Seq2[trust.Listing, error] {
	return c.followBulkPages(ctx, authority, func(cursor string) (*bulkAnswer, error) {
		if cursor != "" {
			values.Set("cursor", cursor)
		}
		return c.readBulkPage(ctx, authority, path, values)
	})
}

func (c *Client) followBulkPages(ctx context.Context, authority string, readPage func(cursor string) (*bulkAnswer, error)) iter.Seq2[trust.Listing, error] {
	return func(yield func(trust.Listing, error) bool) {
		var previous []acdp.ID
		for idle, cursor := 0, ""; idle < maxIdlePages; idle++ {
			page, err := readPage(cursor)
			if err != nil {
				yield(trust.Listing{}, err)
				return
			}
			news := slices.DeleteFunc(slices.Clone(page.Listed), func(id acdp.ID) bool { return slices.Contains(previous, id) })
			for delivered := range c.deliverInBulk(ctx, authority, news, page) {
				if idle = 0; !yield(delivered.listing(), nil) {
					return
				}
			}
			if page.Next == "" {
				return
			}
			previous, cursor = page.Listed, page.Next
		}
		yield(trust.Listing{}, errEndlessPages)
	}
}

func (c *Client) readBulkPage(ctx context.Context, authority, path string, values url.Values) (*bulkAnswer, error) {
	log := c.knownLog(authority)
	values.Set("tree_size", strconv.FormatInt(log.TreeSize, 10))
	values.Set("known_size", strconv.FormatInt(log.KnownSize, 10))
	page, err := c.readBulk(ctx, call{authority: authority, path: "/bulk" + strings.TrimPrefix(path, "/contexts") + "?" + values.Encode()}, trust.Changed)
	switch {
	case lacksEndpoint(err) && !values.Has("cursor"):
		return nil, errNoBulk
	case errors.Is(err, errNoBulk) && values.Has("cursor"):
		return nil, fmt.Errorf("the registry %s: %v", authority, err) //nolint:errorlint // It is too late to start again.
	case err == nil && !areAll(page.Listed, authority):
		return nil, listsOthers(authority)
	}
	return page, err
}

func (s source) LookUp(ctx context.Context, authority string, documents []*acdp.Unverified, among trust.Among) *trust.Findings {
	if capabilities, _ := s.Capabilities(ctx, authority); !hasBulkReads(capabilities) {
		return nil
	}
	request := bulk.Request{AllCopies: among == trust.All}
	mayAskForHidden := true
	if slices.ContainsFunc(documents, func(document *acdp.Unverified) bool { return document.Visibility() != acdp.Public }) {
		mayAskForHidden = s.logInToList(ctx, authority) == nil
	}
	for _, document := range documents[:min(len(documents), bulk.MaxItems)] {
		if mayAskForHidden || document.Visibility() == acdp.Public {
			request.ContentHashes = append(request.ContentHashes, document.ContentHash())
		}
		if !did.IsKey(document.Agent()) && !slices.Contains(request.Signers, document.Agent()) {
			request.Signers = append(request.Signers, document.Agent())
		}
	}
	answer, err := s.askBulk(ctx, authority, request)
	if err != nil {
		return nil
	}
	return answer.findings
}
