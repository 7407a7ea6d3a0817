package explorer

import (
	"bytes"
	"encoding/json"
	"fmt"
	"html/template"
	"strings"
	"time"
	"unicode/utf8"

	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/internal/terminal"
)

// Free text from a record reaches a template through text, lines or plain.

// text returns one line of HTML, with hidden characters spelled out and marked.
// Text that runs from right to left stays within its own bounds.
func text(s string) template.HTML { return "<bdi>" + marked(s, terminal.Hidden) + "</bdi>" }

// lines is text for an element that keeps line breaks.
func lines(s string) template.HTML {
	return marked(s, func(r rune) bool { return r != '\n' && terminal.Hidden(r) })
}

// plain is text for an attribute, a title or a drawing, where there can be no marks.
func plain(s string) string { return terminal.Safe(s) }

func marked(s string, isHidden func(rune) bool) template.HTML {
	var html strings.Builder
	for s != "" {
		shown, rest := cutAt(s, isHidden)
		hidden, rest := cutAt(rest, func(r rune) bool { return !isHidden(r) })
		html.WriteString(template.HTMLEscapeString(shown))
		if hidden != "" {
			html.WriteString(`<span class="unseen">` + template.HTMLEscapeString(terminal.Safe(hidden)) + `</span>`)
		}
		s = rest
	}
	return template.HTML(html.String())
}

func cutAt(s string, stop func(rune) bool) (before, from string) {
	if i := strings.IndexFunc(s, stop); i >= 0 {
		return s[:i], s[i:]
	}
	return s, ""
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
