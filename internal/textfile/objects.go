package textfile

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"
	"unicode/utf8"

	"github.com/kedge-acdp/kedge/canon"
)

// An Object is the text of one JSON object in a file. Only its extent is known to
// be right: it has not been parsed.
type Object struct {
	Text         []byte
	Line, Column int // where it begins, from 1
}

// Locate turns the position of a syntax error in the object into one in its file.
func (o Object) Locate(err error) error {
	if syntax, ok := errors.AsType[*canon.Error](err); ok {
		located := *syntax
		if located.Line == 1 {
			located.Column += o.Column - 1
		}
		located.Line += o.Line - 1
		return &located
	}
	return err
}

// Objects streams the objects of a file that holds one, an array of them, or JSON
// Lines. It keeps one in memory at a time. An error ends the sequence.
func Objects(r io.Reader) iter.Seq2[Object, error] {
	return func(yield func(Object, error) bool) {
		s := splitter{line: 1, column: 1}
		scanner := bufio.NewScanner(NewReader(r))
		scanner.Buffer(make([]byte, 64<<10), MaxDocument+1)
		scanner.Split(s.split)
		for scanner.Scan() {
			if !yield(Object{bytes.Clone(scanner.Bytes()), s.line, s.column}, nil) {
				return
			}
			s.pass(scanner.Bytes())
		}
		switch err := scanner.Err(); {
		case errors.Is(err, bufio.ErrTooLong):
			yield(Object{}, fmt.Errorf("line %d: %w", s.line, ErrTooLarge))
		case err != nil:
			yield(Object{}, err)
		}
	}
}

// A place is what may come next between objects.
type place int

const (
	topLevel    place = iota // an object or an array
	arrayStart               // an object or ]
	afterObject              // , or ]
	afterComma               // an object
)

// A splitter finds where objects end by counting braces outside strings.
type splitter struct {
	place        place
	line, column int

	// Progress in the current object, so that no byte is scanned twice.
	scanned, depth int
	inString       bool
}

func (s *splitter) split(data []byte, atEOF bool) (advance int, token []byte, err error) {
	for ; advance < len(data) && (data[advance] != '{' || s.place == afterObject); advance++ {
		if err := s.step(data[advance]); err != nil {
			return 0, nil, err
		}
		s.pass(data[advance : advance+1])
	}
	rest := data[advance:]
	if len(rest) == 0 {
		if atEOF && s.place != topLevel {
			return 0, nil, s.errorf("the file ends inside an array")
		}
		return advance, nil, nil
	}
	// An object that the file cuts off is left to the parser, which says where.
	if !s.findEnd(rest) && !atEOF {
		return advance, nil, nil
	}
	length := min(s.scanned, len(rest))
	s.scanned = 0
	if s.place != topLevel {
		s.place = afterObject
	}
	return advance + length, rest[:length], nil
}

// step takes one byte outside objects.
func (s *splitter) step(c byte) error {
	switch {
	case c == ' ' || c == '\t' || c == '\r' || c == '\n':
	case c == '[' && s.place == topLevel:
		s.place = arrayStart
	case c == ']' && (s.place == arrayStart || s.place == afterObject):
		s.place = topLevel
	case c == ',' && s.place == afterObject:
		s.place = afterComma
	case s.place == afterObject:
		return s.errorf("expected a comma or ]")
	default:
		return s.errorf("expected a JSON object")
	}
	return nil
}

func (s *splitter) findEnd(object []byte) bool {
	for {
		if s.scanned += lengthOfFiller(object[min(s.scanned, len(object)):]); s.scanned >= len(object) {
			return false
		}
		c := object[s.scanned]
		s.scanned++
		switch {
		case c == '"':
			s.inString = !s.inString
		case s.inString && c == '\\':
			s.scanned++
		case s.inString:
		case c == '{':
			s.depth++
		case c == '}':
			if s.depth--; s.depth == 0 {
				return true
			}
		}
	}
}

var structural = [256]bool{'"': true, '\\': true, '{': true, '}': true}

// lengthOfFiller counts the leading bytes that cannot change where an object ends.
func lengthOfFiller(text []byte) int {
	for i, c := range text {
		if structural[c] {
			return i
		}
	}
	return len(text)
}

// pass moves the position past text.
func (s *splitter) pass(text []byte) {
	if lines := bytes.Count(text, []byte("\n")); lines > 0 {
		s.line, s.column = s.line+lines, 1
		text = text[bytes.LastIndexByte(text, '\n')+1:]
	}
	s.column += utf8.RuneCount(text)
}

func (s *splitter) errorf(reason string) error {
	return fmt.Errorf("line %d, column %d: %s", s.line, s.column, reason)
}
