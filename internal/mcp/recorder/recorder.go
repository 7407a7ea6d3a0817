package recorder

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/kedge-acdp/kedge/internal/format/toolresult"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/client"
	"github.com/kedge-acdp/kedge/did"
	"github.com/kedge-acdp/kedge/internal/mcp"
)

// AllTools in a list of tools stands for each of them.
const AllTools = "*"

// A Recorder publishes the records of one server's calls.
type Recorder struct {
	Signer     *did.Signer
	Client     *client.Client
	Endpoint   Endpoint
	Visibility acdp.Visibility
	Audience   []string
	Timeout    time.Duration // of one publish, with its retries

	Embed      []string // tools whose results are published, not only hashed
	FailClosed []string // tools whose results are withheld if there is no record
}

// Check refuses settings under which no record could be signed.
func (r *Recorder) Check() error {
	_, err := acdp.Draft{Title: "Trial", Visibility: r.Visibility, Audience: r.Audience}.Sign(r.Signer)
	return err
}

// An Outcome is what became of a call's record.
type Outcome struct {
	Err error // why there is no record

	link     []byte // the value for toolresult.LinkKey
	tool     string
	withhold bool
}

// Record publishes the record of a completed call.
func (r *Recorder) Record(ctx context.Context, call Call, done Completion) Outcome {
	request, salt, err := r.sign(call, done)
	if err != nil {
		return r.Failure(call.Tool(), err)
	}
	ctx, cancel := context.WithTimeout(ctx, r.Timeout)
	defer cancel()
	published, err := r.Client.PublishWithKey(ctx, request, idempotencyKey(request))
	if err != nil {
		return r.Failure(call.Tool(), err)
	}
	return Outcome{link: encodeLink(published.ID, request.ContentHash(), salt)}
}

func (r *Recorder) sign(call Call, done Completion) (request *acdp.Request, salt []byte, err error) {
	signWith := func(salt []byte) (*acdp.Request, error) {
		draft, err := r.draft(call, done, salt)
		if err != nil {
			return nil, err
		}
		return draft.Sign(r.Signer)
	}
	if lists(r.Embed, call.Tool()) {
		// A result that does not fit in a record is hashed like any other.
		if request, err := signWith(nil); err == nil {
			return request, nil, nil
		}
	}
	salt = make([]byte, toolresult.SaltSize)
	rand.Read(salt)
	request, err = signWith(salt)
	return request, salt, err
}

func lists(tools []string, tool string) bool {
	return slices.Contains(tools, tool) || slices.Contains(tools, AllTools)
}

func idempotencyKey(request *acdp.Request) string {
	return "acdp-mcp-" + strings.TrimPrefix(request.ContentHash(), "sha256:")
}

func encodeLink(id acdp.ID, contentHash string, salt []byte) []byte {
	link := map[string]any{"ctx_id": id, "content_hash": contentHash, "registry": id.Authority()}
	if salt != nil {
		link["salt"] = base64.RawURLEncoding.EncodeToString(salt)
	}
	text, _ := canon.Marshal(link) // all of it is ASCII text
	return text
}

var errorCode = regexp.MustCompile(`^[a-z][a-z0-9_]*$`)

// Failure returns the outcome of a call without a record. If the tool is not
// known, and so "", it may be any that fails closed.
func (r *Recorder) Failure(tool string, cause error) Outcome {
	link := []byte(`{"failed":true}`)
	if refusal, ok := errors.AsType[*acdp.Error](cause); ok && errorCode.MatchString(string(refusal.Code)) {
		link = fmt.Appendf(nil, `{"failed":true,"error":%q}`, refusal.Code)
	}
	withhold := lists(r.FailClosed, tool) || (tool == "" && len(r.FailClosed) > 0)
	return Outcome{Err: cause, link: link, tool: tool, withhold: withhold}
}

// Apply returns the text of a result as its client gets it.
func (o Outcome) Apply(result canon.Value) []byte {
	onlyLink := fmt.Appendf(nil, `{%q:%s}`, toolresult.LinkKey, o.link)
	switch meta := result.Get("_meta"); {
	case o.withhold:
		return o.withheld(result, onlyLink)
	case !meta.Exists():
		return mcp.WithMember(result, "_meta", onlyLink)
	case meta.Kind() != canon.Object:
		return mcp.Replace(result, meta, onlyLink)
	case meta.Get(toolresult.LinkKey).Exists():
		return result.Raw() // the server's own link stands
	default:
		return mcp.Replace(result, meta, mcp.WithMember(meta, toolresult.LinkKey, o.link))
	}
}

func (o Outcome) withheld(result canon.Value, meta canon.Raw) []byte {
	tool := "The tool"
	if o.tool != "" {
		tool += " " + o.tool
	}
	text, _ := canon.Marshal(map[string]any{ // the tool's name has been through mcp.Parse
		"content":    []any{map[string]any{"type": "text", "text": tool + " ran, but its result is withheld: provenance publishing failed."}},
		"isError":    true,
		"resultType": result.Get("resultType"),
		"_meta":      meta,
	})
	return text
}
