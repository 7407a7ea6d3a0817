package registry

import (
	"time"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/internal/registry/store"
)

// A stub stands in the store and in backups for the body of a withheld record, and is
// never served. It keeps what the receipt says anyway, who could read the record, and
// which version it replaced, so that that one stays superseded.
var stubMembers = []string{
	"ctx_id", "lineage_id", "origin_registry", "created_at", "content_hash",
	"agent_id", "visibility", "audience", "version", "supersedes",
}

func stubOf(body *acdp.Unverified, reason string, now time.Time) ([]byte, error) {
	stub := object{"withheld": object{"at": acdp.FormatTime(now), "reason": reason}}
	for _, name := range stubMembers {
		if value := body.Body().Get(name); value.Exists() {
			stub[name] = value
		}
	}
	if body.IsRevocation() {
		stub["type"] = body.Type() // which limits what may supersede it
	}
	return canon.Marshal(stub)
}

// isStub cannot be misled by a producer, whose body always has a signature.
func isStub(body *acdp.Unverified) bool {
	return body.Body().Get("withheld").Exists() && !body.Body().Get("signature").Exists()
}

// ofStub leaves a withheld record in its lineage, and out of every search.
func (h *termHasher) ofStub(body *acdp.Unverified) store.Terms {
	return store.NewTerms([]store.Term{h.ofLineage(body.Lineage())})
}

func withheldRefusal(message string) error {
	return &acdp.Error{Code: acdp.NotFound, Reason: acdp.ReasonRemovedByPolicy, Message: message}
}

// refuseWithheld returns the answer for a reader of a withheld record, and nil for any other record.
func refuseWithheld(stored *store.Record) error {
	if !stored.Withheld {
		return nil
	}
	stub, err := parseStored(stored.Body)
	if err != nil {
		return err
	}
	note := stub.Body().Get("withheld")
	return withheldRefusal("removed by policy at " + note.Get("at").Text() + ": " + note.Get("reason").Text())
}
