package a2a

import (
	"encoding/json"
	"maps"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/internal/format/provenance"
)

// toJSON returns a value as the SDK sends it.
func toJSON(value any) (canon.Value, error) {
	text, err := json.Marshal(value)
	if err != nil {
		return canon.Value{}, err
	}
	return canon.Parse(text)
}

func linkOf(artifact *sdk.Artifact) any { return artifact.Metadata[provenance.LinkKey] }

// linkedID returns the record that an artifact's link names, or "".
func linkedID(artifact *sdk.Artifact) acdp.ID {
	link, _ := toJSON(linkOf(artifact)) // what is not JSON is no link
	id, _ := provenance.ParseLink(link)
	return id
}

// withLink returns a copy, since the SDK forbids changing what was emitted.
func withLink(artifact *sdk.Artifact, link any) *sdk.Artifact {
	if link == nil {
		return artifact
	}
	linked := *artifact
	linked.Metadata = maps.Clone(artifact.Metadata)
	linked.SetMeta(provenance.LinkKey, link)
	return &linked
}
