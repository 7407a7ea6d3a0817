package a2a

import (
	"cmp"
	"context"
	"errors"
	"reflect"
	"slices"
	"time"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/internal/format/a2aartifact"
	"github.com/kedge-acdp/kedge/trust"
)

// progress is what a run knows of one artifact.
type progress struct {
	isOpen    bool // it has changed since it was last complete
	isStored  bool // it is as an earlier run left it
	isRelayed bool // it came with a link that the run did not give it

	// link stays on the artifact until its next completion, so that a later run finds
	// the record to supersede.
	link, storedLink any
	record           acdp.ID
	// name and description are the last that any chunk carried.
	name, description string
	// released is the last version that the client was given whole.
	released *sdk.Artifact
}

func storedProgress(artifact *sdk.Artifact) *progress {
	link := linkOf(artifact)
	return &progress{
		isOpen: link == nil, isStored: true, link: link, storedLink: link, record: linkedID(artifact),
		name: artifact.Name, description: artifact.Description, released: artifact,
	}
}

func (p *progress) note(changed *sdk.Artifact) {
	p.isOpen, p.isStored = true, false
	p.name, p.description = cmp.Or(changed.Name, p.name), cmp.Or(changed.Description, p.description)
	if link := linkOf(changed); link == nil {
		p.isRelayed = false
	} else if !reflect.DeepEqual(link, p.link) && !reflect.DeepEqual(link, p.storedLink) {
		p.link, p.isRelayed = link, true
	}
}

// complete publishes an artifact and gives it its link. It fails only under FailClosed.
func (r *run) complete(ctx context.Context, artifact *sdk.Artifact) error {
	progress := r.artifacts[artifact.ID]
	if !progress.isRelayed {
		switch err := r.record(ctx, artifact, progress); {
		case err == nil, errors.Is(err, ErrRelayed):
		case r.config.FailClosed:
			return err
		default:
			r.config.Log.ErrorContext(ctx, "an artifact goes out without a record", "task", r.request.TaskID, "artifact", artifact.ID, "error", err)
			if progress.link = failedLink(err); progress.record != "" {
				r.unlinked.Store(artifactKey{r.request.TaskID, artifact.ID}, progress.record)
			}
		}
	}
	progress.isOpen, progress.isStored, progress.released = false, false, withLink(artifact, progress.link)
	return nil
}

func (r *run) record(ctx context.Context, artifact *sdk.Artifact, progress *progress) error {
	statement := r.statementOf(ctx, artifact, progress)
	if r.config.Prepare != nil {
		if err := r.config.Prepare(ctx, statement); err != nil {
			return err
		}
	}
	unlinked, _ := r.unlinked.Load(artifactKey{r.request.TaskID, artifact.ID})
	beforeFailure, _ := unlinked.(acdp.ID)
	id, link, err := r.publish(ctx, statement, cmp.Or(progress.record, beforeFailure))
	if err == nil {
		progress.record, progress.link = id, link
	}
	return err
}

func (r *run) statementOf(ctx context.Context, artifact *sdk.Artifact, progress *progress) *Statement {
	completion := a2aartifact.Completion{
		Protocol: string(sdk.Version), At: time.Now(),
		ArtifactID: string(artifact.ID), TaskID: string(r.task.ID), ContextID: r.task.ContextID,
		Name: agreed(artifact.Name, progress.name), Description: agreed(artifact.Description, progress.description),
	}
	return &Statement{
		Request: r.request, Artifact: artifact, completion: completion,
		Draft: acdp.Draft{
			Type: r.config.Type, Visibility: r.config.Visibility, Audience: slices.Clone(r.config.Audience),
			DerivedFrom: r.sourcesOf(ctx, artifact),
		},
	}
}

// agreed returns a label that every holder has, or "". The SDK's task keeps the labels
// of an artifact's first chunk, while the RFC has a holder of the chunks take the last.
func agreed(inTask, inChunks string) string {
	if inTask != inChunks {
		return ""
	}
	return inTask
}

// hasOutgrownLink reports whether an earlier run changed an artifact after its completion.
func (r *run) hasOutgrownLink(ctx context.Context, artifact *sdk.Artifact) bool {
	ctx, cancel := context.WithTimeout(ctx, r.config.Timeout)
	defer cancel()
	held := Held{Artifact: withLink(artifact, r.artifacts[artifact.ID].link)}
	return Verify(ctx, r.client, trust.SignedBy(r.config.Signer.DID()), held).FailedStep == trust.StepArtifact
}
