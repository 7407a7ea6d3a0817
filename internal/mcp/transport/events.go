package transport

import (
	"bytes"
	"errors"
	"io"
	"strconv"
	"time"

	"github.com/kedge-acdp/kedge/internal/mcp"
)

// An eventStream reads server-sent events, and remembers where to resume.
type eventStream struct {
	lastID string
	retry  time.Duration
}

// read hands the data of each message event to deliver, until deliver returns
// false or body ends.
func (s *eventStream) read(body io.Reader, deliver func(data []byte) bool) error {
	lines := mcp.NewLineReader(body)
	var data []byte
	id, isMessage := s.lastID, true
	for {
		line, err := lines.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		line = bytes.TrimRight(line, "\r\n")
		if len(line) == 0 {
			s.lastID = id
			if isMessage && len(bytes.TrimSpace(data)) > 0 && !deliver(data) {
				return nil
			}
			data, isMessage = nil, true
			continue
		}
		field, value, _ := bytes.Cut(line, []byte(":"))
		value = bytes.TrimPrefix(value, []byte(" "))
		switch string(field) {
		case "data":
			if data = append(append(data, value...), '\n'); len(data) > mcp.MaxMessage+len("\n") {
				return mcp.ErrTooLarge
			}
		case "event":
			isMessage = len(value) == 0 || string(value) == "message"
		case "id":
			id = string(value)
		case "retry":
			if milliseconds, err := strconv.ParseUint(string(value), 10, 31); err == nil {
				s.retry = time.Duration(milliseconds) * time.Millisecond
			}
		}
	}
}
