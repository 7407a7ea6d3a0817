package attest_test

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/anchor"
	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/client"
	"github.com/kedge-acdp/kedge/contracthash"
	"github.com/kedge-acdp/kedge/internal/format/attestation"
	"github.com/kedge-acdp/kedge/internal/mcp/attest"
	"github.com/kedge-acdp/kedge/internal/testing/testregistry"
	"github.com/kedge-acdp/kedge/toollock"
	"github.com/kedge-acdp/kedge/trust"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func entryOf(tools int, description string) *toollock.Entry {
	var view toollock.View
	for i := range tools {
		view.Tools = append(view.Tools, must(canon.Parse(fmt.Appendf(nil, `{"name":"t%04d","description":%q,"inputSchema":{"maximum":9223372036854775807}}`, i, description))))
	}
	return must(toollock.NewEntry(map[toollock.Client]toollock.View{toollock.Full: view}, contracthash.Default))
}

type team struct {
	attest.Publisher
	t        *testing.T
	registry *testregistry.Registry
}

func newTeam(t *testing.T) team {
	t.Parallel()
	registry, signer := testregistry.Start(t, testregistry.Options{}), testregistry.NewSigner(t)
	c := must(client.New(client.Config{Registry: registry.URL, Login: client.As(signer)}))
	return team{attest.Publisher{Client: c, Signer: signer}, t, registry}
}

func (m team) attest(name string, entry *toollock.Entry) *attest.Attested {
	m.t.Helper()
	attested, err := m.Publish(m.t.Context(), attest.Release{Name: name, Entry: entry, Visibility: acdp.Public})
	if err != nil {
		m.t.Fatal(err)
	}
	return attested
}

func (m team) follow(id acdp.ID) *trust.Follower {
	return m.Client.Decider().Follow(trust.Policy{Signers: []string{m.Signer.DID()}}, trust.AttestationRef{ID: id})
}

func (m team) expectEntry(follower *trust.Follower, want *toollock.Entry) {
	m.t.Helper()
	if got, err := follower.Fetch(m.t.Context()); err != nil || !bytes.Equal(got.Canonical(), want.Canonical()) {
		m.t.Errorf("not the attested entry: %v", err)
	}
}

func (m team) expectNo(follower *trust.Follower, part string) {
	m.t.Helper()
	if _, err := follower.Fetch(m.t.Context()); trust.VerdictOf(err) != trust.No || !strings.Contains(err.Error(), part) {
		m.t.Errorf("got %v, want a definite no with %q", err, part)
	}
}

func (m team) isAttested(tool toollock.Tool) bool {
	question := client.Question{Artifact: must(anchor.ToolDigest(tool.Definition, tool.HashAlg)), Type: attestation.Type}
	return len(m.Client.Who(m.t.Context(), question).Signers()) == 1
}

func TestAnEntryOfAnySizeComesBack(t *testing.T) {
	for name, c := range map[string]struct {
		entry *toollock.Entry
		parts int
	}{
		"no tools":             {entryOf(0, ""), 0},
		"as many as fit":       {entryOf(99, "A"), 0},
		"one anchor too many":  {entryOf(100, "A"), 1},
		"many tools":           {entryOf(350, "A"), 3},
		"one tool past 64 KB":  {entryOf(1, strings.Repeat("🌍\"", 30_000)), 3},
		"too large, few tools": {entryOf(40, strings.Repeat("é", 1000)), 2},
	} {
		t.Run(name, func(t *testing.T) {
			m := newTeam(t)
			attested := m.attest("s", c.entry)
			if attested.Parts != c.parts {
				t.Errorf("%d parts, want %d", attested.Parts, c.parts)
			}
			m.expectEntry(m.follow(attested.ID), c.entry)
			lock := must(anchor.LockDigest(must(canon.Parse(c.entry.Canonical()))))
			if !must(m.Client.Get(t.Context(), attested.ID)).HasAnchor(lock.Scheme, lock.Hash) {
				t.Error("the root does not anchor the entry")
			}
			for i, tool := range c.entry.Tools() {
				if (i%49 == 1 || i == len(c.entry.Tools())-1) && !m.isAttested(tool) {
					t.Errorf("nobody attests %s", tool.Name)
				}
			}
			if again := m.attest("s", c.entry); !again.Unchanged || again.ID != attested.ID {
				t.Errorf("attested again as %+v", again)
			}
		})
	}
}

func TestFollowersGetTheHeadOfTheLineage(t *testing.T) {
	m := newTeam(t)
	first, second := entryOf(150, "A"), entryOf(150, "B")
	follower := m.follow(m.attest("s", first).ID)
	m.attest("another", entryOf(1, "C"))
	m.expectEntry(follower, first)

	head := m.attest("s", second)
	m.expectEntry(follower, second)
	if head.Version != 2 || m.isAttested(first.Tools()[149]) || !m.isAttested(second.Tools()[149]) {
		t.Errorf("version %d, or the old parts still count", head.Version)
	}

	must(m.Client.Retract(t.Context(), m.Signer, head.ID, ""))
	m.expectNo(follower, "retracted")
	head = m.attest("s", first)
	m.expectEntry(follower, first)
	if !m.isAttested(first.Tools()[149]) {
		t.Error("an entry that is attested again does not count")
	}

	must(m.Client.Retract(t.Context(), m.Signer, attestation.Parts(must(m.Client.Get(t.Context(), head.ID)))[0].ID, ""))
	m.expectNo(follower, "retracted")

	m.registry.Close()
	if _, err := follower.Fetch(t.Context()); trust.VerdictOf(err) != trust.Undecided {
		t.Errorf("without the registry: %v", err)
	}
}

func TestACopyDoesNotDivertTheNextRelease(t *testing.T) {
	m := newTeam(t)
	original := m.attest("s", entryOf(1, "A"))
	body := must(m.Client.Get(t.Context(), original.ID)).Body()
	replay := must(body.AppendFiltered(nil, canon.RFC8785, func(name string) bool {
		return !slices.Contains([]string{"ctx_id", "lineage_id", "origin_registry", "created_at"}, name)
	}))
	if copied := must(m.Client.PublishWithKey(t.Context(), must(acdp.ParseRequest(replay)), "another key")); copied.ID == original.ID {
		t.Fatal("the registry made no copy")
	}
	if next := m.attest("s", entryOf(1, "B")); next.Supersedes != original.ID {
		t.Errorf("it supersedes %s", next.Supersedes)
	}
}

func TestOnlyAnAttestationByAListedSignerApproves(t *testing.T) {
	m := newTeam(t)
	ref := trust.AttestationRef{ID: m.attest("s", entryOf(1, "A")).ID}
	m.expectNo(m.Client.Decider().Follow(trust.Policy{Signers: []string{"did:web:example.com"}}, ref), "not a listed signer")

	draft := acdp.Draft{
		Title: "Look", Visibility: acdp.Public, Metadata: map[string]any{"format": "kedge-mcp-attestation/1"},
		DataRefs: []acdp.DataRef{{Encoding: "json", Embedded: entryOf(1, "A").Canonical()}},
	}
	m.expectNo(m.follow(m.registry.Publish(t, m.Signer, draft)), "not the root of a kedge:mcp-attestation")
	draft.Type = attestation.Type
	m.expectNo(m.follow(m.registry.Publish(t, m.Signer, draft)), "does not carry the entry that it anchors")
}
