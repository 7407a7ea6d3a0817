package acdp

import (
	"bytes"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kedge-acdp/kedge/canon"
)

// A wrong hash is more often an accident than a forgery. This file guesses what
// was hashed instead, to say so. A guess that fits never makes a record valid.

// The work spent on one wrong hash is bounded by both of these.
const (
	maxGuesses      = 200
	maxGuessedBytes = 32 << 20
)

// A guess is text that the signer may have hashed, and what that would mean.
type guess struct {
	text  []byte
	cause string
}

// explainMismatch returns the error for a wrong content hash, with its cause if
// that is one of the known ones.
func (u *Unverified) explainMismatch() error {
	received := u.body
	if u.received != nil {
		document, _ := canon.Parse(u.received) // it has been parsed before
		received = unverified(document).body
	}
	content := u.body.Filter(isProducerContent)
	guesses, size := 0, 0
	for _, kind := range []iter.Seq[guess]{
		inReferenceForm(received.Filter(isProducerContent)),
		withDroppedMember(content),
		withoutAddedMember(content),
		withOtherTimestamps(content),
	} {
		for g := range kind {
			if hashOf(g.text) == u.ContentHash() {
				return &Error{Code: HashMismatch, Message: hashMismatchMessage, Cause: errors.New(g.cause)}
			}
			if guesses, size = guesses+1, size+len(g.text); guesses >= maxGuesses || size >= maxGuessedBytes {
				return Errorf(HashMismatch, hashMismatchMessage)
			}
		}
	}
	return Errorf(HashMismatch, hashMismatchMessage)
}

func inReferenceForm(content canon.Value) iter.Seq[guess] {
	return func(yield func(guess) bool) {
		var w referenceWriter
		if w.write(content); w.departures != nil {
			yield(guess{w.text, "the signer left RFC 8785 as the Rust reference does: it " + strings.Join(w.departures, ", and ")})
		}
	}
}

// A referenceWriter writes JSON as the Rust reference canonicalises it, and notes
// where that is not RFC 8785.
type referenceWriter struct {
	text       []byte
	departures []string
}

func (w *referenceWriter) depart(how string) {
	if !slices.Contains(w.departures, how) {
		w.departures = append(w.departures, how)
	}
}

func (w *referenceWriter) write(value canon.Value) {
	switch value.Kind() {
	case canon.Object:
		w.writeObject(value)
	case canon.Array:
		w.text = append(w.text, '[')
		for i, element := range value.Elements() {
			w.separate(i)
			w.write(element)
		}
		w.text = append(w.text, ']')
	case canon.String:
		w.writeString(value.Text())
	default:
		canonical, _ := value.Append(nil, canon.RFC8785) // parse has refused what has no such form
		if raw := value.Raw(); !bytes.Equal(raw, canonical) && isLargeInteger(string(raw)) {
			w.depart("kept the digits of an integer past 2^53")
			canonical = raw
		}
		w.text = append(w.text, canonical...)
	}
}

func (w *referenceWriter) separate(i int) {
	if i > 0 {
		w.text = append(w.text, ',')
	}
}

func (w *referenceWriter) writeObject(value canon.Value) {
	members := maps.Collect(value.Members())
	names := slices.Sorted(maps.Keys(members))
	if !slices.IsSortedFunc(names, canon.CompareNames) {
		w.depart("sorted names as UTF-8, not as UTF-16")
	}
	w.text = append(w.text, '{')
	for i, name := range names {
		w.separate(i)
		w.writeString(name)
		w.text = append(w.text, ':')
		w.write(members[name])
	}
	w.text = append(w.text, '}')
}

// An escaped backslash is listed so that the letter after it is left alone.
var referenceEscapes = strings.NewReplacer(`\\`, `\\`, `\b`, `\u0008`, `\f`, `\u000c`)

func (w *referenceWriter) writeString(text string) {
	quoted := canon.AppendString(nil, text)
	if strings.ContainsAny(text, "\b\f") {
		w.depart(`wrote \b and \f as \u0008 and \u000c`)
		quoted = []byte(referenceEscapes.Replace(string(quoted)))
	}
	w.text = append(w.text, quoted...)
}

// isLargeInteger reports whether a number has 16 digits or more, and fits 64 bits.
func isLargeInteger(number string) bool {
	_, signedErr := strconv.ParseInt(number, 10, 64)
	_, unsignedErr := strconv.ParseUint(number, 10, 64)
	return len(number) >= 16 && (signedErr == nil || unsignedErr == nil)
}

// droppable lists the values that a serialiser may leave out as empty or as
// defaults, besides null.
var droppable = []struct {
	name   string
	values []string
}{
	{"acdp_version", []string{`"0.1.0"`, `"0.2.0"`, `"0.3.0"`, `"0.4.0"`, `"0.5.0"`}},
	{"anchors", []string{`[]`}},
	{"audience", []string{`[]`}},
	{"data_period", nil},
	{"description", []string{`""`}},
	{"domain", []string{`""`}},
	{"expires_at", nil},
	{"metadata", []string{`{}`}},
	{"schema_uri", nil},
	{"summary", []string{`""`}},
	{"tags", []string{`[]`}},
}

func withDroppedMember(content canon.Value) iter.Seq[guess] {
	return func(yield func(guess) bool) {
		for _, member := range droppable {
			if content.Get(member.name).Exists() {
				continue
			}
			for _, value := range slices.Concat(member.values, []string{"null"}) {
				text, _ := canon.Marshal(canon.Extended{Base: content, With: object{member.name: canon.Raw(value)}}) // of canonical values
				if !yield(guess{text, fmt.Sprintf("the member %q: %s was dropped after hashing", member.name, value)}) {
					return
				}
			}
		}
	}
}

func withoutAddedMember(content canon.Value) iter.Seq[guess] {
	return func(yield func(guess) bool) {
		for name := range content.Members() {
			text, _ := content.AppendFiltered(nil, canon.RFC8785, func(other string) bool { return other != name })
			if !yield(guess{text, fmt.Sprintf("the member %.100q is not signed: it was added later, or the signer left it out of the hash", name)}) {
				return
			}
		}
	}
}

// timeSpellings are the ways in which common libraries write one instant in UTC.
var timeSpellings = []string{
	timeLayout,
	time.RFC3339Nano,
	secondsLayout + ".000000Z",
	secondsLayout + ".000000000Z",
	secondsLayout + ".000+00:00",
	secondsLayout + ".000000+00:00",
}

// withOtherTimestamps respells all timestamps, as a library does that a record
// passes through; then those that ACDP defines; then each alone.
func withOtherTimestamps(content canon.Value) iter.Seq[guess] {
	return func(yield func(guess) bool) {
		all, period := appendTimestamps(nil, content), content.Get("data_period")
		defined := slices.DeleteFunc(slices.Clone(all), func(v canon.Value) bool {
			return v != period.Get("start") && v != period.Get("end") && v != content.Get("expires_at")
		})
		groups := slices.AppendSeq([][]canon.Value{all, defined}, slices.Chunk(all[:min(len(all), maxGuesses)], 1))
		for _, group := range groups {
			for _, layout := range timeSpellings {
				if g := respelled(content, group, layout); g.cause != "" && !yield(g) {
					return
				}
			}
		}
	}
}

func appendTimestamps(found []canon.Value, value canon.Value) []canon.Value {
	for _, member := range value.Members() {
		found = appendTimestamps(found, member)
	}
	for _, element := range value.Elements() {
		found = appendTimestamps(found, element)
	}
	if isTime(value.Text()) {
		found = append(found, value)
	}
	return found
}

// respelled writes timestamps, given in the order of the text, in another layout.
// The guess has no cause if that changes nothing.
func respelled(content canon.Value, timestamps []canon.Value, layout string) (g guess) {
	rest := content.Raw()
	offset, _ := content.Span()
	for _, timestamp := range timestamps {
		received := timestamp.Text()
		hashed := timeOf(received).Format(layout)
		if hashed != received && g.cause == "" {
			g.cause = fmt.Sprintf("a timestamp was reformatted after hashing: %s became %.40s", hashed, received)
		}
		start, end := timestamp.Span()
		g.text = canon.AppendString(append(g.text, rest[:start-offset]...), hashed)
		rest, offset = rest[end-offset:], end
	}
	g.text = append(g.text, rest...)
	return g
}
