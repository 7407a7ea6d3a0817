package toollock

import (
	"cmp"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/kedge-acdp/kedge/canon"
)

// A Category is a sort of thing that a server declares. Its value is the name of
// the member that holds those things, in the server's answer and in a lock.
type Category string

// The categories.
const (
	Instructions Category = "instructions"
	Tools        Category = "tools"
	Prompts      Category = "prompts"
	Templates    Category = "resourceTemplates"
)

var categories = []Category{Instructions, Tools, Prompts, Templates}

// Noun returns what one item of the category is called.
func (c Category) Noun() string {
	if c == Templates {
		return "resource template"
	}
	if c == Instructions {
		return string(c)
	}
	return strings.TrimSuffix(string(c), "s")
}

// nameMember is what tells the items of a list apart. Templates may share a "name".
func (c Category) nameMember() string {
	if c == Templates {
		return "uriTemplate"
	}
	return "name"
}

// NameOf returns the name of a definition, which for a template is its URI template.
func (c Category) NameOf(definition canon.Value) string { return definition.Get(c.nameMember()).Text() }

// The limits on one item.
const (
	MaxDepth    = 100  // of nested arrays and objects
	MaxName     = 1024 // in bytes
	MaxVariants = 64   // definitions under one name
)

// A Subject names one thing that a server declares, whatever its definition is.
type Subject struct {
	Category Category
	Name     string // "" for the instructions
}

func (s Subject) compare(other Subject) int {
	return cmp.Or(slices.Index(categories, s.Category)-slices.Index(categories, other.Category), strings.Compare(s.Name, other.Name))
}

// An Item is one definition of a tool, a prompt, a resource template or the instructions.
type Item struct {
	Subject
	Digest     string      // "sha256:" and the hex SHA-256 of the definition's RFC 8785 form
	Definition canon.Value // an object, or for the instructions a string
}

// NewItem refuses a definition without a name, or past a limit.
func NewItem(category Category, definition canon.Value) (Item, error) {
	item := Item{Subject: Subject{category, category.NameOf(definition)}, Definition: definition}
	switch {
	case !slices.Contains(categories, category):
		return item, fmt.Errorf("unknown category %q", category)
	case category == Instructions && definition.Text() == "":
		return item, errors.New("the instructions are no text")
	case category != Instructions && item.Name == "":
		return item, fmt.Errorf("not an object with a string %q", category.nameMember())
	case len(item.Name) > MaxName:
		return item, fmt.Errorf("its name is longer than the limit of %d bytes", MaxName)
	case definition.NestsDeeperThan(MaxDepth):
		return item, fmt.Errorf("%q nests deeper than the limit of %d levels", item.Name, MaxDepth)
	}
	sum, err := definition.Sum(canon.RFC8785, nil)
	if err != nil {
		return item, fmt.Errorf("%q: %w", item.Name, err)
	}
	item.Digest = "sha256:" + hex.EncodeToString(sum[:])
	return item, nil
}

// ID is the same for two items exactly if their categories and definitions are.
func (i Item) ID() string { return string(i.Category) + "/" + i.Digest }

// SameAs reports whether two items are equal, but for the order within a tool's sets.
func (i Item) SameAs(other Item) bool {
	return i.Subject == other.Subject && (i.Digest == other.Digest || i.Category == Tools && sameTool(i.Definition, other.Definition))
}

// A View is what a server declares to one client.
type View struct {
	Instructions       string
	Tools              []canon.Value
	Prompts, Templates []canon.Value
	// Complete says that prompts and templates were looked for, so that their
	// absence counts. A saved list of tools is not complete.
	Complete bool
}

func (v *View) list(category Category) *[]canon.Value {
	return map[Category]*[]canon.Value{Tools: &v.Tools, Prompts: &v.Prompts, Templates: &v.Templates}[category]
}

func (v View) definitions(category Category) []canon.Value {
	if category != Instructions {
		return *v.list(category)
	}
	if v.Instructions == "" {
		return nil
	}
	text, _ := canon.From(strings.ToValidUTF8(v.Instructions, "\uFFFD"))
	return []canon.Value{text}
}

func (v View) items() (items []Item, err error) {
	if !utf8.ValidString(v.Instructions) {
		return nil, errors.New("the instructions are not valid Unicode")
	}
	for _, category := range categories {
		for i, definition := range v.definitions(category) {
			item, err := NewItem(category, definition)
			if err != nil {
				return nil, fmt.Errorf("%s %d: %w", category.Noun(), i+1, err)
			}
			items = append(items, item)
		}
	}
	return items, nil
}
