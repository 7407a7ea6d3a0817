package a2a

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/internal/format/a2aartifact"
	"github.com/kedge-acdp/kedge/internal/format/provenance"
)

// A Statement is what an agent is about to sign for one artifact.
type Statement struct {
	// Request and Artifact must not be changed.
	Request  *a2asrv.ExecutorContext
	Artifact *sdk.Artifact

	// Draft has the Config's type and readers. Its DerivedFrom has the inputs that were
	// verified: remove those that this artifact did not use. Its Metadata, if set, must
	// be a map[string]any. Without a Title it gets the artifact's name.
	Draft acdp.Draft
	// HideLabels keeps the artifact's name and description out of the record. A holder
	// then cannot check them.
	HideLabels bool
	// Embed puts the parts themselves into the record. It does not if one is a URL
	// that may hold a credential, or if they are past 64 KiB and there is no Store.
	Embed bool
	// Store saves parts that are too large to embed, and returns their public https URL.
	Store func(ctx context.Context, parts []byte) (location string, err error)
	// Files has the url parts that the record's readers may learn of. One that is not
	// plain https, such as a signed URL, is left out all the same.
	Files map[sdk.URL]File

	completion a2aartifact.Completion
}

// A File is what a url part points to. A field that is not known stays empty.
type File struct {
	Hash string // sha256:HEX
	Size int64
}

// complete returns the draft to sign, and the salt of its hashes.
func (s *Statement) complete(ctx context.Context) (draft acdp.Draft, salt []byte, err error) {
	draft, completion := s.Draft, s.completion
	parts, err := toJSON(s.Artifact.Parts)
	if err != nil {
		return draft, nil, err
	}
	completion.Parts, err = a2aartifact.Normalize(parts)
	if err := cmp.Or(err, provenance.Ambiguous(parts.CheckExact())); err != nil {
		return draft, nil, err
	}
	embedded, err := s.embed(ctx, completion.Parts.Raw())
	if err != nil {
		return draft, nil, err
	}
	if completion.Embedded = embedded != nil; s.HideLabels {
		completion.Name, completion.Description = "", ""
	}
	if err := checkDraft(draft, completion.Embedded); err != nil {
		return draft, nil, err
	}

	salt = make([]byte, provenance.SaltSize)
	rand.Read(salt)
	metadata := map[string]any{}
	own, _ := draft.Metadata.(map[string]any)
	maps.Copy(metadata, own)
	metadata[a2aartifact.RecordKey], err = completion.Record(salt)

	draft.Metadata, draft.DataRefs = metadata, slices.Concat(embedded, s.fileRefs(), draft.DataRefs)
	draft.Title = cmp.Or(draft.Title, provenance.Truncate(completion.Name, provenance.MaxTitle), "A2A artifact")
	draft.Type = cmp.Or(draft.Type, acdp.TypeAnalysis)
	if len(draft.Audience) == 0 {
		draft.Visibility = cmp.Or(draft.Visibility, acdp.Private)
	}
	return draft, salt, err
}

func checkDraft(draft acdp.Draft, embedded bool) error {
	own, isMap := draft.Metadata.(map[string]any)
	if _, taken := own[a2aartifact.RecordKey]; taken || draft.Metadata != nil && !isMap {
		return fmt.Errorf("the metadata must be a map[string]any without the key %q", a2aartifact.RecordKey)
	}
	if draft.Base.Exists() || draft.Supersedes != nil {
		return errors.New("the draft of an artifact cannot have a Base or Supersedes")
	}
	for _, anchor := range draft.Anchors {
		// Its hash has no salt, so it would let anyone test guesses at the parts (§10).
		if anchor.Scheme == "a2a.artifact" && (anchor.URI != "" || draft.Visibility == acdp.Public && !embedded) {
			return errors.New("an a2a.artifact anchor cannot have a URI, or be on a public record whose parts are not embedded")
		}
	}
	return a2aartifact.CheckType(draft.Type)
}

// embed returns the one reference that carries the parts, or none (§5.3).
func (s *Statement) embed(ctx context.Context, parts []byte) ([]acdp.DataRef, error) {
	mayHoldCredential := func(part *sdk.Part) bool { return part.URL() != "" && !isPlain(string(part.URL())) }
	switch {
	case !s.Embed || slices.ContainsFunc(s.Artifact.Parts, mayHoldCredential):
		return nil, nil
	case len(parts) <= acdp.MaxEmbeddedBytes:
		return []acdp.DataRef{{Format: "json", Encoding: "json", Embedded: parts}}, nil
	case s.Store == nil:
		return nil, nil
	}
	location, err := s.Store(ctx, slices.Clone(parts))
	if err == nil && !isPlain(location) {
		err = errors.New("the parts must be stored at an https URL without a login, a query or a fragment")
	}
	return []acdp.DataRef{{Format: "json", Location: location, Hash: acdp.FormatHash(sha256.Sum256(parts)), Size: int64(len(parts))}}, err
}

func (s *Statement) fileRefs() (refs []acdp.DataRef) {
	for _, part := range s.Artifact.Parts {
		if file, isListed := s.Files[part.URL()]; isListed && isPlain(string(part.URL())) {
			refs = append(refs, acdp.DataRef{Location: string(part.URL()), Format: part.MediaType, Hash: file.Hash, Size: file.Size})
		}
	}
	return refs
}

// isPlain reports whether a URL is https, and has none of the places for a credential.
func isPlain(location string) bool {
	parsed, err := url.Parse(location)
	return err == nil && parsed.Scheme == "https" && parsed.User == nil && !strings.ContainsAny(location, "?#")
}
