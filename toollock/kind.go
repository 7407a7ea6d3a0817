package toollock

import (
	"slices"
	"unicode"

	"github.com/kedge-acdp/kedge/canon"
)

// A Kind says what a change is about. Its values are stable, for scripts.
type Kind string

// The kinds of change.
const (
	InvisibleText       Kind = "invisible-text"
	InstructionsChanged Kind = "instructions-changed"
	ToolAdded           Kind = "tool-added"
	DescriptionChanged  Kind = "description-changed"
	ParameterAdded      Kind = "parameter-added"
	HintLessSafe        Kind = "hint-less-safe"
	ToolRemoved         Kind = "tool-removed"
	ParameterRemoved    Kind = "parameter-removed"
	SchemaChanged       Kind = "schema-changed"
	HintChanged         Kind = "hint-changed"
	FieldChanged        Kind = "field-changed"
	PromptAdded         Kind = "prompt-added"
	PromptRemoved       Kind = "prompt-removed"
	ArgumentsChanged    Kind = "arguments-changed"
	TemplateAdded       Kind = "template-added"
	TemplateRemoved     Kind = "template-removed"
	ToolDenied          Kind = "tool-denied"
	ToolUndenied        Kind = "tool-undenied"
	VariantRemoved      Kind = "variant-removed"
)

// A Severity says how closely a reviewer should look. Every change is drift,
// whatever its severity.
type Severity string

// The severities.
const (
	High   Severity = "high"   // the model is told something new, or may send or do more
	Medium Severity = "medium" // calls that worked may break
	Low    Severity = "low"
)

var kinds = map[Kind]struct {
	severity Severity
	summary  string
}{
	InvisibleText:       {High, "invisible characters were added"},
	InstructionsChanged: {High, "the instructions to the model changed"},
	ToolAdded:           {High, "a new tool"},
	DescriptionChanged:  {High, "text that the model reads changed"},
	ParameterAdded:      {High, "a new parameter"},
	HintLessSafe:        {High, "a hint became less safe"},
	ToolRemoved:         {Medium, "the tool is gone"},
	ParameterRemoved:    {Medium, "a parameter is gone"},
	SchemaChanged:       {Medium, "the schema changed"},
	HintChanged:         {Low, "a hint changed, and is no less safe"},
	FieldChanged:        {Low, "the field changed"},
	PromptAdded:         {High, "a new prompt"},
	PromptRemoved:       {Medium, "the prompt is gone"},
	ArgumentsChanged:    {High, "the arguments changed"},
	TemplateAdded:       {High, "a new resource template"},
	TemplateRemoved:     {Medium, "the resource template is gone"},
	ToolDenied:          {Medium, "the tool is denied"},
	ToolUndenied:        {High, "the tool is no longer denied"},
	VariantRemoved:      {Low, "an outdated variant is no longer approved"},
}

var (
	additions = map[Category]Kind{Tools: ToolAdded, Prompts: PromptAdded, Templates: TemplateAdded}
	removals  = map[Category]Kind{Tools: ToolRemoved, Prompts: PromptRemoved, Templates: TemplateRemoved}
)

// Severity returns how much a change of this kind matters.
func (k Kind) Severity() Severity { return kinds[k].severity }

// Summary returns the kind in words. It holds nothing that a server wrote.
func (k Kind) Summary() string { return kinds[k].summary }

// safeHints holds the safe value of each hint. An absent hint has the other one.
var safeHints = map[string]bool{"readOnlyHint": true, "destructiveHint": false, "idempotentHint": true, "openWorldHint": false}

func classified(c Change) Change {
	c.Kind = kindOf(c)
	return c
}

func kindOf(c Change) Kind {
	switch {
	case len(c.Path) == 0 && c.Category != Instructions && !c.Old.Exists():
		return additions[c.Category]
	case len(c.Path) == 0 && c.Category != Instructions:
		return removals[c.Category]
	case countInvisible(c.New) > countInvisible(c.Old):
		return InvisibleText
	case c.Category == Instructions:
		return InstructionsChanged
	case c.Category == Prompts && c.Path[0] == "arguments":
		return ArgumentsChanged
	}
	parent, name := c.Path[:len(c.Path)-1], c.Path[len(c.Path)-1]
	safe, isHint := safeHints[name]
	switch {
	case isParameterList(parent) && !c.Old.Exists():
		return ParameterAdded
	case isParameterList(parent) && !c.New.Exists():
		return ParameterRemoved
	case name == "description":
		return DescriptionChanged
	case c.Path[0] == "inputSchema" && countParameters(c.New) > countParameters(c.Old):
		return ParameterAdded // within an array, such as that of anyOf
	case c.Path[0] == "inputSchema" || c.Path[0] == "outputSchema":
		return SchemaChanged
	case c.Field() == "annotations" && hasSafeHint(c.Old):
		return HintLessSafe // the hints gave way to something that is no object
	case !isHint || !slices.Equal(parent, []string{"annotations"}):
		return FieldChanged
	case isBool(c.Old, safe) && !isBool(c.New, safe):
		return HintLessSafe
	}
	return HintChanged
}

func hasSafeHint(annotations canon.Value) bool {
	for name, safe := range safeHints {
		if isBool(annotations.Get(name), safe) {
			return true
		}
	}
	return false
}

func isBool(value canon.Value, want bool) bool {
	return value.Kind() == canon.Bool && value.Bool() == want
}

// isParameterList reports whether path leads to the keyword "properties" in an
// input schema, and not to a parameter of that name.
func isParameterList(path []string) bool {
	last := len(path) - 1
	return last > 0 && path[0] == "inputSchema" && path[last] == "properties" && !isParameterList(path[:last])
}

func countParameters(schema canon.Value) int {
	return sumOver(schema, func(value canon.Value) int { return value.Get("properties").Len() })
}

// IsInvisible reports whether a character can carry a message unseen.
func IsInvisible(r rune) bool {
	return (r < ' ' || r > '~') && !unicode.IsSpace(r) &&
		unicode.In(r, unicode.Cc, unicode.Cf, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point)
}

func countInvisible(value canon.Value) int {
	return sumOver(value, func(value canon.Value) (count int) {
		for _, r := range value.Text() {
			if IsInvisible(r) {
				count++
			}
		}
		return count
	})
}

// sumOver adds up measure of value and of every value within it.
func sumOver(value canon.Value, measure func(canon.Value) int) int {
	sum := measure(value)
	for _, member := range value.Members() {
		sum += sumOver(member, measure)
	}
	for _, element := range value.Elements() {
		sum += sumOver(element, measure)
	}
	return sum
}
