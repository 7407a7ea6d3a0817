package anchor

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"strings"

	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/contracthash"
)

// MCPTool is the scheme kedge.mcp-tool: an MCP tool's definition hash. Its anchors
// also carry the tool's name and the hash_alg. The artifact is a tool, or any list
// that [contracthash.Tools] reads.
type MCPTool struct {
	Tool      string          // which tool, where the artifact lists several
	Algorithm canon.Algorithm // for new anchors; empty means contracthash.Default
}

// Name implements [Scheme].
func (MCPTool) Name() string { return "kedge.mcp-tool" }

// Digest implements [Scheme].
func (s MCPTool) Digest(artifact io.Reader) (Digest, error) {
	document, err := readJSON(artifact)
	if err != nil {
		return Digest{}, err
	}
	tools, err := contracthash.Tools(document)
	if err != nil {
		return Digest{}, contentError{err}
	}
	byName, err := contracthash.ToolsByName(tools)
	if err != nil {
		return Digest{}, contentError{err}
	}
	tool, err := choose("tool", byName, s.Tool)
	if err != nil {
		return Digest{}, err
	}
	return ToolDigest(tool, cmp.Or(s.Algorithm, contracthash.Default))
}

// ToolDigest returns the kedge.mcp-tool digest of a parsed tool.
func ToolDigest(tool canon.Value, alg canon.Algorithm) (Digest, error) {
	hash, err := contracthash.DefinitionHash(tool, alg)
	if err != nil {
		return Digest{}, contentError{err}
	}
	digest := Digest{
		Scheme:      MCPTool{}.Name(),
		Hash:        hashPrefix + hash,
		Extra:       map[string]any{"name": strings.Clone(tool.Get("name").Text()), "hash_alg": string(alg)},
		byAlgorithm: map[canon.Algorithm]string{alg: hashPrefix + hash},
	}
	other := canon.RFC8785
	if alg == other {
		other = canon.CesteralV1
	}
	if hash, err := contracthash.DefinitionHash(tool, other); err == nil {
		digest.byAlgorithm[other] = hashPrefix + hash
	}
	return digest, nil
}

func algorithmOf(anchor canon.Value) canon.Algorithm {
	if name := anchor.Get("hash_alg"); name.Exists() {
		return canon.Algorithm(name.Text())
	}
	return contracthash.Default
}

// MCPLock is the scheme kedge.mcp-lock: the SHA-256 of the RFC 8785 form of one
// server's entry in a lock file. The artifact is the lock file, or the entry alone.
type MCPLock struct {
	Server string // which server, where the lock file holds several
}

// Name implements [Scheme].
func (MCPLock) Name() string { return "kedge.mcp-lock" }

// Digest implements [Scheme].
func (s MCPLock) Digest(artifact io.Reader) (Digest, error) {
	entry, err := readJSON(artifact)
	if err != nil {
		return Digest{}, err
	}
	if servers := entry.Get("servers"); servers.Exists() || s.Server != "" {
		if entry, err = choose("server", maps.Collect(servers.Members()), s.Server); err != nil {
			return Digest{}, err
		}
	}
	return LockDigest(entry)
}

// LockDigest returns the kedge.mcp-lock digest of one server's parsed entry.
func LockDigest(entry canon.Value) (Digest, error) {
	if !entry.Get("tools").Exists() {
		return Digest{}, cannotVerify("not a server's entry in a lock file: it has no tools")
	}
	return canonicalDigest(MCPLock{}.Name(), entry)
}

// ErrAmbiguous reports an artifact with several tools or servers, and no name to
// choose one by.
var ErrAmbiguous = errors.New("not one artifact")

// choose returns the named part of an artifact, or without a name its only part.
func choose(kind string, parts map[string]canon.Value, name string) (canon.Value, error) {
	if name == "" && len(parts) == 1 {
		for _, only := range parts {
			return only, nil
		}
	}
	switch part := parts[name]; {
	case part.Exists():
		return part, nil
	case len(parts) == 0:
		return part, cannotVerify("it holds no %s", kind)
	case name == "":
		return part, fmt.Errorf("%w: it holds %d %ss", ErrAmbiguous, len(parts), kind)
	default:
		return part, cannotVerify("it holds no %s named %q", kind, name)
	}
}
