// Package a2aartifact is the format of RFC-ACDP-0022: an A2A agent's signed statement
// that it made an artifact. It reads A2A's JSON, and needs no A2A library.
package a2aartifact

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/internal/format/provenance"
	"github.com/kedge-acdp/kedge/internal/format/toolresult"
)

const (
	// Version is the record_version.
	Version = "acdp-a2a-artifact/1"
	// RecordKey is the member of a body's metadata that holds the record.
	RecordKey = "acdp:a2a"

	agentRole = "ROLE_AGENT"
)

// labels are the members that a record may copy from its artifact, up to so many characters.
var labels = []struct {
	name string
	most int
}{{"name", 256}, {"description", 1024}}

// reservedTypes have metadata that is a record of another kind.
var reservedTypes = []string{toolresult.Type, "acdp:trust-list", "acdp:key-attestation", "key-revocation", "acdp:key-revocation"}

var recordShape = provenance.Shape{
	"record_version":       provenance.IsOneOf(Version),
	"a2a_protocol_version": provenance.IsText(64),
	"artifact_id_hash":     provenance.IsHash,
	"task_id_hash":         provenance.IsHash,
	"context_id_hash":      provenance.IsHash,
	"parts_hash":           provenance.IsHash,
	"salted":               provenance.IsBool,
	"embedded":             provenance.IsBool,
	"role":                 provenance.Optional(provenance.IsOneOf(agentRole)),
	"name":                 provenance.Optional(provenance.IsText(labels[0].most)),
	"description":          provenance.Optional(provenance.IsText(labels[1].most)),
	"completed_at":         provenance.IsTime,
}

// RecordIn returns the record in a body.
func RecordIn(signed *acdp.Record) canon.Value { return signed.Metadata().Get(RecordKey) }

// CheckType refuses a type that the body of an artifact must not have.
func CheckType(bodyType string) error {
	if slices.Contains(reservedTypes, bodyType) {
		return fmt.Errorf("the type %s cannot be that of an artifact", bodyType)
	}
	return nil
}

// CheckRecord refuses a record that is not of this Version.
func CheckRecord(bodyType string, record canon.Value) error {
	if err := recordShape.Check(record); err != nil {
		return fmt.Errorf("not an %s record: %w", Version, err)
	}
	if !record.Get("salted").Bool() && !record.Get("embedded").Bool() {
		return errors.New("its parts are neither salted nor embedded")
	}
	return CheckType(bodyType)
}

// A Completion is an artifact as its agent finished it.
type Completion struct {
	Protocol                      string // the version of A2A
	ArtifactID, TaskID, ContextID string
	Name, Description             string      // empty if they are not to be recorded
	Parts                         canon.Value // from Normalize
	Embedded                      bool
	At                            time.Time
}

// Record returns the record of a completion.
func (c Completion) Record(salt []byte) (map[string]any, error) {
	partsHash, err := hashParts(salt, c.Parts, !c.Embedded)
	record := map[string]any{
		"record_version":       Version,
		"a2a_protocol_version": c.Protocol,
		"artifact_id_hash":     hashID(salt, c.ArtifactID),
		"task_id_hash":         hashID(salt, c.TaskID),
		"context_id_hash":      hashID(salt, c.ContextID),
		"parts_hash":           partsHash,
		"salted":               !c.Embedded,
		"embedded":             c.Embedded,
		"completed_at":         acdp.FormatTime(c.At),
	}
	for i, text := range []string{c.Name, c.Description} {
		if text != "" {
			record[labels[i].name] = provenance.Truncate(text, labels[i].most)
		}
	}
	return record, err
}

func hashParts(salt []byte, parts canon.Value, salted bool) (string, error) {
	if !salted {
		salt = nil
	}
	return provenance.Hash(salt, parts, nil)
}

// hashID returns "", which no record has, for an id that is not UTF-8.
func hashID(salt []byte, id string) string {
	value, err := canon.From(id)
	if err != nil {
		return ""
	}
	hash, _ := provenance.Hash(salt, value, nil) // a string has a canonical form
	return hash
}

// CompareArtifact says why a record is not of an artifact. It is
// provenance.ErrAmbiguousHash only if all else fits.
func CompareArtifact(record canon.Value, salt []byte, artifact canon.Value) error {
	if err := checkSpelling(artifact); err != nil {
		return err
	}
	parts, err := Normalize(artifact.Get("parts"))
	if err != nil {
		return err
	}
	if hash, _ := hashParts(salt, parts, record.Get("salted").Bool()); hash != record.Get("parts_hash").Text() {
		return errors.New("the record is authentic, but it is of other parts")
	}
	if hashID(salt, artifact.Get("artifactId").Text()) != record.Get("artifact_id_hash").Text() {
		return errors.New("the record is of an artifact with another id")
	}
	for _, label := range labels {
		if signed := record.Get(label.name); signed.Exists() && signed.Text() != provenance.Truncate(artifact.Get(label.name).Text(), label.most) {
			return fmt.Errorf("the record is of an artifact with another %s", label.name)
		}
	}
	if role := artifact.Get("role"); record.Get("role").Exists() && isSet(role) && role.Text() != agentRole && role.Text() != "ROLE_UNSPECIFIED" {
		return errors.New("the record is of an artifact with another role")
	}
	return provenance.Ambiguous(artifact.Get("parts").CheckExact())
}

// CompareTask says why a record is not of a task. An empty id is not compared.
func CompareTask(record canon.Value, salt []byte, taskID, contextID string) error {
	switch {
	case taskID != "" && hashID(salt, taskID) != record.Get("task_id_hash").Text():
		return errors.New("the record is of another task")
	case contextID != "" && hashID(salt, contextID) != record.Get("context_id_hash").Text():
		return errors.New("the record is of a task in another context")
	}
	return nil
}

// UnsignedLabels names the labels of an artifact that its record lacks, or cuts short.
func UnsignedLabels(record, artifact canon.Value) (names []string) {
	for _, label := range labels {
		if artifact.Get(label.name).Text() != record.Get(label.name).Text() {
			names = append(names, label.name)
		}
	}
	return names
}
