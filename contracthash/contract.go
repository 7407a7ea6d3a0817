package contracthash

import (
	"cmp"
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

// A Contract is what a decision token for one tool is bound to.
type Contract struct {
	ID             string
	DefinitionHash string
	HashAlg        canon.Algorithm // empty means Default
	Exclude        []string        // arguments that the action hash leaves out
}

// ContractOf returns the contract that a [Governed] tool declares, hashed under alg.
func ContractOf[T JSON](tool T, alg canon.Algorithm) (Contract, error) {
	v, err := parsed(tool)
	if err != nil {
		return Contract{}, err
	}
	if !Governed(v) {
		return Contract{}, errors.New("it declares no contract in annotations.cesteral")
	}
	entry, err := newEntry(v, alg)
	if err != nil {
		return Contract{}, err
	}
	return entry.Contract(v), nil
}

// Contract returns e's contract, with the excluded arguments that its tool declares.
func (e Entry) Contract(tool canon.Value) Contract {
	contract := Contract{ID: e.ContractID(), DefinitionHash: e.DefinitionHash, HashAlg: e.Algorithm()}
	for _, name := range contractBlock(tool).Get("executableArgsExclude").Elements() {
		if name.Kind() == canon.String {
			contract.Exclude = append(contract.Exclude, name.Text())
		}
	}
	return contract
}

// Contracts returns, by name, the contracts of the manifest's tools that need a token:
// all but those of the kind "read". It fails unless a server's tools agree with the
// manifest, so that a token for the released definition never approves another.
func (m *Manifest) Contracts(tools []canon.Value) (map[string]Contract, error) {
	results, err := m.Check(tools)
	if err != nil {
		return nil, err
	}
	for _, result := range results {
		if !result.Status.OK() {
			return nil, fmt.Errorf("the tools do not agree with the manifest: %q is %s", result.Tool, result.Status)
		}
	}
	byName, err := ToolsByName(tools)
	contracts := make(map[string]Contract, len(m.Tools))
	for _, entry := range m.Tools {
		if tool := byName[entry.ToolName]; contractBlock(tool).Get("kind").Text() != "read" {
			contracts[entry.ToolName] = entry.Contract(tool)
		}
	}
	return contracts, err
}

func (c Contract) algorithm() canon.Algorithm { return cmp.Or(c.HashAlg, Default) }

// actionHash hashes a call's executable arguments; absent ones are {}. It refuses a
// number that the canonical form changes, since Go would tell apart two calls that
// share a hash.
func (c Contract) actionHash(args canon.Value) (string, error) {
	if !args.Exists() {
		return ActionHash([]byte("{}"), c.algorithm())
	}
	executable, err := ExecutableArgs(args, c.Exclude)
	if err == nil {
		err = executable.CheckExact()
	}
	if err != nil {
		return "", err
	}
	return ActionHash(executable, c.algorithm())
}
