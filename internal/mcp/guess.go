package mcp

import (
	"bytes"
	"encoding/json"
	"regexp"
	"time"

	"github.com/kedge-acdp/kedge/canon"
)

// A Guess is what a lenient parser makes of a refused message. It serves only
// to tell whoever waits for that message that it will not come.
type Guess struct {
	ID        canon.Value
	IsRequest bool
	// Wait is how long to expect the real message, where the line may only be a
	// log that quotes it.
	Wait time.Duration
}

const quotedWait = time.Second

// GuessIDs returns a Guess for each message in line that seems to have an id.
func GuessIDs(line []byte) (guesses []Guess) {
	line = bytes.TrimSpace(line)
	batch := line
	if !bytes.HasPrefix(line, []byte("[")) {
		batch = bytes.Join([][]byte{[]byte("["), line, []byte("]")}, nil)
	}
	var messages []struct{ JSONRPC, ID, Method, Result, Error json.RawMessage }
	if err := json.Unmarshal(batch, &messages); err != nil && messages == nil {
		return guessInBrokenLine(line)
	}
	for _, m := range messages {
		isMessage := m.JSONRPC != nil || m.Method != nil || m.Result != nil || m.Error != nil
		if id, _ := canon.Parse(m.ID); isID(id) && isMessage {
			guesses = append(guesses, Guess{ID: id, IsRequest: m.Method != nil})
		}
	}
	return guesses
}

const idMember = `"id"\s*:\s*(-?\d+|"(?:[^"\\]|\\.)*")`

// A message has few members, so its own id is next to "jsonrpc", first or last.
var (
	idPlaces = []*regexp.Regexp{
		regexp.MustCompile(`"jsonrpc"\s*:\s*"2\.0"\s*,\s*(?:"method"\s*:\s*"[^"]*"\s*,\s*)?` + idMember),
		regexp.MustCompile(idMember + `\s*,\s*"jsonrpc"`),
		regexp.MustCompile(`^\{\s*` + idMember),
		regexp.MustCompile(idMember + `\s*\}$`),
	}
	methodOrOutcome = regexp.MustCompile(`"(method|result|error)"\s*:`)
)

// guessInBrokenLine reads a line that is not JSON: one with NaN, one that is cut
// off, or one that follows other output.
func guessInBrokenLine(line []byte) (guesses []Guess) {
	if !bytes.Contains(line, []byte(`"jsonrpc"`)) {
		return nil
	}
	guess := Guess{IsRequest: bytes.HasPrefix(methodOrOutcome.Find(line), []byte(`"method"`))}
	if line[0] != '{' {
		if guess.Wait = quotedWait; guess.IsRequest {
			return nil
		}
	}
	for _, place := range idPlaces {
		for _, match := range place.FindAllSubmatch(line, -1) {
			if guess.ID, _ = canon.Parse(match[1]); isID(guess.ID) {
				guesses = append(guesses, guess)
			}
		}
		if guesses != nil {
			break
		}
	}
	return guesses
}
