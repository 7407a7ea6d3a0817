// Package chaintest generates evidence bundles, honest and not, for tests and
// benchmarks. Keys and times are fixed, so each bundle is the same on every run. It
// signs by itself, and so shares no mistake with the verifier.
package chaintest

import (
	"bytes"
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"maps"
	"time"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/did"
	"github.com/kedge-acdp/kedge/internal/bundle"
)

type object = map[string]any

const authority = "registry.example"

var (
	registry     = webSigner("did:web:"+authority, 1)
	registryNext = webSigner("did:web:"+authority, 2)
	keyProducer  = keySigner(3)
	oldKey       = webSigner("did:web:producer.example", 4)
	newKey       = webSigner("did:web:producer.example", 5)
	witness      = keySigner(6)
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func keySigner(seed byte) *did.Signer {
	return must(did.NewSigner(ed25519.NewKeyFromSeed(bytes.Repeat([]byte{seed}, ed25519.SeedSize))))
}

func webSigner(id string, seed byte) *did.Signer {
	return must(keySigner(seed).As(id, fmt.Sprintf("key-%d", seed)))
}

// ID returns the ctx_id of a record. Scenarios name theirs 'A', 'B' and so on.
func ID(name rune) acdp.ID {
	return acdp.ID(fmt.Sprintf("acdp://%s/00000000-0000-4000-8000-%012x", authority, name))
}

func date(day int) time.Time { return time.Date(2026, 3, day, 0, 0, 0, 0, time.UTC) }
func stamp(day int) string   { return acdp.FormatTime(date(day)) }

func hash(value any) string { return acdp.FormatHash(sha256.Sum256(must(canon.Marshal(value)))) }

// signed returns a copy of a statement with a new signature over the rest of it.
func signed(signer *did.Signer, statement object) object {
	statement = unsigned(statement)
	statement["signature"] = object{
		"algorithm": "ed25519", "key_id": signer.KeyID(),
		"value": base64.StdEncoding.EncodeToString(must(signer.Sign([]byte(hash(statement))))),
	}
	return statement
}

func unsigned(statement object) object {
	statement = maps.Clone(statement)
	delete(statement, "signature")
	return statement
}

// A Case is one call of acdp.VerifyChain.
type Case struct {
	Name    string
	Roots   []acdp.ID
	Options acdp.ChainOptions
	// Want gives parts of the verdict by name: see Describe.
	Want map[string]string

	bundle object
}

// newCase has the root A, and has seen the registry's key before any record.
func newCase() *Case {
	c := &Case{Roots: []acdp.ID{ID('A')}, bundle: object{"evidence_version": "acdp-evidence/1", "contexts": object{}}}
	return c.observe(0, registry)
}

// Evidence returns the text of the bundle.
func (c *Case) Evidence() []byte { return must(canon.Marshal(c.bundle)) }

// JSON returns {roots, options, evidence}, in the words of RFC-ACDP-0017 §6.
func (c *Case) JSON() []byte {
	limits := acdp.DefaultChainLimits()
	if c.Options.Limits != nil {
		limits = *c.Options.Limits
	}
	options := object{
		"as_of": nil, "pinned": c.Options.Pinned, "require_attested_events": !c.Options.BelieveEventTimes,
		"limits": object{"max_depth": limits.Depth, "max_nodes": limits.Nodes, "max_fanout": limits.Fanout},
	}
	if !c.Options.AsOf.IsZero() {
		options["as_of"] = acdp.FormatTime(c.Options.AsOf)
	}
	return must(canon.Marshal(object{"roots": c.Roots, "options": options, "evidence": c.bundle}))
}

func (c *Case) contexts() object         { return c.bundle["contexts"].(object) }
func (c *Case) entry(name rune) object   { return c.contexts()[string(ID(name))].(object) }
func (c *Case) body(name rune) object    { return c.entry(name)["body"].(object) }
func (c *Case) receipt(name rune) object { return c.entry(name)["registry_receipt"].(object) }

func appendTo(parent object, name string, item object) {
	list, _ := parent[name].([]object)
	parent[name] = append(list, item)
}

func (c *Case) history(name string) object {
	if c.bundle[name] == nil {
		c.bundle[name] = object{}
	}
	return c.bundle[name].(object)
}

// record adds a record with its receipt. The overrides are members of its body.
func (c *Case) record(name rune, signer *did.Signer, day int, sources string, overrides ...object) *Case {
	id, derivedFrom := ID(name), []acdp.ID{}
	for _, source := range sources {
		derivedFrom = append(derivedFrom, ID(source))
	}
	content := object{
		"acdp_version": acdp.Version, "version": 1, "supersedes": nil, "agent_id": signer.DID(), "contributors": []string{},
		"title": fmt.Sprintf("Finding %d", name), "type": acdp.TypeAnalysis, "visibility": acdp.Public, "data_refs": []any{},
		"derived_from": derivedFrom,
	}
	for _, override := range overrides {
		maps.Copy(content, override)
	}
	bound := object{"ctx_id": id, "lineage_id": id.Lineage(), "origin_registry": authority, "created_at": stamp(day), "content_hash": hash(content)}
	body := signed(signer, content)
	maps.Copy(body, bound)
	bound["registry_did"], bound["key_fingerprint"] = registry.DID(), signer.PublicKey().Fingerprint()
	c.contexts()[string(id)] = object{"body": body, "registry_receipt": signed(registry, bound)}
	return c
}

func (c *Case) revoke(name rune, signer, stolen *did.Signer, since, day int) *Case {
	metadata := object{"revoked_key_fingerprint": stolen.PublicKey().Fingerprint(), "compromised_since": stamp(since)}
	if signer.DID() != stolen.DID() {
		metadata["revoked_key_controller"] = stolen.DID()
	}
	return c.record(name, signer, day, "", object{"type": acdp.TypeKeyRevocation, "metadata": metadata})
}

func document(current *did.Signer, retired ...*did.Signer) canon.Raw {
	methods := []did.Method{current.Method()}
	for _, signer := range retired {
		methods = append(methods, did.Method{ID: signer.KeyID(), Key: signer.PublicKey()})
	}
	return must(did.NewDocument(current.DID(), methods...)).JSON()
}

func (c *Case) observe(day int, current *did.Signer, retired ...*did.Signer) *Case {
	appendTo(c.history("did_documents"), current.DID(), object{"document": document(current, retired...), "observed_at": stamp(day)})
	return c
}

func (c *Case) search(producer *did.Signer, vantage string, outcome bundle.Discovery, day int) *Case {
	appendTo(c.history("revocation_discovery"), producer.DID(), object{"vantage": vantage, "outcome": outcome, "completed_at": stamp(day)})
	return c
}

func (c *Case) clear(producer *did.Signer) *Case {
	return c.search(producer, authority, bundle.DiscoveryNotRevoked, audit-1)
}

func (c *Case) events(name rune) []object {
	events, _ := c.entry(name)["lifecycle_events"].([]object)
	return events
}

// event appends an event. Without a signer it is the registry's own, and unsigned.
func (c *Case) event(name rune, signer *did.Signer, kind acdp.EventType, day int) *Case {
	event := object{
		"event_id": fmt.Sprintf("%08x-0000-4000-8000-%012x", len(c.events(name)), name), "ctx_id": ID(name),
		"event_type": kind, "occurred_at": stamp(day), "actor": registry.DID(),
	}
	if signer != nil {
		event["actor"] = signer.DID()
		event = signed(signer, event)
	}
	appendTo(c.entry(name), "lifecycle_events", event)
	return c
}

// accept appends the receipt of the next event that has none.
func (c *Case) accept(name rune, day int, overrides ...object) *Case {
	receipts, _ := c.entry(name)["event_receipts"].([]object)
	event := c.events(name)[len(receipts)]
	receipt := object{
		"receipt_type": "acdp-event-receipt/1", "registry_did": registry.DID(), "ctx_id": ID(name),
		"event_id": event["event_id"], "event_hash": hash(event), "index": len(receipts), "accepted_at": stamp(day),
	}
	for _, override := range overrides {
		maps.Copy(receipt, override)
	}
	appendTo(c.entry(name), "event_receipts", signed(webSigner(receipt["registry_did"].(string), 1), receipt))
	return c
}

// log proves some records to be a log, in their order, which a witness cosigns a day later.
func (c *Case) log(names string, day int) *Case {
	var stored []tlog.Hash
	reader := tlog.HashReaderFunc(func(indexes []int64) (hashes []tlog.Hash, _ error) {
		for _, i := range indexes {
			hashes = append(hashes, stored[i])
		}
		return hashes, nil
	})
	leaves := []rune(names)
	for i, name := range leaves {
		leaf := unsigned(c.receipt(name))
		leaf["receipt_hash"] = hash(leaf)
		leaf["leaf_version"] = "acdp-log-leaf/1"
		delete(leaf, "registry_did")
		stored = append(stored, must(tlog.StoredHashes(int64(i), must(canon.Marshal(leaf)), reader))...)
	}
	size, logID := int64(len(leaves)), registry.DID()+"/log/1"
	tree := object{"log_id": logID, "tree_size": size, "root_hash": acdp.FormatHash(must(tlog.TreeHash(size, reader))), "timestamp": stamp(day)}
	cosignature := signed(witness, object{
		"cosignature_version": "acdp-cosig/1", "witness_id": witness.DID(), "witnessed_checkpoint": maps.Clone(tree), "witnessed_at": stamp(day + 1),
	})
	tree["checkpoint_version"] = "acdp-log/1"
	checkpoint := signed(registry, tree)
	appendTo(c.bundle, "checkpoints", object{"checkpoint": checkpoint, "cosignatures": []object{cosignature}})
	for i, name := range leaves {
		path := []string{}
		for _, node := range must(tlog.ProveRecord(size, int64(i), reader)) {
			path = append(path, acdp.FormatHash(node))
		}
		c.entry(name)["log_inclusion"] = object{"log_id": logID, "leaf_index": i, "tree_size": size, "inclusion_path": path, "log_checkpoint": checkpoint}
	}
	return c
}

func (c *Case) omit(name rune, reason acdp.Omission) *Case {
	appendTo(c.bundle, "omitted", object{"ctx_id": ID(name), "reason": reason})
	return c
}

func (c *Case) asOf(day int) *Case { c.Options.AsOf = date(day); return c }

func (c *Case) pin(pinned object) *Case { c.Options.Pinned = pinned; return c }

func (c *Case) limit(depth, nodes, fanout int) *Case {
	c.Options.Limits = &acdp.ChainLimits{Depth: depth, Nodes: nodes, Fanout: fanout}
	return c
}

func (c *Case) with(change func(*Case)) *Case { change(c); return c }
