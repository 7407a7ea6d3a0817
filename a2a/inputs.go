package a2a

import (
	"context"
	"slices"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/internal/format/provenance"
)

const inputsKey = "io.agentcontextdistributionprotocol/inputs"

// Cite names from 1 to 1,000 records as the inputs of a client's message. The agent
// lists those that it can verify as the sources of its artifacts.
func Cite(message *sdk.Message, inputs ...acdp.ID) {
	cited := make([]any, len(inputs))
	for i, id := range inputs {
		cited[i] = string(id)
	}
	message.SetMeta(inputsKey, cited)
}

// citedIn ignores a list that is not valid as a whole (§7).
func citedIn(message *sdk.Message) (cited []acdp.ID) {
	if message == nil || message.Role == sdk.MessageRoleAgent {
		return nil
	}
	list, err := toJSON(message.Metadata[inputsKey])
	if err != nil || list.Len() > provenance.MaxCited {
		return nil
	}
	for _, element := range list.Elements() {
		id, err := acdp.ParseID(element.Text())
		if err != nil {
			return nil
		}
		cited = append(cited, id)
	}
	return cited
}

// sourcesOf returns what an artifact continues and then what the client cited, as far
// as those records stand.
func (r *run) sourcesOf(ctx context.Context, artifact *sdk.Artifact) (sources []acdp.ID) {
	ctx, cancel := context.WithTimeout(ctx, r.config.Timeout)
	defer cancel()
	candidates := continuedIn(r.request.RelatedTasks, artifact)
	for _, message := range append(slices.Clone(r.task.History), r.request.Message) {
		candidates = append(candidates, citedIn(message)...)
	}
	for source := range r.client.VerifyAll(ctx, slices.Values(firstOfEach(candidates))) {
		if err := source.Err(); err != nil {
			r.config.Log.WarnContext(ctx, "an input is left out of an artifact's sources", "ctx_id", source.ID, "error", err)
		} else if sources = append(sources, source.ID); len(sources) == provenance.MaxCited {
			break
		}
	}
	return sources
}

// continuedIn returns the records of the artifacts with this one's id or name.
func continuedIn(earlier []*sdk.Task, artifact *sdk.Artifact) (records []acdp.ID) {
	for _, task := range earlier {
		for _, old := range task.Artifacts {
			if id := linkedID(old); id != "" && (old.ID == artifact.ID || old.Name != "" && old.Name == artifact.Name) {
				records = append(records, id)
			}
		}
	}
	return records
}

func firstOfEach(ids []acdp.ID) (distinct []acdp.ID) {
	seen := map[acdp.ID]bool{}
	for _, id := range ids {
		if !seen[id] {
			seen[id], distinct = true, append(distinct, id)
		}
	}
	return distinct
}
