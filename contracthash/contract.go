package contracthash

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"

	"github.com/kedge-acdp/kedge/canon"
)

var (
	slugPattern       = regexp.MustCompile(`^[a-z0-9_]{1,40}$`)
	contractIDPattern = regexp.MustCompile(`^([a-z0-9_]{1,40})\.([a-z0-9_]{1,40})\.v([0-9]+)$`)
)

// contractBlock returns a tool's annotations.cesteral.
func contractBlock(tool canon.Value) canon.Value {
	return tool.Get("annotations").Get("cesteral")
}

// Governed reports whether a tool declares a contract in annotations.cesteral.
// Only such tools appear in a manifest.
func Governed(tool canon.Value) bool {
	kind := contractBlock(tool).Kind()
	return kind != canon.Missing && kind != canon.Null
}

// newEntry reads and cross-checks the contract of a governed tool.
func newEntry(tool canon.Value, alg canon.Algorithm) (Entry, error) {
	block := contractBlock(tool)
	id := contractIDPattern.FindStringSubmatch(block.Get("contractId").Text())
	if id == nil {
		return Entry{}, errors.New("annotations.cesteral.contractId must be PLATFORM.TOOL.vN, with slugs of 1 to 40 of a-z, 0-9 and _")
	}
	entry := Entry{ToolName: tool.Get("name").Text(), PlatformSlug: id[1], ToolSlug: id[2], SchemaVersion: id[3]}
	if version, ok := block.Get("schemaVersion").Int(); !ok || strconv.FormatInt(version, 10) != entry.SchemaVersion {
		return Entry{}, fmt.Errorf("annotations.cesteral.schemaVersion must be the number %s, as in the contractId", entry.SchemaVersion)
	}
	for i, field := range []string{"contractPlatformSlug", "contractToolSlug"} {
		if slug := block.Get(field); slug.Exists() && slug.Text() != id[i+1] {
			return Entry{}, fmt.Errorf("annotations.cesteral.%s must be %q, as in the contractId", field, id[i+1])
		}
	}
	if alg != Default {
		entry.HashAlg = alg
	}
	var err error
	entry.DefinitionHash, err = DefinitionHash(tool, alg)
	return entry, err
}
