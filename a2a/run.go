package a2a

import (
	"context"
	"errors"
	"reflect"
	"slices"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aevent"
	"github.com/a2aproject/a2a-go/v2/a2asrv"
)

// A run follows the events that an agent makes in answer to one message.
type run struct {
	*Producer
	request *a2asrv.ExecutorContext
	// task is as the SDK assembles it, with what is held back. It is never emitted itself.
	task      *sdk.Task
	artifacts map[sdk.ArtifactID]*progress
}

func newRun(p *Producer, request *a2asrv.ExecutorContext) *run {
	r := &run{Producer: p, request: request, task: request.StoredTask, artifacts: map[sdk.ArtifactID]*progress{}}
	if r.task != nil {
		for _, artifact := range r.task.Artifacts {
			r.artifacts[artifact.ID] = storedProgress(artifact)
		}
	}
	return r
}

// pass returns the event to emit in place of the agent's, or nil to hold that back.
func (r *run) pass(ctx context.Context, event sdk.Event) (sdk.Event, error) {
	if snapshot, ok := event.(*sdk.Task); ok && snapshot.TaskInfo() == r.request.TaskInfo() {
		r.noteSnapshot(snapshot)
		_, err := r.settle(ctx)
		return r.snapshot(), err
	}
	if _, isMessage := event.(*sdk.Message); isMessage || event == nil || r.task == nil {
		return event, nil
	}
	task, err := a2aevent.ApplyShallowUpdate(r.task, event)
	if err != nil {
		return event, nil //nolint:nilerr // the SDK refuses it for the same reason
	}
	r.task = task
	if chunk, ok := event.(*sdk.TaskArtifactUpdateEvent); ok {
		return r.passChunk(ctx, chunk)
	}
	if completed, err := r.settle(ctx); completed || err != nil {
		return r.snapshot(), err // a status update has no place for the links
	}
	return event, nil
}

func (r *run) passChunk(ctx context.Context, chunk *sdk.TaskArtifactUpdateEvent) (sdk.Event, error) {
	progress, passed := r.note(chunk.Artifact), *chunk
	if chunk.LastChunk {
		if err := r.complete(ctx, r.assembled(chunk.Artifact.ID)); err != nil {
			return nil, err
		}
	}
	switch {
	case !r.config.FailClosed:
		passed.Artifact = withLink(chunk.Artifact, progress.link)
	case chunk.LastChunk:
		passed.Artifact, passed.Append = progress.released, false
	default:
		return nil, nil
	}
	return &passed, nil
}

func (r *run) noteSnapshot(snapshot *sdk.Task) {
	for _, artifact := range snapshot.Artifacts {
		old := r.assembled(artifact.ID)
		if old == nil || old.Name != artifact.Name || old.Description != artifact.Description || !reflect.DeepEqual(old.Parts, artifact.Parts) {
			r.note(artifact)
		}
	}
	r.task = snapshot
}

func (r *run) note(changed *sdk.Artifact) *progress {
	if r.artifacts[changed.ID] == nil {
		r.artifacts[changed.ID] = new(progress)
	}
	r.artifacts[changed.ID].note(changed)
	return r.artifacts[changed.ID]
}

// assembled returns nil for an artifact that the task does not have.
func (r *run) assembled(id sdk.ArtifactID) *sdk.Artifact {
	if r.task != nil {
		if i := slices.IndexFunc(r.task.Artifacts, func(a *sdk.Artifact) bool { return a.ID == id }); i >= 0 {
			return r.task.Artifacts[i]
		}
	}
	return nil
}

// settle completes the open artifacts if the task has ended, and reports whether there were any.
func (r *run) settle(ctx context.Context) (completed bool, _ error) {
	if r.task.Status.State == sdk.TaskStateInputRequired {
		return false, r.checkNoneHeld()
	} else if !r.task.Status.State.Terminal() {
		return false, nil
	}
	for _, artifact := range r.task.Artifacts {
		if progress := r.artifacts[artifact.ID]; progress.isOpen || progress.isStored && r.hasOutgrownLink(ctx, artifact) {
			if err := r.complete(ctx, artifact); err != nil {
				return false, err
			}
			completed = true
		}
	}
	return completed, nil
}

func (r *run) hasOpenArtifact() bool {
	return r.task != nil && slices.ContainsFunc(r.task.Artifacts, func(a *sdk.Artifact) bool { return r.artifacts[a.ID].isOpen })
}

var errHeldAtPause = errors.New("the agent paused with an unfinished artifact, which can be neither published nor sent")

// checkNoneHeld refuses to end a run whose held chunks would be lost.
func (r *run) checkNoneHeld() error {
	if r.task != nil && slices.ContainsFunc(r.task.Artifacts, r.isHeld) {
		return errHeldAtPause
	}
	return nil
}

func (r *run) isHeld(artifact *sdk.Artifact) bool {
	progress := r.artifacts[artifact.ID]
	return r.config.FailClosed && progress.isOpen && !progress.isStored
}

// snapshot returns the task as the client may see it.
func (r *run) snapshot() *sdk.Task {
	shown := *r.task
	shown.Artifacts = nil
	for _, artifact := range r.task.Artifacts {
		if progress := r.artifacts[artifact.ID]; !r.isHeld(artifact) {
			shown.Artifacts = append(shown.Artifacts, withLink(artifact, progress.link))
		} else if progress.released != nil {
			shown.Artifacts = append(shown.Artifacts, progress.released)
		}
	}
	return &shown
}

// fail ends the task without what is held back. The cause may name the agent's own
// hosts, so the client does not get it.
func (r *run) fail(ctx context.Context, cause error) *sdk.Task {
	r.config.Log.ErrorContext(ctx, "the task fails for want of a record", "task", r.request.TaskID, "error", cause)
	message := sdk.NewMessageForTask(sdk.MessageRoleAgent, r.request, sdk.NewTextPart("The provenance of an artifact could not be published."))
	failed := r.snapshot()
	failed.Status = sdk.NewStatusUpdateEvent(r.request, sdk.TaskStateFailed, message).Status
	return failed
}
