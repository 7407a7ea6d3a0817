package identity

import (
	"fmt"
	"strings"

	"github.com/kedge-acdp/kedge/internal/textfile"
)

// HasToken reports whether the user reads with a static token.
func (u *User) HasToken() bool { return u.tokenPath != "" }

// Token returns the static token of --token-file, or "". It takes a file and never a
// variable, which every child process would inherit.
func (u *User) Token() (string, error) {
	path := u.tokenPath
	if path == "" {
		return "", nil
	}
	text, err := textfile.ReadSmall(path)
	if err != nil {
		return "", fmt.Errorf("--token-file: %w", err)
	}
	token := strings.TrimSpace(string(text))
	if token == "" || strings.ContainsFunc(token, func(c rune) bool { return c <= ' ' || c > '~' }) {
		return "", fmt.Errorf("--token-file: %s must hold one token and nothing else", path)
	}
	return token, nil
}
