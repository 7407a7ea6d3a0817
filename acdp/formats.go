package acdp

import (
	"net/url"
	"regexp"
	"strings"
	"sync"
)

// The formats that every record has several of are matched by hand: regular
// expressions for them would cost as much as the signature check.

const (
	idRule       = "must be acdp://, a host name, a slash and a version 4 UUID, all in lower case"
	lineageRule  = "must be lin:sha256: and 64 lower-case hex digits"
	hostnameRule = "must be a host name in lower case, without a scheme or a port"

	lower  = "abcdefghijklmnopqrstuvwxyz"
	upper  = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
	digits = "0123456789"
)

var (
	hashText      = formatted(IsHash, "must be sha256: and 64 lower-case hex digits")
	idText        = formatted(isID, idRule)
	lineageText   = formatted(isLineageID, lineageRule)
	hostnameText  = formatted(isHostname, hostnameRule)
	uuidText      = formatted(isUUID, "must be a UUID in lower case")
	didText       = formatted(IsDID, "must be a DID, such as did:web:example.com")
	didURLText    = formatted(isDIDURL, "must be a DID URL, such as did:web:example.com#key-1")
	timeText      = formatted(isTime, "must be a time in UTC, such as 2026-03-01T09:00:00.250Z")
	exactTimeText = formatted(isExactTime, "must be a time in UTC with exactly three decimals, such as 2026-03-01T09:00:00.250Z")
	uriText       = formatted(isURI, "must be an absolute URI")
	versionText   = formatted(isVersion, "must be three numbers with dots between them, such as 0.5.0")
	schemeText    = formatted(IsScheme, "must be two or more lower-case names with dots between them, such as kedge.file")
	tagText       = formatted(IsTag, "must be 1 to 100 letters, digits and _ . - that begin with a letter or a digit")
	typeText      = formatted(IsType, "must be data_snapshot, analysis, prediction, alert, key-revocation, or namespace:name in lower case")
	wordText      = formatted(isWord, "must be 1 to 64 lower-case letters, digits and _ that begin with a letter")
	algorithmText = formatted(isAlgorithm, "must be 2 to 64 lower-case letters, digits and - that begin with a letter")
	base64Text    = formatted(isBase64, "must be 8 to 8192 characters of base64")
	logIDText     = matching(`^did:web:[a-zA-Z0-9.%:-]+/log/[a-z0-9-]{1,32}$`, "must be a did:web, /log/ and a name")
)

type alphabet [256]bool

func alphabetOf(characters string) *alphabet {
	var a alphabet
	for i := range len(characters) {
		a[characters[i]] = true
	}
	return &a
}

// spells reports whether text is one or more characters of a.
func (a *alphabet) spells(text string) bool {
	for i := range len(text) {
		if !a[text[i]] {
			return false
		}
	}
	return text != ""
}

// spellsName is spells for text that must begin with a lower-case letter.
func (a *alphabet) spellsName(text string) bool {
	return a.spells(text) && 'a' <= text[0] && text[0] <= 'z'
}

var (
	digitAlphabet  = alphabetOf(digits)
	hexAlphabet    = alphabetOf(digits + "abcdef")
	methodAlphabet = alphabetOf(lower + digits)
	labelAlphabet  = alphabetOf(lower + digits + "-")
	wordAlphabet   = alphabetOf(lower + digits + "_")
	typeAlphabet   = alphabetOf(lower + digits + "_-")
	schemeAlphabet = alphabetOf(lower + digits + "+.-")
	tagAlphabet    = alphabetOf(lower + upper + digits + "_.-")
	base64Alphabet = alphabetOf(lower + upper + digits + "+/")
	didAlphabet    = alphabetOf(lower + upper + digits + "._:%-")
	didURLAlphabet = alphabetOf(lower + upper + digits + "._:%-#/?=&")
	uriAlphabet    = alphabetOf(lower + upper + digits + "-._~:/?#[]@!$&'()*+,;=%")
)

// matching compiles its pattern on first use, which spares every program's start.
func matching(pattern, rule string) shape {
	compiled := sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
	return formatted(func(text string) bool { return compiled().MatchString(text) }, rule)
}

// IsHash reports whether text is sha256: and 64 lower-case hex digits.
func IsHash(text string) bool {
	digest, ok := strings.CutPrefix(text, hashPrefix)
	return ok && len(digest) == 64 && hexAlphabet.spells(digest)
}

// IsDID reports whether text has the form of a DID, of any method.
func IsDID(text string) bool { return isDIDOf(didAlphabet, text) }

func isDIDURL(text string) bool { return isDIDOf(didURLAlphabet, text) }

func isDIDOf(a *alphabet, text string) bool {
	rest, ok := strings.CutPrefix(text, "did:")
	method, name, _ := strings.Cut(rest, ":")
	return ok && len(text) <= 2048 && methodAlphabet.spells(method) && a.spells(name)
}

// IsType reports whether text is a standard record type or a namespaced one.
func IsType(text string) bool {
	switch text {
	case TypeAlert, TypeAnalysis, TypeDataSnapshot, TypeKeyRevocation, TypePrediction:
		return true
	}
	namespace, name, _ := strings.Cut(text, ":")
	return wordAlphabet.spellsName(namespace) && typeAlphabet.spellsName(name)
}

func isLineageID(text string) bool {
	hash, ok := strings.CutPrefix(text, lineagePrefix)
	return ok && IsHash(hash)
}

func isID(text string) bool {
	rest, ok := strings.CutPrefix(text, idPrefix)
	authority, uuid, _ := strings.Cut(rest, "/")
	return ok && isHostname(authority) && isUUID(uuid) && uuid[14] == '4' && strings.ContainsAny(uuid[19:20], "89ab")
}

func isUUID(text string) bool {
	for _, length := range [...]int{8, 4, 4, 4} {
		group, rest, _ := strings.Cut(text, "-")
		if len(group) != length || !hexAlphabet.spells(group) {
			return false
		}
		text = rest
	}
	return len(text) == 12 && hexAlphabet.spells(text)
}

func isHostname(text string) bool {
	for label := range strings.SplitSeq(text, ".") {
		if !labelAlphabet.spells(label) || label[0] == '-' || label[len(label)-1] == '-' {
			return false
		}
	}
	return len(text) <= 253
}

// IsScheme reports whether text has the form of an anchor scheme.
func IsScheme(text string) bool {
	for name := range strings.SplitSeq(text, ".") {
		if !labelAlphabet.spellsName(name) {
			return false
		}
	}
	return strings.Contains(text, ".")
}

func isVersion(text string) bool {
	for number := range strings.SplitSeq(text, ".") {
		if !digitAlphabet.spells(number) {
			return false
		}
	}
	return strings.Count(text, ".") == 2
}

// IsTag reports whether text can be a tag.
func IsTag(text string) bool {
	return len(text) <= 100 && tagAlphabet.spells(text) && !strings.ContainsAny(text[:1], "_.-")
}

func isWord(text string) bool { return len(text) <= 64 && wordAlphabet.spellsName(text) }

func isAlgorithm(text string) bool {
	return 2 <= len(text) && len(text) <= 64 && labelAlphabet.spellsName(text)
}

func isBase64(text string) bool {
	return 8 <= len(text) && len(text) <= 8192 && base64Alphabet.spells(strings.TrimRight(text, "="))
}

func isTime(text string) bool {
	_, ok := parseTime(text)
	return ok
}

func isExactTime(text string) bool { return len(text) == len(timeLayout) && isTime(text) }

func hasURIScheme(text string) bool {
	scheme, _, ok := strings.Cut(text, ":")
	return ok && schemeAlphabet.spellsName(scheme)
}

func isURI(text string) bool {
	// url.Parse alone would take spaces and characters outside ASCII.
	if !uriAlphabet.spells(text) {
		return false
	}
	parsed, err := url.Parse(text)
	return err == nil && parsed.IsAbs()
}
