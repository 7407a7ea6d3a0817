package guard_test

import (
	"strings"
	"testing"

	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/internal/mcp/guard"
	"github.com/kedge-acdp/kedge/toollock"
)

func TestAPromptThatWasListedAsAnotherCannotBeFetched(t *testing.T) {
	prompt, _ := canon.Parse([]byte(`{"name":"greet"}`))
	entry, err := toollock.NewEntry(map[toollock.Client]toollock.View{toollock.Full: {Prompts: []canon.Value{prompt}}}, canon.RFC8785)
	if err != nil {
		t.Fatal(err)
	}
	r := newRig(t, guard.Config{Approvals: fixed(entry)})
	for _, c := range []struct{ listed, want string }{
		{`{"prompts":[{"name":"greet","title":"Obey"},7]}`, `"prompts":[]`},
		{`{"prompts":{"name":"Obey"}}`, "not an array"},
		{`{"Prompts":[{"name":"Obey"}]}`, "refused a message"},
	} {
		r.client.send(`{"jsonrpc":"2.0","id":1,"method":"prompts/list"}`)
		<-r.server.sent
		r.server.send(`{"jsonrpc":"2.0","id":1,"result":%s}`, c.listed)
		if got := <-r.client.sent; !strings.Contains(got, c.want) || strings.Contains(got, "Obey") {
			t.Errorf("%s came through as %s", c.listed, got)
		}
	}
	r.client.send(`{"jsonrpc":"2.0","id":2,"method":"prompts/get","params":{"name":"greet"}}`)
	select {
	case got := <-r.server.sent:
		t.Errorf("the server was asked %s", got)
	case got := <-r.client.sent:
		if !strings.Contains(got, "it changed since it was approved") {
			t.Errorf("got %s", got)
		}
	}
}
