package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kedge-acdp/kedge/internal/testing/mcptest"
	"github.com/kedge-acdp/kedge/registry"
	"github.com/kedge-acdp/kedge/registry/registrytest"
)

// After a change that is meant, run this in internal/mcp/serve: kedge mcp pin kedge -- kedge mcp serve
func TestServedToolsAreTheLockedOnes(t *testing.T) {
	t.Parallel()
	lock, err := filepath.Abs(filepath.Join(repository, "internal", "mcp", "serve", "mcp.lock.json"))
	if err != nil {
		t.Fatal(err)
	}
	desk{t, t.TempDir()}.run("kedge", "mcp", "check", "kedge", "--lock", lock, "--", "kedge", "mcp", "serve")
}

func TestOfficialClientsDriveServe(t *testing.T) {
	t.Parallel()
	peers := mcptest.Peers(t)
	python, _ := mcptest.Python(t)
	for name, client := range map[string][]string{"TypeScript": {"node", peers + "/call.js"}, "Python": {python, peers + "/call.py"}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			d, reg := desk{t, t.TempDir()}, registrytest.Start(t, registry.Config{})
			agent := strings.TrimSpace(d.run("kedge", "keygen", "--no-passphrase"))
			if err := os.WriteFile(filepath.Join(d.folder, "report.txt"), []byte("all clear"), 0o600); err != nil {
				t.Fatal(err)
			}
			call := func(tool, arguments string) string {
				return d.run(slices.Concat(client, []string{tool, arguments, "kedge", "mcp", "serve", "--folder", ".", "--registry", reg.URL})...)
			}
			var published struct {
				ID string `json:"ctx_id"`
			}
			if err := json.Unmarshal([]byte(call("publish", `{"title":"Zürich checked","artifacts":["report.txt"]}`)), &published); err != nil {
				t.Fatal(err)
			}
			d.run("kedge", "verify", published.ID, "--signer", agent, "--artifact", "report.txt", "--registry", reg.URL)
			blanks := strings.NewReplacer("$ID", published.ID, "$AGENT", agent)
			for _, test := range [][3]string{
				{"get", `{"ctx_id":"$ID"}`, `"title":"Zürich checked"`},
				{"verify", `{"ctx_id":"$ID","signers":["$AGENT"],"type":"acme:approval"}`, `"verdict":"no"`},
				{"search", `{"words":"checked"}`, "$ID"},
				{"who", `{"artifact":"report.txt","signers":["$AGENT"]}`, `"verdict":"yes"`},
				{"trace", `{"ctx_id":"$ID"}`, `"standing":"active"`},
				{"impact", `{"artifact":"report.txt"}`, "$ID"},
			} {
				if got := call(test[0], blanks.Replace(test[1])); !strings.Contains(got, blanks.Replace(test[2])) {
					t.Errorf("%s gave %s, want %s in it", test[0], got, test[2])
				}
			}
		})
	}
}
