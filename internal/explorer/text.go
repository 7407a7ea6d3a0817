package explorer

import (
	"bytes"
	"encoding/json"
	"fmt"
	"html/template"
	"regexp"
	"strings"
	"time"
	"unicode/utf8"

	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/internal/terminal"
)

// Free text from a record reaches a template through one of the first six of these.
var textFunctions = template.FuncMap{
	"text":    text,
	"words":   words,
	"lines":   lines,
	"prose":   prose,
	"changed": changed,
	"plain":   plain,
	"short":   func(s string) string { return clip(s, maxShortText) },
	"brief":   brief,
	"count":   count,
	"number":  number,
	"when":    when,
}

// text returns one line of HTML, with hidden characters spelled out and marked.
// Text that runs from right to left stays within its own bounds.
func text(s string) template.HTML { return "<bdi>" + words(s) + "</bdi>" }

// words is text for an element with dir="auto", which then takes the text's direction.
func words(s string) template.HTML { return marked(oneLine.Replace(s), "") }

var oneLine = strings.NewReplacer("\r\n", " ", "\n", " ", "\t", " ")

// lines is text for an element that keeps line breaks and tabs.
func lines(s string) template.HTML { return marked(strings.ReplaceAll(s, "\r\n", "\n"), "\n\t") }

// prose is lines with at most one blank line in a row, so that none hides what follows.
func prose(s string) template.HTML {
	return lines(blankLines.ReplaceAllString(strings.TrimSpace(s), "\n\n"))
}

var blankLines = regexp.MustCompile(`\n(?:[\t\pZ]*\r?\n){2,}`)

// changed is lines for a change, which may be of white space alone.
func changed(s string) template.HTML {
	if strings.TrimSpace(s) == "" {
		return marked(s, "")
	}
	return lines(s)
}

// plain is text for an attribute, a title or a drawing, where there can be no marks.
func plain(s string) string { return terminal.Safe(oneLine.Replace(s)) }

// marked spells out the hidden characters, except those that are kept.
func marked(s, kept string) template.HTML {
	var html strings.Builder
	for run, isHidden := range terminal.Runs(s) {
		if isHidden && strings.Trim(run, kept) != "" {
			html.WriteString(`<span class="unseen">` + terminal.Spell(run) + `</span>`)
		} else {
			html.WriteString(template.HTMLEscapeString(run))
		}
	}
	return template.HTML(html.String())
}

// clip keeps the first limit characters, and says how many it leaves out.
func clip(s string, limit int) string {
	for i := range s {
		if limit--; limit < 0 {
			return fmt.Sprintf("%s… (%s more)", s[:i], count(utf8.RuneCountInString(s[i:]), "character"))
		}
	}
	return s
}

// brief shortens a digest, a did:key or a ctx_id in the middle. A did:web stays
// whole, since any part of it may be what tells it from another.
func brief(name any) string {
	const head, tail = 8, 6
	s := fmt.Sprint(name)
	start := strings.LastIndexAny(s, ":/") + 1
	if strings.HasPrefix(s, "did:web:") || len(s)-start <= head+tail+1 {
		return s
	}
	return s[:start+head] + "…" + s[len(s)-tail:]
}

// readable returns a string as it is, and any other value as JSON, both clipped.
func readable(value canon.Value, limit int) string {
	if value.Kind() == canon.String {
		return clip(value.Text(), limit)
	}
	return clip(string(value.Raw()), limit)
}

// indented is readable for a value of bounded depth, with a line for each member.
func indented(value canon.Value, limit int) string {
	if value.Kind() == canon.String || len(value.Raw()) > limit {
		return readable(value, limit)
	}
	var spaced bytes.Buffer
	_ = json.Indent(&spaced, value.Raw(), "", "  ") // it only adds white space
	return clip(spaced.String(), 2*limit)
}

func number(n any) string { return message.NewPrinter(language.English).Sprintf("%d", n) }

func count(n any, noun string) string {
	if digits := number(n); digits != "1" {
		return digits + " " + noun + "s"
	}
	return "1 " + noun
}

func when(t time.Time) template.HTML {
	return template.HTML(t.UTC().Format(`<time datetime="` + time.RFC3339Nano + `">2 Jan 2006, 15:04 UTC</time>`))
}
