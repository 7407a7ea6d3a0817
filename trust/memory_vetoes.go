package trust

import (
	"encoding/json"
	"slices"

	"github.com/kedge-acdp/kedge/acdp"
)

// A vetoFact says that a veto was seen, so that a registry which loses it, or a login
// that cannot see it, opens no gate. Its form is stored on disk.
type vetoFact struct {
	Record      acdp.ID `json:"ctx_id"`
	ContentHash string  `json:"content_hash"`
	Signer      string  `json:"agent_id"`
	IsLifted    bool    `json:"lifted"`
	// Events is how many the record had, which orders the facts about it.
	Events int `json:"events"`
}

func vetoesSubject(search Policy) string {
	return "vetoes " + search.Type + " " + search.Artifacts[0].Scheme + "=" + search.Artifacts[0].Hash
}

func (d *Decider) rememberVeto(search Policy, c vetoCopy, isLifted bool) {
	record := c.Authentic()
	text, _ := json.Marshal(vetoFact{c.ID, c.contentHash, record.Agent(), isLifted, len(record.Events())}) // of plain values
	d.memory.remember(vetoesSubject(search), text)
}

// recallVetoes returns those that were not lifted when they were last seen, by the
// search's signers and at the registries that it asks.
func (d *Decider) recallVetoes(search Policy) (inForce []vetoFact, damage error) {
	texts, damage := d.memory.recall(vetoesSubject(search))
	asked := d.searchesFor(search)
	last := map[acdp.ID]vetoFact{}
	for _, text := range texts {
		var fact vetoFact
		if err := json.Unmarshal(text, &fact); err != nil {
			damage = undecided("a remembered veto cannot be read: %w", err)
		} else if known, isKnown := last[fact.Record]; !isKnown || fact.Events > known.Events || fact.Events == known.Events && fact.IsLifted {
			last[fact.Record] = fact
		}
	}
	for id, fact := range last {
		if !fact.IsLifted && slices.ContainsFunc(asked, func(s gateSearch) bool { return s.authority == id.Authority() && s.query.Signer == fact.Signer }) {
			inForce = append(inForce, fact)
		}
	}
	return inForce, damage
}
