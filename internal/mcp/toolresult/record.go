// Package toolresult makes and checks the records of RFC-ACDP-0019: a proxy's
// signed statement that it saw a tool return a result. Each record also anchors
// the definition of the tool that ran.
package toolresult

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/internal/mcp"
)

const (
	// Type is the type of the records.
	Type = "acdp:mcp-tool-result"
	// LinkKey is the key in a result's _meta that names its record.
	LinkKey = "io.agentcontextdistributionprotocol/provenance"

	recordVersion = "acdp-mcp-tool-result/1"
	schemaURI     = "https://schemas.agentcontextdistributionprotocol.io/v0.1.0/acdp-mcp-tool-result.schema.json"
	saltSize      = 32
)

// The record's limits: in characters, and for maxCited in ctx_ids.
const (
	maxTitle    = 500
	maxName     = 256
	maxVersion  = 128
	maxRevision = 64
	maxCited    = 1000
)

// A Call is a tools/call request as it went to the server.
type Call struct {
	Request   mcp.Message
	Anchors   []acdp.Anchor // of the tool's definition
	StartedAt time.Time
}

// Tool returns the name of the tool that was called.
func (c Call) Tool() string { return c.Request.Params.Get("name").Text() }

// A Completion is the result that ended a call.
type Completion struct {
	Result canon.Value
	At     time.Time
	// Revision and ServerInfo are what the server said of itself, if anything.
	Revision   string
	ServerInfo canon.Value
}

// An Endpoint identifies a server without revealing how to reach it.
type Endpoint struct{ Transport, Hash string }

// NewEndpoint leaves out of the hash what looks like a credential, and the
// arguments at the positions in secretArgs, which count from 1.
func NewEndpoint(target mcp.Target, secretArgs []int) (Endpoint, error) {
	endpoint, descriptor := Endpoint{Transport: "stdio"}, map[string]any{}
	command := target.PublicCommand()
	for _, position := range secretArgs {
		if position < 1 || position >= len(command) {
			return Endpoint{}, fmt.Errorf("the server's command has no argument %d", position)
		}
		command[position] = mcp.Redacted
	}
	if len(command) > 0 {
		descriptor["command"], descriptor["args"] = command[0], command[1:]
	} else {
		address, err := url.Parse(target.URL)
		if err != nil {
			return Endpoint{}, errors.New("the server's URL is not valid")
		}
		endpoint.Transport = "streamable-http"
		descriptor["url"] = (&url.URL{Scheme: address.Scheme, Host: address.Host, Path: address.Path, RawPath: address.RawPath}).String()
	}
	text, err := canon.Marshal(descriptor)
	endpoint.Hash = acdp.FormatHash(sha256.Sum256(text))
	return endpoint, err
}

// draft returns the body for a call. Without a salt it embeds the result.
func (r *Recorder) draft(call Call, done Completion, salt []byte) (acdp.Draft, error) {
	if utf8.RuneCountInString(call.Tool()) > maxName {
		return acdp.Draft{}, fmt.Errorf("a record cannot name a tool of more than %d characters", maxName)
	}
	hashes, err := hashCall(salt, call.Request, done.Result)
	if err := cmp.Or(err, hashes.ambiguous); err != nil {
		return acdp.Draft{}, err
	}
	name := truncate(cmp.Or(done.ServerInfo.Get("name").Text(), "unknown"), maxName)
	server := map[string]any{"name": name, "transport": r.Endpoint.Transport, "endpoint_hash": r.Endpoint.Hash}
	if version := done.ServerInfo.Get("version").Text(); version != "" {
		server["version"] = truncate(version, maxVersion)
	}
	metadata := map[string]any{
		"record_version":       recordVersion,
		"mcp_protocol_version": truncate(cmp.Or(done.Revision, "unknown"), maxRevision),
		"server":               server,
		"tool":                 call.Tool(),
		"arguments_hash":       hashes.arguments,
		"result_hash":          hashes.result,
		"is_error":             done.Result.Get("isError").Bool(),
		"salted":               salt != nil,
		"embedded":             salt == nil,
		"started_at":           acdp.FormatTime(call.StartedAt),
		"completed_at":         acdp.FormatTime(done.At),
	}
	if hashes.requestID != "" {
		metadata["request_id_hash"] = hashes.requestID
	}
	draft := acdp.Draft{
		Title: truncate("MCP tool result: "+name+"/"+call.Tool(), maxTitle),
		Type:  Type, SchemaURI: schemaURI, Visibility: r.Visibility, Audience: r.Audience,
		Anchors: call.Anchors, DerivedFrom: appendCited(nil, call.Request.Params.Get("arguments")),
		Metadata: metadata,
	}
	if salt == nil {
		content, _ := done.Result.AppendFiltered(nil, canon.RFC8785, isHashed) // it was just hashed
		draft.DataRefs = []acdp.DataRef{{Format: "json", Encoding: "json", Embedded: content}}
	}
	return draft, nil
}

// errAmbiguousHash marks a call whose hashes are also those of a call with other numbers.
var errAmbiguousHash = errors.New("its hash would fit another number too")

type callHashes struct {
	arguments, result, requestID string
	ambiguous                    error
}

// hashCall leaves the id's hash empty where the request has no id, or one that its
// hash could not tell from another.
func hashCall(salt []byte, request mcp.Message, result canon.Value) (hashes callHashes, err error) {
	hash := func(value canon.Value, keep func(string) bool) string {
		text, failure := value.AppendFiltered(slices.Clone(salt), canon.RFC8785, keep)
		err = cmp.Or(err, failure)
		return acdp.FormatHash(sha256.Sum256(text))
	}
	arguments := request.Params.Get("arguments")
	if !arguments.Exists() {
		arguments, _ = canon.Parse([]byte("{}"))
	}
	hashes.arguments, hashes.result = hash(arguments, nil), hash(result, isHashed)
	if inexact := cmp.Or(arguments.CheckExact(), checkHashedNumbers(result)); inexact != nil {
		hashes.ambiguous = fmt.Errorf("%w: %w", errAmbiguousHash, inexact)
	}
	if request.ID.Exists() && request.ID.CheckExact() == nil {
		hashes.requestID = hash(request.ID, nil)
	}
	return hashes, err
}

func checkHashedNumbers(result canon.Value) error {
	for name, member := range result.Members() {
		if err := member.CheckExact(); err != nil && isHashed(name) {
			return err
		}
	}
	return nil
}

func isHashed(member string) bool {
	return member == "content" || member == "structuredContent" || member == "isError"
}

// appendCited adds the ctx_ids among the strings in value, in canonical order.
func appendCited(cited []acdp.ID, value canon.Value) []acdp.ID {
	if len(cited) == maxCited {
		return cited
	}
	switch value.Kind() {
	case canon.String:
		if id, err := acdp.ParseID(value.Text()); err == nil && !slices.Contains(cited, id) {
			cited = append(cited, id)
		}
	case canon.Array:
		for _, element := range value.Elements() {
			cited = appendCited(cited, element)
		}
	case canon.Object:
		members := maps.Collect(value.Members())
		for _, name := range slices.SortedFunc(maps.Keys(members), canon.CompareNames) {
			cited = appendCited(cited, members[name])
		}
	}
	return cited
}

func truncate(text string, characters int) string {
	for offset := range text {
		if characters--; characters < 0 {
			return text[:offset]
		}
	}
	return text
}
