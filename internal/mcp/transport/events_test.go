package transport

import (
	"slices"
	"strings"
	"testing"
)

func TestEventStream(t *testing.T) {
	var events eventStream
	var got []string
	body := ": comment\r\nid: 1\r\ndata:\r\n\r\nevent: other\ndata: x\n\nretry: 5\nevent: message\ndata: {\ndata:}\n\nid: 9\ndata: cut off"
	err := events.read(strings.NewReader(body), func(data []byte) bool {
		got = append(got, string(oneLine(data)))
		return true
	})
	if err != nil || !slices.Equal(got, []string{"{\t}\n"}) || events.lastID != "1" || events.retry.Milliseconds() != 5 {
		t.Errorf("got %q, %+v, %v", got, events, err)
	}
}
