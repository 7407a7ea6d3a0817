package recorder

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
	"github.com/kedge-acdp/kedge/internal/format/provenance"
	"github.com/kedge-acdp/kedge/internal/format/toolresult"
	"github.com/kedge-acdp/kedge/internal/mcp"
)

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

var errLongName = fmt.Errorf("a record cannot name a tool of more than %d characters", toolresult.MaxName)

// draft returns the body for a call. Without a salt it embeds the result.
func (r *Recorder) draft(call Call, done Completion, salt []byte) (acdp.Draft, error) {
	if utf8.RuneCountInString(call.Tool()) > toolresult.MaxName {
		return acdp.Draft{}, errLongName
	}
	hashes, err := toolresult.Hash(salt, call.Request.Value, done.Result)
	if err := cmp.Or(err, hashes.Ambiguous); err != nil {
		return acdp.Draft{}, err
	}
	name := provenance.Truncate(cmp.Or(done.ServerInfo.Get("name").Text(), "unknown"), toolresult.MaxName)
	server := map[string]any{"name": name, "transport": r.Endpoint.Transport, "endpoint_hash": r.Endpoint.Hash}
	if version := VersionIn(done.ServerInfo); version != "" {
		server["version"] = version
	}
	metadata := map[string]any{
		"record_version":       toolresult.Version,
		"mcp_protocol_version": provenance.Truncate(cmp.Or(done.Revision, "unknown"), toolresult.MaxRevision),
		"server":               server,
		"tool":                 call.Tool(),
		"arguments_hash":       hashes.Arguments,
		"result_hash":          hashes.Result,
		"is_error":             done.Result.Get("isError").Bool(),
		"salted":               salt != nil,
		"embedded":             salt == nil,
		"started_at":           acdp.FormatTime(call.StartedAt),
		"completed_at":         acdp.FormatTime(done.At),
	}
	if hashes.RequestID != "" {
		metadata["request_id_hash"] = hashes.RequestID
	}
	draft := acdp.Draft{
		Title: provenance.Truncate("MCP tool result: "+name+"/"+call.Tool(), provenance.MaxTitle),
		Type:  toolresult.Type, SchemaURI: toolresult.SchemaURI, Visibility: r.Visibility, Audience: r.Audience,
		Anchors: call.Anchors, DerivedFrom: appendCited(nil, call.Request.Params.Get("arguments")),
		Metadata: metadata,
	}
	if salt == nil {
		content, _ := done.Result.AppendFiltered(nil, canon.RFC8785, toolresult.IsHashed) // it was just hashed
		draft.DataRefs = []acdp.DataRef{{Format: "json", Encoding: "json", Embedded: content}}
	}
	return draft, nil
}

// VersionIn returns the version in a serverInfo, as a record has it.
func VersionIn(serverInfo canon.Value) string {
	return provenance.Truncate(serverInfo.Get("version").Text(), toolresult.MaxVersion)
}

// appendCited adds the ctx_ids among the strings in value, in canonical order.
func appendCited(cited []acdp.ID, value canon.Value) []acdp.ID {
	if len(cited) == provenance.MaxCited {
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
