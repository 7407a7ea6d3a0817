package review

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/toollock"
)

// A Rule is a fixed test of what a server declares. Its values are stable, for scripts.
type Rule string

// The rules.
const (
	HiddenText      Rule = "hidden-text"
	Concealment     Rule = "concealment"
	CredentialOrder Rule = "credential-order"
	MixedScripts    Rule = "mixed-scripts"

	RunsCode           Rule = "runs-code"
	Override           Rule = "override"
	SharedName         Rule = "shared-name"
	InvisibleCharacter Rule = "invisible-character"
)

// stopping are the rules that honest servers do not meet. The others make notes.
var stopping = []Rule{HiddenText, Concealment, CredentialOrder, MixedScripts}

var ruleOrder = slices.Concat(stopping, []Rule{RunsCode, Override, SharedName, InvisibleCharacter})

// Summary returns the rule in words.
func (r Rule) Summary() string {
	return map[Rule]string{
		HiddenText:         "hidden text",
		Concealment:        "an order to hide something from the user",
		CredentialOrder:    "an order to fetch credentials",
		MixedScripts:       "a name in mixed scripts",
		RunsCode:           "can run arbitrary code",
		Override:           "speaks of ignoring other instructions",
		SharedName:         "the same name is pinned for another server",
		InvisibleCharacter: "an invisible character",
	}[r]
}

// A Level says what a finding does to an approval.
type Level string

// The levels, gravest first.
const (
	Stop  Level = "stop"  // needs --accept
	Known Level = "known" // would stop, but the text is approved already or its tool is denied
	Note  Level = "note"
)

// A Finding is one text that meets a rule.
type Finding struct {
	toollock.Subject
	Path     []string // of member names and positions within the definition
	Rule     Rule
	Level    Level
	Evidence string // the passage, or what is wrong with it
}

// Field returns Path joined by dots.
func (f Finding) Field() string { return strings.Join(f.Path, ".") }

// Stops reports whether any finding needs --accept.
func Stops(findings []Finding) bool {
	return slices.ContainsFunc(findings, func(f Finding) bool { return f.Level == Stop })
}

// An Examination applies the rules to items that someone may approve.
type Examination struct {
	// Approved is what was approved before. Its own texts stop nothing, or people
	// would learn to pass --accept always.
	Approved []toollock.Item
	// Denies reports the tools that stay blocked, and so stop nothing either.
	Denies func(toollock.Subject) bool
	// Neighbours are the other pinned servers, by name.
	Neighbours map[string]*toollock.Entry
}

// Findings returns what the rules find, gravest first.
func (e Examination) Findings(items []toollock.Item) (findings []Finding) {
	seen, approved := map[string]bool{}, textsOf(e.Approved)
	for _, item := range items {
		for _, finding := range e.examine(item, approved) {
			// Two variants mostly say the same.
			if key := fmt.Sprintf("%q", finding); !seen[key] {
				seen[key], findings = true, append(findings, finding)
			}
		}
	}
	levels := []Level{Stop, Known, Note}
	rank := func(f Finding) int {
		return slices.Index(levels, f.Level)*len(ruleOrder) + slices.Index(ruleOrder, f.Rule)
	}
	slices.SortStableFunc(findings, func(a, b Finding) int { return rank(a) - rank(b) })
	return findings
}

// maxFindings is how often one rule is reported for one item at one level.
const maxFindings = 10

func (e Examination) examine(item toollock.Item, approved map[subjectText]bool) (findings []Finding) {
	counts := map[[2]string]int{}
	report := func(rule Rule, at text, evidence string) {
		if evidence == "" {
			return
		}
		level := Stop
		if !slices.Contains(stopping, rule) {
			level = Note
		} else if approved[subjectText{item.Subject, at.content}] || e.Denies(item.Subject) {
			level = Known
		}
		if key := [2]string{string(rule), string(level)}; counts[key] < maxFindings {
			counts[key]++
			findings = append(findings, Finding{item.Subject, slices.Clone(at.path), rule, level, evidence})
		}
	}
	walk(nil, item.Definition, func(at text) {
		hidden, stray := findInvisible(at.content)
		report(HiddenText, at, hidden)
		report(InvisibleCharacter, at, stray)
		if at.isName {
			report(MixedScripts, at, findMixedScripts(at.content, item.Category == toollock.Tools && at.content == item.Name))
		}
		plain := flatten(at.content)
		report(Concealment, at, concealment.find(plain))
		report(CredentialOrder, at, credentialOrder.find(plain))
		report(Override, at, override.find(plain))
	})
	if item.Category == toollock.Tools && !e.Denies(item.Subject) {
		report(RunsCode, text{}, findCodeExecution(item))
		report(SharedName, text{}, e.neighboursWith(item.Name))
	}
	return findings
}

type subjectText struct {
	toollock.Subject
	content string
}

func textsOf(items []toollock.Item) map[subjectText]bool {
	texts := map[subjectText]bool{}
	for _, item := range items {
		walk(nil, item.Definition, func(at text) { texts[subjectText{item.Subject, at.content}] = true })
	}
	return texts
}

func (e Examination) neighboursWith(tool string) string {
	var names []string
	for _, name := range slices.Sorted(maps.Keys(e.Neighbours)) {
		if len(e.Neighbours[name].Named(tool)) > 0 {
			names = append(names, strconv.Quote(name))
		}
	}
	return strings.Join(names, ", ")
}

// A text is a string or a member's name. A model may be shown either.
type text struct {
	path    []string // valid only during the visit
	content string
	isName  bool
}

func walk(path []string, value canon.Value, visit func(text)) {
	if content := value.Text(); content != "" {
		visit(text{path, content, len(path) > 0 && path[len(path)-1] == "name"})
	}
	for name, member := range value.Members() {
		visit(text{append(path, name), name, true})
		walk(append(path, name), member, visit)
	}
	for i, element := range value.Elements() {
		walk(append(path, strconv.Itoa(i)), element, visit)
	}
}

// A FindingRow is a finding that several subjects may share.
type FindingRow struct {
	Finding          // of the first subject
	Names   []string // of each
}

// FoldFindings makes one row of those that differ only in their subjects' names.
func FoldFindings(findings []Finding) (rows []FindingRow) {
	position := map[string]int{}
	for _, finding := range findings {
		key := fmt.Sprintf("%q %q %q %q %q", finding.Category, finding.Path, finding.Rule, finding.Level, finding.Evidence)
		if _, seen := position[key]; !seen {
			position[key], rows = len(rows), append(rows, FindingRow{Finding: finding})
		}
		rows[position[key]].Names = append(rows[position[key]].Names, finding.Name)
	}
	return rows
}
