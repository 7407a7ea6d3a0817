package anchor

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
)

// GitCommit is the scheme kedge.git-commit: the SHA-256 of what git cat-file commit prints.
type GitCommit struct{}

// Name implements [Scheme].
func (GitCommit) Name() string { return "kedge.git-commit" }

// Digest implements [Scheme] for a commit's text.
func (s GitCommit) Digest(artifact io.Reader) (Digest, error) {
	const opening = "tree "
	hash := sha256.New()
	start, err := io.ReadAll(io.LimitReader(io.TeeReader(artifact, hash), int64(len(opening))))
	if err == nil && string(start) != opening {
		return Digest{}, cannotVerify("this is not a commit as git cat-file commit prints it")
	}
	if _, restErr := io.Copy(hash, artifact); err != nil || restErr != nil {
		return Digest{}, cmp.Or(err, restErr)
	}
	return NewDigest(s.Name(), [sha256.Size]byte(hash.Sum(nil))), nil
}

// DigestCommit returns the kedge.git-commit digest of a revision, such as HEAD or a tag,
// of the repository in a folder. It runs git, and fetches nothing.
func DigestCommit(ctx context.Context, repository, revision string) (Digest, error) {
	if repository == "" || revision == "" {
		return Digest{}, errors.New("a commit needs both a repository and a revision")
	}
	// A replacement would let one commit pass under another's id.
	git := exec.CommandContext(ctx, "git", "-C", repository, "--no-replace-objects", "-c", "core.warnAmbiguousRefs=true",
		"cat-file", "commit", "--end-of-options", revision)
	git.Env = append(slices.DeleteFunc(os.Environ(), choosesRepository), "GIT_NO_LAZY_FETCH=1", "LC_ALL=C")
	var complaints strings.Builder
	git.Stderr = &complaints
	commit, err := git.Output()
	complaint, _, _ := strings.Cut(strings.TrimSpace(complaints.String()), "\n")
	switch {
	case err != nil && complaint == "":
		return Digest{}, fmt.Errorf("running git: %w", err)
	case err != nil:
		return Digest{}, fmt.Errorf("git: %s", strings.TrimPrefix(complaint, "fatal: "))
	case strings.Contains(complaints.String(), "is ambiguous"):
		return Digest{}, fmt.Errorf("%s names more than one thing: write refs/tags/%[1]s or refs/heads/%[1]s", revision)
	}
	return GitCommit{}.Digest(bytes.NewReader(commit))
}

// choosesRepository is true of the variables that git sets in a hook, and that outrank -C.
func choosesRepository(variable string) bool {
	name, _, _ := strings.Cut(variable, "=")
	return name == "GIT_DIR" || name == "GIT_COMMON_DIR" || name == "GIT_WORK_TREE"
}
