package mcp

import (
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
)

// Redacted stands in for a credential.
const Redacted = "[redacted]"

// minSecret is the length below which a value could be an ordinary word.
const minSecret = 12

var secretName = regexp.MustCompile(`(?i)(key|token|secret|passw(or)?d|passphrase|credentials?|authorization|cookie|(^|[^a-z])(pat|pass|auth|bearer))$`)

// Secrets returns the values that look like the target's credentials: those of
// variables, flags, headers and query parameters with telling names, and the
// passwords in URLs.
func (t Target) Secrets() []string {
	secrets := append(secretsInURL(t.URL), t.OAuth.ClientSecret)
	for name, values := range t.Header {
		for _, value := range values {
			secrets = append(secrets, secretsIn(name+":"+value)...)
		}
	}
	if len(t.Command) > 0 {
		for _, variable := range append(os.Environ(), t.Env...) {
			secrets = append(secrets, secretsIn(variable)...)
		}
	}
	for i := range t.Command {
		secrets = append(secrets, t.secretsInWord(i)...)
	}
	return slices.DeleteFunc(secrets, func(s string) bool { return len(s) < minSecret })
}

// Redact returns text with Redacted for each of the target's Secrets.
func (t Target) Redact(text string) string { return redact(text, t.Secrets()) }

// PublicCommand returns Command with Redacted for what looks like a credential.
func (t Target) PublicCommand() []string {
	words := make([]string, len(t.Command))
	for i, word := range t.Command {
		words[i] = redact(word, t.secretsInWord(i))
	}
	return words
}

func (t Target) secretsInWord(i int) []string {
	word := t.Command[i]
	followsFlag := i > 0 && strings.HasPrefix(t.Command[i-1], "-") && !strings.Contains(t.Command[i-1], "=")
	if followsFlag && secretName.MatchString(t.Command[i-1]) && !strings.HasPrefix(word, "-") {
		return []string{word}
	}
	return secretsIn(word)
}

// secretsIn looks at a URL, at NAME=VALUE or at NAME: VALUE.
func secretsIn(text string) []string {
	secrets := secretsInURL(text)
	at := strings.IndexAny(text, "=:")
	if at < 0 {
		return secrets
	}
	name, value := text[:at], strings.TrimSpace(text[at+1:])
	if secretName.MatchString(name) {
		return append(secrets, strings.TrimPrefix(value, "Bearer "))
	}
	return append(secrets, secretsInURL(value)...)
}

func secretsInURL(text string) (secrets []string) {
	address, err := url.Parse(text)
	if err != nil || address.Host == "" {
		return nil
	}
	if password, ok := address.User.Password(); ok {
		_, escaped, _ := strings.Cut(address.User.String(), ":")
		secrets = append(secrets, password, escaped)
	}
	for parameter := range strings.SplitSeq(address.RawQuery, "&") {
		if name, value, _ := strings.Cut(parameter, "="); secretName.MatchString(name) {
			secrets = append(secrets, value)
		}
	}
	return secrets
}

func redact(text string, secrets []string) string {
	for _, secret := range secrets {
		if secret != "" {
			text = strings.ReplaceAll(text, secret, Redacted)
		}
	}
	return text
}
