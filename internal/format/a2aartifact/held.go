package a2aartifact

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/internal/format/provenance"
)

// LinkIn returns an artifact's link.
func LinkIn(artifact canon.Value) canon.Value {
	return artifact.Get("metadata").Get(provenance.LinkKey)
}

// Saved are the artifacts in a document, with the ids of their task if it gives them.
type Saved struct {
	Artifacts         []canon.Value
	TaskID, ContextID string
}

// holders are the members under which A2A and JSON-RPC keep an artifact's parts.
var holders = []string{"result", "task", "artifactUpdate", "artifact", "artifacts", "parts"}

// Find reads an artifact, a task, an artifact update, or a response with one of them.
func Find(document canon.Value) (saved Saved, _ error) {
	for value := document; ; {
		if err := checkSpelling(value); err != nil {
			return Saved{}, err
		}
		present := slices.DeleteFunc(slices.Clone(holders), func(name string) bool { return !isSet(value.Get(name)) })
		switch {
		case len(present) > 1:
			return Saved{}, fmt.Errorf("it has both %q and %q, so readers would differ on what it holds", present[0], present[1])
		case len(present) == 0, present[0] == "artifacts" && value.Get("artifacts").Index(0).Kind() != canon.Object:
			return Saved{}, errors.New("not an A2A artifact, nor a task or a response that holds one")
		case present[0] == "parts":
			saved.Artifacts = []canon.Value{value}
			return saved, nil
		case present[0] == "artifacts":
			for _, artifact := range value.Get("artifacts").Elements() {
				saved.Artifacts = append(saved.Artifacts, artifact)
			}
			saved.TaskID, saved.ContextID = value.Get("id").Text(), contextOf(value)
			return saved, nil
		}
		saved.TaskID, saved.ContextID = cmp.Or(value.Get("taskId").Text(), value.Get("task_id").Text()), contextOf(value)
		value = value.Get(present[0])
	}
}

func contextOf(value canon.Value) string {
	return cmp.Or(value.Get("contextId").Text(), value.Get("context_id").Text())
}

var readMembers = append([]string{"id", "taskId", "contextId", "artifactId", "name", "description", "metadata"}, holders...)

// checkSpelling refuses a second spelling of a member. Go's decoder ignores case and
// ProtoJSON's takes snake_case, so either could read another value than was verified.
func checkSpelling(object canon.Value) error {
	for name := range object.Members() {
		for _, known := range readMembers {
			if name != known && (strings.EqualFold(name, known) || object.Get(known).Exists() && strings.EqualFold(strings.ReplaceAll(name, "_", ""), known)) {
				return fmt.Errorf("some readers take the member %q for %q", name, known)
			}
		}
	}
	return nil
}
