package records

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"strings"

	"github.com/kedge-acdp/kedge/anchor"
	"github.com/kedge-acdp/kedge/internal/cli/console"
	"github.com/kedge-acdp/kedge/internal/cli/exit"
)

// artifactHelp explains an ARTIFACT argument in a command's long help.
const artifactHelp = `ARTIFACT is [SCHEME=]PATH or [SCHEME=]sha256:HEX. The PATH - is standard input, and a
leading ./ or / makes the whole argument a path. The schemes:

  kedge.file        the bytes of any file (the default for a file)
  kedge.dir         the names and bytes of a folder's files (the default for a folder)
  kedge.git-commit  a commit, as REPOSITORY#REVISION
  kedge.oci         a container image, as NAME@sha256:HEX
  kedge.json        a JSON document, whatever its layout
  kedge.mcp-tool    an MCP tool's definition; FILE#NAME picks one from a list
  kedge.mcp-lock    a server's entry in a lock file; FILE#NAME picks one of several
  macp.commitment   a MACP commitment, as JSON or protobuf
  seam.decision     a disclosed Seam decision record

Any other scheme can be given with a digest.`

// readArtifact returns the digest that an ARTIFACT argument stands for. If the error
// is anchor.ErrCannotVerify, the digest still names its scheme and can be checked.
func readArtifact(ctx context.Context, stdio *console.Console, argument string) (digest anchor.Digest, err error) {
	switch scheme, source := splitArtifact(argument); {
	case isDigest(source):
		digest, err = anchor.ParseDigest(scheme, source)
	case scheme == anchor.OCI{}.Name():
		digest, err = anchor.ParseImage(source)
	case scheme == anchor.GitCommit{}.Name() && source != "-":
		repository, revision := splitCommit(source)
		digest, err = anchor.DigestCommit(ctx, repository, revision)
	case scheme == anchor.Dir{}.Name():
		return anchor.DigestDir(ctx, source)
	default:
		return readFileArtifact(ctx, stdio, scheme, source)
	}
	return digest, exit.InFile(argument, err)
}

func readFileArtifact(ctx context.Context, stdio *console.Console, scheme, source string) (anchor.Digest, error) {
	schemes, path := artifactSchemes(scheme, source)
	file, err := stdio.Open(path)
	switch {
	case errors.Is(err, fs.ErrNotExist) && strings.Contains(path, "@sha256:"):
		return anchor.Digest{}, exit.WithFix(err, "an image is kedge.oci=NAME@sha256:HEX")
	case errors.Is(err, fs.ErrNotExist):
		return anchor.Digest{}, exit.WithFix(err, "an artifact is [SCHEME=]FILE or [SCHEME=]sha256:HEX; write ./NAME for a file with = in its name")
	case err != nil:
		return anchor.Digest{}, err
	}
	defer file.Close()

	bar := stdio.Stderr.ByteProgress(path, artifactSize(file))
	defer bar.Close()
	digest, err := schemes.Digest(scheme, artifactReader{ctx, file, bar})
	if errors.Is(err, anchor.ErrAmbiguous) {
		return digest, exit.WithFix(exit.InFile(path, err), "pick one with %s=%s#NAME", scheme, path)
	}
	return digest, exit.InFile(path, err)
}

func splitArtifact(argument string) (scheme, source string) {
	if scheme, source, found := strings.Cut(argument, "="); found && anchor.ValidScheme(scheme) {
		return scheme, source
	}
	if info, err := os.Stat(argument); err == nil && info.IsDir() && argument != "-" && !isDigest(argument) {
		return anchor.Dir{}.Name(), argument
	}
	return anchor.File{}.Name(), argument
}

func isDigest(source string) bool { return strings.HasPrefix(strings.ToLower(source), "sha256:") }

func splitCommit(source string) (repository, revision string) {
	if i := strings.LastIndexByte(source, '#'); i >= 0 {
		return source[:i], source[i+1:]
	}
	return source, "HEAD"
}

// artifactSchemes returns the schemes set up for the #NAME of a source, and its path.
func artifactSchemes(scheme, source string) (schemes anchor.Schemes, path string) {
	picks := scheme == anchor.MCPTool{}.Name() || scheme == anchor.MCPLock{}.Name()
	i := strings.LastIndexByte(source, '#')
	if !picks || i < 0 {
		return anchor.Builtin(), source
	}
	name := source[i+1:]
	return append(anchor.Builtin(), anchor.MCPTool{Tool: name}, anchor.MCPLock{Server: name}), source[:i]
}

// artifactSize returns -1 for a stream of unknown length.
func artifactSize(stream io.Reader) int64 {
	if file, ok := stream.(*os.File); ok {
		if info, err := file.Stat(); err == nil && info.Mode().IsRegular() && info.Size() > 0 {
			return info.Size()
		}
	}
	return -1
}

// An artifactReader shows the progress of a long read, and lets Ctrl-C end it.
type artifactReader struct {
	ctx      context.Context
	stream   io.Reader
	progress io.Writer
}

func (r artifactReader) Read(p []byte) (int, error) {
	if err := context.Cause(r.ctx); err != nil {
		return 0, err
	}
	n, err := r.stream.Read(p)
	_, _ = r.progress.Write(p[:n]) // a file may outgrow its bar
	return n, err
}
