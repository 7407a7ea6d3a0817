package a2a

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/client"
	"github.com/kedge-acdp/kedge/did"
	"github.com/kedge-acdp/kedge/internal/format/a2aartifact"
	"github.com/kedge-acdp/kedge/internal/format/provenance"
)

// DefaultTimeout is the default of Config.Timeout.
const DefaultTimeout = 10 * time.Second

// Config sets up a Producer. Only the Signer is needed.
type Config struct {
	Signer *did.Signer
	// Client says which registry to publish to. Without a Login, it reads as Signer.
	Client client.Config

	// Type, Visibility and Audience are those of each record, with the defaults of an
	// acdp.Draft. A holder must be able to read the record, and by default only the
	// agent can.
	Type       string
	Visibility acdp.Visibility
	Audience   []string
	// Prepare may change what is signed for one artifact. Its error counts as a failure
	// to publish, unless it is ErrRelayed. Tasks call it concurrently.
	Prepare func(context.Context, *Statement) error

	// FailClosed holds back every chunk until its artifact is published, and fails the
	// task if it cannot be. By default the artifact goes out with a link that says "failed".
	FailClosed bool
	// Timeout bounds the check of an artifact's inputs, and then its publication.
	Timeout time.Duration
	// Log receives each failure. By default it is slog.Default.
	Log *slog.Logger
}

// ErrRelayed is returned by Config.Prepare for an artifact that another agent made. It
// passes unsigned. An artifact that already has another's link does so in any case.
var ErrRelayed = errors.New("the artifact is another agent's")

// A Producer publishes an agent's artifacts. It is safe for concurrent use.
type Producer struct {
	config Config
	client *client.Client
	// unlinked has, by artifactKey, the last record of each artifact whose link a failure
	// has replaced. All else that a later message needs is in the stored task.
	unlinked sync.Map
}

type artifactKey struct {
	task     sdk.TaskID
	artifact sdk.ArtifactID
}

// NewProducer makes no request.
func NewProducer(config Config) (*Producer, error) {
	if config.Signer == nil {
		return nil, errors.New("a producer needs a signer")
	}
	if err := a2aartifact.CheckType(config.Type); err != nil {
		return nil, err
	}
	if config.Client.Login == nil {
		config.Client.Login = client.As(config.Signer)
	}
	config.Timeout, config.Log = cmp.Or(config.Timeout, DefaultTimeout), cmp.Or(config.Log, slog.Default())
	c, err := client.New(config.Client)
	if err != nil {
		return nil, err
	}
	return &Producer{config: config, client: c}, nil
}

// Declare adds to an Agent Card where the agent publishes, and as whom. It fails if
// the card has an AITP identity with another key than the signer's did:key.
func (p *Producer) Declare(card *sdk.AgentCard) error {
	card.Capabilities.Extensions = slices.DeleteFunc(slices.Clone(card.Capabilities.Extensions), func(e sdk.AgentExtension) bool { return e.URI == a2aartifact.ExtensionURI })
	card.Capabilities.Extensions = append(card.Capabilities.Extensions, sdk.AgentExtension{
		URI:         a2aartifact.ExtensionURI,
		Description: "Each finished artifact links to a record that this agent has signed.",
		Params:      map[string]any{"registry": p.client.Authority(), "agentId": p.config.Signer.DID()},
	})
	written, err := toJSON(card)
	return cmp.Or(err, a2aartifact.CheckCard(written, p.config.Signer.DID()))
}

// publish returns the record of a statement, and the link to it. The record supersedes
// previous, unless that is "".
func (p *Producer) publish(ctx context.Context, statement *Statement, previous acdp.ID) (id acdp.ID, link map[string]any, _ error) {
	ctx, cancel := context.WithTimeout(ctx, p.config.Timeout)
	defer cancel()
	draft, salt, err := statement.complete(ctx)
	if err != nil {
		return "", nil, err
	}
	if draft.Supersedes, err = p.ownRecord(ctx, previous); err != nil {
		return "", nil, err
	}
	request, err := draft.Sign(p.config.Signer.WithContext(ctx))
	if omitted, ok := errors.AsType[*acdp.OmittedError](err); ok {
		draft.Drop = omitted.Members // each version is stated in full
		request, err = draft.Sign(p.config.Signer.WithContext(ctx))
	}
	if err != nil {
		return "", nil, err
	}
	published, err := p.client.PublishWithKey(ctx, request, "acdp-a2a-"+strings.TrimPrefix(request.ContentHash(), "sha256:"))
	if err != nil {
		return "", nil, err
	}
	err = json.Unmarshal(provenance.EncodeLink(published.ID, request.ContentHash(), salt), &link)
	return published.ID, link, err
}

// ownRecord returns nil for no id, and for the record of another agent.
func (p *Producer) ownRecord(ctx context.Context, id acdp.ID) (*acdp.Record, error) {
	if id == "" {
		return nil, nil
	}
	report := p.client.Verify(ctx, id)
	switch record := report.Authentic(); {
	case record == nil:
		return nil, fmt.Errorf("the version to supersede: %w", report.Err())
	case record.Agent() == p.config.Signer.DID():
		return record, nil
	}
	return nil, nil
}

// failedLink has the registry's code, if there is one, and nothing else of the cause (§6.2).
func failedLink(cause error) map[string]any {
	link := map[string]any{"failed": true}
	if refusal, ok := errors.AsType[*acdp.Error](cause); ok && refusal.Remote {
		link["error"] = string(refusal.Code)
	}
	return link
}
