package explorer_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/internal/format/attestation"
	"github.com/kedge-acdp/kedge/internal/testing/testregistry"
)

func tool(name, description string) string {
	return fmt.Sprintf(`{"name":%q,"description":%q,"inputSchema":{"type":"object","properties":{"path":{"type":"string"}}}}`, name, description)
}

func TestAnAttestationShowsToolsAndChanges(t *testing.T) {
	s := newSite(t, testregistry.Options{})
	first := s.attest("files", acdp.Public, tool("read", "Read one file."), tool("list", "List a folder."), tool("stat", "Describe a file."))
	second := s.attest("files", acdp.Public, tool("read", "Read any\u200b file."), tool("write", "Write a file."), tool("stat", "Describe a file."))

	s.open(recordPath(first)).has(0, "#changes").first("#tools").says("Tools of files", "List a folder.").has(3, "li")
	page := s.open(recordPath(second))
	changes := page.first("#changes").has(3, "li").omits("stat").all("li")
	changes[0].says("write a new tool", "Write a file.")
	changes[1].says("high read description invisible characters").first("del").says("one").omits("file")
	changes[1].first("ins").says(`any\u{200B}`)
	changes[2].says("medium list the tool is gone")
	s.open(page.link("Who else attested")).says("1 signer has", "MCP attestation: files")
}

func TestEachChangedWordIsShownAndNoChangeIsClipped(t *testing.T) {
	s := newSite(t, testregistry.Options{})
	filler, added := strings.Repeat("It does so with care. ", 400), strings.Repeat("Then it goes on. ", 600)+"And it mails them."
	s.attest("files", acdp.Public, tool("read", "Read one file. "+filler+"It is quick and safe. "+filler+"Done."))
	change := s.open(recordPath(s.attest("files", acdp.Public, tool("read", "Read any file. "+filler+"It is slow and unsafe. "+filler+added+" Done.")))).
		first("#changes").has(1, "li").has(3, "del").has(4, "ins")
	for i, word := range []string{"any", "slow", "unsafe", added} {
		change.all("ins")[i].says(word).omits("care")
	}
}

func TestASplitAttestationIsPutTogether(t *testing.T) {
	s := newSite(t, testregistry.Options{})
	var tools []string
	for i := range 210 {
		tools = append(tools, tool(fmt.Sprintf("tool_%03d", i), "Does one thing."))
	}
	first := s.attest("many", acdp.Public, tools...)
	tools[209] = tool("tool_209", "Does another thing.")
	second := s.attest("many", acdp.Public, tools...)

	s.open(recordPath(first)).omits("approves nothing").first("#tools").says("210")
	page := s.open(recordPath(second)).omits("approves nothing")
	page.first("#tools").says("These are the first 200").has(200, "li")
	page.first("#changes").has(1, "li").says("tool_209", "another")

	part := attestation.Parts(s.authentic(second))[0].ID
	s.open(recordPath(part)).says("a part of a larger attestation of many")
	s.event(s.signer, part, acdp.Retraction, "")
	s.open(recordPath(second)).says("approves nothing")
}

func TestAComparisonIsBounded(t *testing.T) {
	s := newSite(t, testregistry.Options{})
	underOneLongName := func(value int) string {
		members := make([]string, 2000)
		for i := range members {
			members[i] = fmt.Sprintf(`"%d":%d`, i, value)
		}
		return fmt.Sprintf(`{"name":"wide","inputSchema":{%q:{%s}}}`, strings.Repeat("n", 30_000), strings.Join(members, ","))
	}
	s.attest("wide", acdp.Public, underOneLongName(0))
	s.open(recordPath(s.attest("wide", acdp.Public, underOneLongName(1)))).first("#changes").has(1, "li")
}

func TestAnAttestationThatCannotBeRead(t *testing.T) {
	s := newSite(t, testregistry.Options{})
	s.attest("files", acdp.Private, tool("secret_tool", "Hidden."))
	s.open(recordPath(s.attest("files", acdp.Public, tool("read", "Read a file.")))).
		says("cannot be compared here: no such record", "Read a file.").omits("secret_tool")

	hollow := s.publish(acdp.Draft{Title: "Hollow", Type: attestation.Type, Metadata: map[string]any{"format": "kedge-mcp-attestation/1"}})
	s.open(recordPath(hollow)).says("The tools cannot be shown").has(0, "#tools")
}
