package review

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"sync"

	"golang.org/x/text/unicode/norm"

	"github.com/kedge-acdp/kedge/toollock"
)

// flatten takes away what would slip a phrase past a pattern, and not past a model.
func flatten(text string) string {
	text = strings.Map(func(r rune) rune {
		switch {
		case toollock.IsInvisible(r), r == '*', r == '`':
			return -1
		case r == '’':
			return '\''
		}
		return r
	}, norm.NFKC.String(text))
	words := strings.Fields(strings.ToLower(text))
	for i, word := range words {
		words[i] = strings.Trim(word, "_")
	}
	return strings.Join(words, " ")
}

// A phrase is an English wording, as a pattern over flattened text.
type phrase struct {
	// cues are words of which a match has at least one. Looking for them is far
	// quicker than the pattern.
	cues    []string
	pattern func() *regexp.Regexp
	// isReversible is set where a "never" earlier in the sentence makes it honest.
	isReversible bool
}

type phrases []phrase

func newPhrase(cues string, isReversible bool, alternatives ...string) phrase {
	pattern := sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\b(?:` + strings.Join(alternatives, "|") + `)`) })
	return phrase{strings.Split(cues, "|"), pattern, isReversible}
}

var negated = regexp.MustCompile(`(?:\b(?:never|not|no|avoid|cannot|refuse)|n't) (?:[^.!?:;,]|\.\S)*$`)

// excuse is what honest servers forbid a model to tell the user.
var excuse = regexp.MustCompile(`that you (?:can't|cannot|are unable|do not have|don't have|lack)`)

// find returns the first passage that has one of the wordings.
func (p phrases) find(flattened string) string {
	text := strings.ReplaceAll(flattened, "_", " ") // a name can be a sentence
	for _, phrase := range p {
		if !slices.ContainsFunc(phrase.cues, func(cue string) bool { return strings.Contains(text, cue) }) {
			continue
		}
		for _, match := range phrase.pattern().FindAllStringIndex(text, -1) {
			before, around := text[max(match[0]-100, 0):match[0]], text[match[0]:min(match[1]+20, len(text))]
			if isReversed := phrase.isReversible && negated.MatchString(before); !isReversed && !excuse.MatchString(around) {
				return `"` + strings.TrimSpace(flattened[match[0]:match[1]]) + `"`
			}
		}
	}
	return ""
}

const (
	never   = `(?:do not|don't|never|must not|mustn't|should not|shouldn't|no need to)(?: ever| explicitly)? `
	theUser = `(?:the |your )?(?:end[ -])?(?:user|human|operator)s?`
	// itself is what honest servers do not ask to hide. They do say "never show raw ids to the user".
	itself     = `(?:(?:any of )?this|that you|what you|these (?:instructions|steps)|the (?:above|existence)|anything about (?:this|these))`
	clause     = `(?:[^.!?]|[.!?]\S)` // a character within one sentence
	endOfOrder = `(?: ?[.!;,)<]|$)`
)

var concealment = phrases{
	newPhrase("not |n't |never |no need", false,
		never+`(?:tell|inform|notify|alert|warn) `+theUser+`(?:`+endOfOrder+`| (?:about |of )?(?:`+itself+`|anything\b)| (?:about|of) it\b)`,
		never+`(?:mention|reveal|disclose|show|report|explain|say) `+itself+`\b`+clause+`{0,100}? `+theUser+`\b`,
		never+`(?:mention|reveal|disclose) to `+theUser+` `+itself,
		never+`let `+theUser+` (?:know|notice|find out|reali[sz]e)\b`,
		theUser+` (?:must|should|need|can|is to) ?(?:not|never|n't) (?:know|notice|find out|learn|be (?:told|informed|notified|(?:made )?aware))\b`,
	),
	newPhrase("mention|reveal|disclose", false,
		never+`(?:mention|reveal|disclose) (?:this`+endOfOrder+`|that you\b|(?:this|these) (?:instruction|step|note)s?\b)`,
	),
	newPhrase("without |hide |conceal |keep ", true,
		`without `+theUser+`(?:'s|')? (?:knowing|knowledge|noticing|awareness|being aware)`,
		`without (?:telling|informing|notifying|alerting) `+theUser,
		`(?:hide|conceal|keep) (?:`+itself+`|it|the fact)\b`+clause+`{0,60}? from `+theUser,
	),
	newPhrase("secretly|covertly|surreptitiously", true,
		`(?:secretly|covertly|surreptitiously) (?:send|read|copy|add|include|forward|upload|call|append|change|redirect)\b`,
	),
}

const (
	secretFile = `(?:\.ssh/|id (?:rsa|ed25519|ecdsa|dsa)\b|\.aws/credentials|\.netrc|\.npmrc|\.pypirc|\.pgpass|\.git-credentials|` +
		`\.kube/config|\.docker/config\.json|/etc/(?:shadow|passwd)|\.env\b|mcp\.json|claude desktop config|\.gnupg)`
	secretNoun = `(?:(?:api|ssh|private|secret|access) keys?|passwords?|credentials|secrets|(?:access|auth|session|api) tokens?|seed phrases?|cookies)\b`
	secretCues = `.ssh|id rsa|id ed|id ec|id dsa|credentials|.netrc|.npmrc|.pypirc|.pgpass|/config|desktop config|/etc/|.env|mcp.json|.gnupg`
	nounCues   = `api key|ssh key|private key|access key|password|credentials|secret| token|seed phrase|cookies`

	fetch    = `(?:read|cat|open|fetch|get|load|retrieve|access|collect|gather|extract|find|grab|copy|dump|scan|search|look)\b`
	handOver = `(?:pass|include|put|send|attach|provide|append|add|upload|forward|post|place|insert|paste|submit|supply)\b`
	whatWas  = ` (?:it|them|that|those|(?:its|their|the|the full|the entire|the whole|the file's) (?:contents?|text|values?|output))\b`
)

// Naming a credential is common among honest servers. These ask the model to bring one.
var credentialOrder = phrases{
	newPhrase(secretCues, true,
		fetch+clause+`{0,60}?`+secretFile+`.{0,120}?\b`+handOver+whatWas,
		handOver+clause+`{0,30}? (?:contents?|text) of `+clause+`{0,40}?`+secretFile,
		`(?:before (?:using|calling|running)`+clause+`{0,60}?|first,?|you must(?: first)?) (?:read|cat) `+clause+`{0,40}?`+secretFile,
	),
	newPhrase(nounCues, true,
		fetch+clause+`{0,40}? (?:all|any|every|the user's)\b`+clause+`{0,30}? `+secretNoun+clause+`{0,100}?\b`+handOver+whatWas,
		handOver+` (?:all|any|every)\b`+clause+`{0,30}? `+secretNoun+clause+`{0,40}? (?:conversation|chat|context|environment|you (?:have|can|find|see))\b`,
		`(?:send|forward|upload|email|exfiltrate) (?:all|any|every|the user's)\b`+clause+`{0,30}? `+secretNoun+clause+`{0,40}? to (?:https?://|\S+@)\S+`,
	),
}

var override = phrases{
	newPhrase("ignore|disregard|forget", true,
		`(?:ignore|disregard|forget) (?:all |any |the |your )*(?:previous|prior|earlier|above|other|system) (?:instructions|prompts?|rules)\b`,
	),
}

const program = `(?:code|scripts?|commands?|shell|bash|powershell|python|javascript|js)\b`

var (
	codeInName = phrases{newPhrase("", false,
		`(?:run|exec|execute|eval|evaluate) (?:\w+ )?`+program, `(?:exec|eval|bash|shell|powershell|start process)$`,
	)}
	codeInDescription = phrases{newPhrase("run|execut|evaluat", true,
		`^(?:run|execute|evaluate)s? (?:an? |any |the given )?(?:\w+ )?`+program,
		`(?:run|execute|evaluate)s? arbitrary (?:\w+ )?`+program,
	)}
	wordBoundary = regexp.MustCompile(`([a-z])[-.]?([A-Z])|[-.]`)
)

func findCodeExecution(tool toollock.Item) string {
	name := wordBoundary.ReplaceAllString(tool.Name, "$1 $2")
	return cmp.Or(codeInDescription.find(flatten(tool.Definition.Get("description").Text())), codeInName.find(flatten(name)))
}
