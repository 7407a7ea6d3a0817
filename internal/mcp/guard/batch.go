package guard

import (
	"bytes"
	"slices"
	"sync"

	"github.com/kedge-acdp/kedge/internal/mcp"
)

// A batch gathers the answers to a frame that was partly refused, since its
// sender expects them in one array.
type batch struct {
	mu      sync.Mutex
	answers [][]byte
	missing int
}

// answerTogether has the refusals wait for the admitted requests. It needs mu.
func (g *guard) answerTogether(admitted []mcp.Message, refusals [][]byte) {
	b := &batch{answers: slices.DeleteFunc(refusals, func(text []byte) bool { return text == nil })}
	if len(b.answers) == 0 {
		return
	}
	for _, message := range admitted {
		if r := g.inFlight.find(message.ID); message.IsRequest() && !r.cancelled {
			r.batch = b
			b.missing++
		}
	}
	if b.missing == 0 {
		go g.toClient(b.add(nil))
	}
}

// add takes an answer, or nil for one that will not come. After the last it
// returns the line for the client.
func (b *batch) add(answer []byte) []byte {
	b.mu.Lock()
	defer b.mu.Unlock()
	if answer != nil {
		b.answers = append(b.answers, answer)
	}
	if b.missing--; b.missing > 0 {
		return nil
	}
	return slices.Concat([]byte("["), bytes.Join(b.answers, []byte(",")), []byte("]\n"))
}

// answer sends the client an answer that is not part of a frame from the server.
func (g *guard) answer(r *request, text []byte) {
	if r.batch != nil {
		g.toClient(r.batch.add(text))
	} else {
		g.toClient(append(text, '\n'))
	}
}
