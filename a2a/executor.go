package a2a

import (
	"context"
	"iter"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"
)

// Wrap returns an executor that publishes each artifact of agent before it is complete
// for the client: at its last chunk, or else when its task ends.
func (p *Producer) Wrap(agent a2asrv.AgentExecutor) a2asrv.AgentExecutor { return executor{p, agent} }

type events = iter.Seq2[sdk.Event, error]

type executor struct {
	*Producer
	agent a2asrv.AgentExecutor
}

func (e executor) Execute(ctx context.Context, request *a2asrv.ExecutorContext) events {
	return e.sign(ctx, request, e.agent.Execute(ctx, request))
}

func (e executor) Cancel(ctx context.Context, request *a2asrv.ExecutorContext) events {
	return e.sign(ctx, request, e.agent.Cancel(ctx, request))
}

func (e executor) Cleanup(ctx context.Context, request *a2asrv.ExecutorContext, result sdk.SendMessageResult, err error) {
	if task, ok := result.(*sdk.Task); ok && task.Status.State.Terminal() {
		for _, artifact := range task.Artifacts {
			e.unlinked.Delete(artifactKey{task.ID, artifact.ID})
		}
	}
	if cleaner, ok := e.agent.(a2asrv.AgentExecutionCleaner); ok {
		cleaner.Cleanup(ctx, request, result, err)
	}
}

func (e executor) sign(ctx context.Context, request *a2asrv.ExecutorContext, made events) events {
	return func(yield func(sdk.Event, error) bool) {
		r := newRun(e.Producer, request)
		for event, err := range made {
			if err != nil && (ctx.Err() != nil || !r.hasOpenArtifact()) {
				yield(nil, err)
				return
			} else if err != nil {
				// The SDK would end the task itself, and leave its artifacts without links.
				e.config.Log.ErrorContext(ctx, "the agent failed", "task", request.TaskID, "error", err)
				event = sdk.NewStatusUpdateEvent(request, sdk.TaskStateFailed, nil)
			}
			passed, failure := r.pass(ctx, event)
			if failure != nil {
				yield(r.fail(ctx, failure), nil)
				return
			}
			if passed != nil && !yield(passed, nil) || err != nil {
				return
			}
		}
		if err := r.checkNoneHeld(); err != nil {
			yield(r.fail(ctx, err), nil)
		}
	}
}
