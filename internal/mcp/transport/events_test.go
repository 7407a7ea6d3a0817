package transport

import (
	"slices"
	"strings"
	"testing"
	"testing/iotest"
)

func TestEventStream(t *testing.T) {
	var events eventStream
	var got []string
	body := "\uFEFFid: 1\r\n: comment\r\ndata:\r\n\r\nevent: other\ndata: x\r\rretry: 500\nevent: message\ndata: {\ndata:}\n\nid: 9\ndata: cut off"
	err := events.read(iotest.OneByteReader(strings.NewReader(body)), func(kind string, data []byte) bool {
		got = append(got, kind+" "+string(oneLine(data)))
		return true
	})
	if err != nil || !slices.Equal(got, []string{"other x\n", "message {\t}\n"}) || events.lastID != "1" || events.retry.Milliseconds() != 500 {
		t.Errorf("got %q, %+v, %v", got, events, err)
	}
}
