package trust

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"
)

// Memory returns all that the Decider remembers, with a Config.Memory or without.
func (d *Decider) Memory() Memory { return sharedMemory{d.memory} }

type sharedMemory struct{ memory *memory }

func (m sharedMemory) Recall(subject string) ([][]byte, error) { return m.memory.recall(subject) }

func (m sharedMemory) Remember(subject string, fact []byte) error {
	m.memory.remember(subject, fact)
	return nil
}

// Hearsay is the Memory for a Decider whose Source is a stranger's word, such as an
// export. What this machine has seen counts, and nothing is added to it.
type Hearsay struct {
	// Own is this machine's memory, or nil. It is only read.
	Own Memory
	// Scratch takes what the Decider learns, and is thrown away.
	Scratch Memory
	// Claimed returns what the stranger says that they remember. Nobody has signed
	// that, so it can withdraw a record, and can undo nothing but its own claims.
	Claimed func(subject string) ([][]byte, error)
}

// Remember adds a fact to Scratch.
func (h Hearsay) Remember(subject string, fact []byte) error {
	return h.Scratch.Remember(subject, fact)
}

// Recall returns the facts of all three.
func (h Hearsay) Recall(subject string) (facts [][]byte, damage error) {
	if h.Own != nil {
		facts, damage = h.Own.Recall(subject)
	}
	learnt, scratchErr := h.Scratch.Recall(subject)
	claimed, claimedErr := h.Claimed(subject)
	return slices.Concat(facts, learnt, asClaims(subject, claimed)), cmp.Or(damage, scratchErr, claimedErr)
}

// asClaims keeps revocations, which only withdraw, and marks what is said of content.
func asClaims(subject string, texts [][]byte) (claims [][]byte) {
	switch {
	case strings.HasPrefix(subject, keysSubject("")):
		return texts
	case !strings.HasPrefix(subject, contentPrefix):
		return nil
	}
	for _, text := range texts {
		if fact := new(contentFact); json.Unmarshal(text, fact) == nil {
			fact.IsClaim = true
			text, _ = json.Marshal(fact) // its times have been read from JSON
		}
		claims = append(claims, text)
	}
	return claims
}
