package transport

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"mime"
	"net/http"
	"strconv"
	"time"

	"github.com/kedge-acdp/kedge/internal/mcp"
)

// The kinds of event.
const (
	messageEvent  = "message"
	endpointEvent = "endpoint" // opens an HTTP+SSE stream
)

// The pause before a stream is opened again.
const (
	defaultRetry  = time.Second
	shortestRetry = 100 * time.Millisecond
	longestRetry  = 30 * time.Second // after failures, unless the server asks for more
)

var byteOrderMark = []byte("\uFEFF")

// An eventStream reads server-sent events, and remembers where to resume.
type eventStream struct {
	lastID string
	retry  time.Duration
}

func isEventStream(response *http.Response) bool {
	mediaType, _, _ := mime.ParseMediaType(response.Header.Get("Content-Type"))
	return response.StatusCode/100 == 2 && mediaType == "text/event-stream"
}

// pause returns how long to wait after so many failures in a row.
func (s *eventStream) pause(failures int) time.Duration {
	retry := cmp.Or(s.retry, defaultRetry)
	return max(retry, min(retry<<min(max(failures-1, 0), 10), longestRetry))
}

// read hands each event that has data to deliver, until deliver returns false
// or body ends.
func (s *eventStream) read(body io.Reader, deliver func(kind string, data []byte) bool) error {
	lines := mcp.NewLineReader(&newlineReader{from: body})
	var data []byte
	id, kind := s.lastID, ""
	for {
		line, err := lines.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		line = bytes.TrimPrefix(line[:len(line)-1], byteOrderMark)
		if len(line) == 0 {
			s.lastID = id
			if len(bytes.TrimSpace(data)) > 0 && !deliver(cmp.Or(kind, messageEvent), data) {
				return nil
			}
			data, kind = nil, ""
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
			kind = string(value)
		case "id":
			id = string(value)
		case "retry":
			if milliseconds, err := strconv.ParseUint(string(value), 10, 31); err == nil {
				s.retry = max(time.Duration(milliseconds)*time.Millisecond, shortestRetry)
			}
		}
	}
}

// A newlineReader turns CR LF and CR, which also end a line of events, into LF.
type newlineReader struct {
	from    io.Reader
	afterCR bool
}

func (r *newlineReader) Read(buffer []byte) (int, error) {
	n, err := r.from.Read(buffer)
	if !r.afterCR && bytes.IndexByte(buffer[:n], '\r') < 0 {
		return n, err
	}
	kept := buffer[:0]
	for _, b := range buffer[:n] {
		if b == '\r' {
			kept = append(kept, '\n')
		} else if b != '\n' || !r.afterCR {
			kept = append(kept, b)
		}
		r.afterCR = b == '\r'
	}
	return len(kept), err
}

// oneLine turns a body, which may be indented, into a line, in place. A tab is
// valid and invalid in the same places of JSON text as a line break.
func oneLine(body []byte) []byte {
	body = bytes.TrimSpace(bytes.TrimPrefix(body, byteOrderMark))
	for i, b := range body {
		if b == '\r' || b == '\n' {
			body[i] = '\t'
		}
	}
	return append(body, '\n')
}
