// Package trust decides whether to rely on a record. It is the one place that does:
// the library, the commands, the explorer and the guard all ask it.
//
// A [Policy] says what you demand, a [Source] supplies the evidence, and a [Decision]
// is yes, no or undecided, with its reasons. The package does no I/O of its own.
// Most programs reach it through package client, whose Source is HTTP:
//
//	decision := c.Gate(ctx, trust.Policy{
//		Artifacts: []anchor.Digest{digest},
//		Type:      "acme:approval",
//		Signers:   []string{alice, bob, carol},
//		Threshold: 2,
//	})
//	if err := decision.Err(); err != nil {
//		log.Fatalf("%s: %v", decision.Verdict(), err)
//	}
//
// # What a yes means
//
// A yes has evidence for all that was demanded. If something unread could turn it
// into a no, the decision is undecided. A no needs evidence too: an outage, a failed
// login, a wrong clock or a damaged local file is undecided.
//
// A signer withdraws content, not an id. Anyone can publish a signed request again,
// so what its signer retracted or superseded is withdrawn in every copy.
//
// What a key did after it was stolen gives no yes: not a record, and not a republication.
//
// A verified withdrawal is kept in a [Memory], so a registry that forgets it changes
// nothing. Only a later, signed republication undoes a retraction.
package trust
