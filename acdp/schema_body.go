package acdp

import (
	"maps"
	"regexp"
	"strings"

	"golang.org/x/mod/semver"

	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/did"
)

// The protocol's limits on one record.
const (
	MaxRequestBytes  = 1 << 20
	MaxEmbeddedBytes = 64 << 10
	MaxAnchors       = 100

	maxMetadataBytes = 64 << 10
	maxMetadataDepth = 8
)

// requestSchema and bodySchema are the protocol's two JSON Schemas for a record.
var (
	requestSchema = allOf(
		closed(producerMembers(members{
			"lineage_id?":      lineageText,
			"ctx_id?":          assignedByRegistry,
			"origin_registry?": assignedByRegistry,
			"created_at?":      assignedByRegistry,
		})),
		versionFitsSupersedes, audienceFitsVisibility, firstVersionNamesNoLineage,
	)
	bodySchema = allOf(
		open(producerMembers(members{
			"lineage_id":      lineageText,
			"ctx_id":          idText,
			"origin_registry": hostnameText,
			"created_at":      timeText,
		})),
		versionFitsSupersedes, audienceFitsVisibility,
	)
	assignedByRegistry = forbidden("is assigned by the registry, so a request must not have it")
)

// requestShape and bodyShape add the rules that the RFCs give only in prose.
var (
	requestShape = allOf(requestSchema, metadataWithinLimits, periodRunsForward, keyDIDIsDeclared, anchorsAreDeclared, revocationIsWellFormed, keyAttestationFitsKey)
	bodyShape    = allOf(bodySchema, metadataWithinLimits, periodRunsForward, keyDIDIsDeclared, assignedFieldsAgree)
)

func producerMembers(others members) members {
	m := members{
		"acdp_version?":    versionText,
		"agent_id":         didText,
		"anchors?":         set(anchorShape, 1, MaxAnchors),
		"audience?":        set(didText, 0, 1000),
		"content_hash":     hashText,
		"contributors":     set(didText, 0, 100),
		"data_period?":     closed(members{"start": timeText, "end": timeText}),
		"data_refs":        list(dataRefShape, 0, unbounded),
		"derived_from":     set(idText, 0, 1000),
		"description?":     text(0, 5000),
		"domain?":          text(0, 200),
		"expires_at?":      timeText,
		"key_attestation?": closed(members{"ctx_id": idText, "content_hash": hashText}),
		"metadata?":        metadataShape,
		"schema_uri?":      uriText,
		"signature":        signatureShape,
		"summary?":         text(0, 1000),
		"supersedes":       nullOr(idText),
		"tags?":            set(tagText, 0, 200),
		"title":            text(1, 500),
		"type":             typeText,
		"version":          atLeast(1),
		"visibility":       oneOf(Public, Restricted, Private),
	}
	maps.Copy(m, others)
	return m
}

var anchorShape = open(members{"scheme": schemeText, "content_hash": hashText, "uri?": uriText})

var signatureShape = allOf(
	closed(members{"algorithm": algorithmText, "key_id": didURLText, "value": base64Text}),
	func(signature canon.Value) *violation {
		switch algorithm := did.Algorithm(signature.Get("algorithm").Text()); {
		case !isSupported(algorithm) || len(signature.Get("value").Text()) == 88:
			return nil
		case algorithm == did.P256:
			return &violation{path: "value", rule: "must be 88 characters: r and s in base64, not DER", code: InvalidSignature}
		}
		return broken("must be 88 characters: 64 bytes in base64").within("value")
	},
)

var dataRefShape = allOf(
	open(members{
		"type":            oneOf("primary_result", "raw_data", "supporting_info", "derived_data"),
		"description?":    text(0, 1000),
		"size_bytes?":     atLeast(0),
		"format?":         anyText,
		"schema_version?": anyText,
		"content_hash?":   hashText,
		"location?":       locationShape,
		"embedded?":       embeddedShape,
	}),
	func(ref canon.Value) *violation {
		if ref.Get("location").Exists() == ref.Get("embedded").Exists() {
			return broken("must have exactly one of location and embedded")
		}
		return nil
	},
)

var (
	credentialsInURI = regexp.MustCompile(`^[a-z][a-z0-9+.-]*://[^/?#@]+@`)
	locatorShape     = open(members{"scheme": schemeText})
	locationURIShape = allOf(
		text(3, 4096),
		formatted(hasURIScheme, "must begin with a URI scheme in lower case"),
		formatted(func(uri string) bool { return !strings.Contains(uri, "@") || !credentialsInURI.MatchString(uri) },
			"must not hold credentials: a record is permanent"),
	)
)

func locationShape(location canon.Value) *violation {
	if location.Kind() == canon.Object {
		return locatorShape(location)
	}
	return locationURIShape(location)
}

var embeddedShape = allOf(
	closed(members{"encoding": oneOf("json", "utf8", "base64"), "content": anything, "content_hash?": hashText}),
	func(embedded canon.Value) *violation {
		if embedded.Get("encoding").Text() != "json" && embedded.Get("content").Kind() != canon.String {
			return broken("must be a string unless the encoding is json").within("content")
		}
		return nil
	},
)

func metadataShape(metadata canon.Value) *violation {
	if metadata.Kind() != canon.Object || metadata.Len() > 100 {
		return broken("must be an object with at most 100 members")
	}
	return nil
}

func versionFitsSupersedes(body canon.Value) *violation {
	if first := intOf(body.Get("version")) == 1; first != (body.Get("supersedes").Kind() == canon.Null) {
		return broken("must be null in version 1, and a ctx_id in every later version").within("supersedes")
	}
	return nil
}

func audienceFitsVisibility(body canon.Value) *violation {
	switch visibility, readers := Visibility(body.Get("visibility").Text()), body.Get("audience").Len(); {
	case visibility == Restricted && readers == 0:
		return broken("must name at least one reader of a restricted record").within("audience")
	case visibility == Public && readers > 0:
		return broken("must be empty in a public record").within("audience")
	}
	return nil
}

func firstVersionNamesNoLineage(request canon.Value) *violation {
	if intOf(request.Get("version")) == 1 && request.Get("lineage_id").Exists() {
		return broken("is assigned by the registry, so version 1 must not have it").within("lineage_id")
	}
	return nil
}

func metadataWithinLimits(body canon.Value) *violation {
	switch metadata := body.Get("metadata"); {
	case len(metadata.Raw()) > maxMetadataBytes:
		return broken("must have at most %d bytes in canonical form", maxMetadataBytes).within("metadata")
	case metadata.Depth() > maxMetadataDepth:
		return broken("must nest at most %d levels deep", maxMetadataDepth).within("metadata")
	}
	return nil
}

func periodRunsForward(body canon.Value) *violation {
	if period := (fields{body}).DataPeriod(); period.Start.After(period.End) {
		return broken("must not end before it starts").within("data_period")
	}
	return nil
}

// declares reports whether a document's acdp_version is at least version. A
// document without one is 0.1.0.
func declares(document canon.Value, version string) bool {
	declared := document.Get("acdp_version").Text()
	return declared == Version || semver.Compare("v"+declared, "v"+version) >= 0
}

func keyDIDIsDeclared(body canon.Value) *violation {
	if did.IsKey(body.Get("agent_id").Text()) && !declares(body, "0.2.0") {
		return broken("must be 0.2.0 or later where agent_id is a did:key").within("acdp_version")
	}
	return nil
}

func anchorsAreDeclared(request canon.Value) *violation {
	if request.Get("anchors").Exists() && !declares(request, "0.5.0") {
		return broken("must be 0.5.0 or later in a record with anchors").within("acdp_version")
	}
	return nil
}

// assignedFieldsAgree checks the fields outside the signature as far as they
// follow from each other.
func assignedFieldsAgree(body canon.Value) *violation {
	switch f := (fields{body}); {
	case body.Get("origin_registry").Text() != f.ID().Authority():
		return broken("must be the authority of ctx_id").within("origin_registry")
	case f.Version() == 1 && f.Lineage() != f.ID().Lineage():
		return broken("must derive from the ctx_id of version 1").within("lineage_id")
	}
	return nil
}
