// Package guide runs the code of docs/python.md.
package guide

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/kedge-acdp/kedge/interop/command"
	"github.com/kedge-acdp/kedge/interop/peers"
)

// warnings shows that each of the page's three warnings is still needed.
const warnings = `
def post(text: str) -> str:
    with urllib.request.urlopen(urllib.request.Request(f"{REGISTRY}/contexts", text.encode(), {"Content-Type": "application/acdp+json"})) as answer:
        return json.load(answer)["ctx_id"]

bare = producer.build_publish_request(title="Bare", context_type="analysis")
assert json.loads(bare)["visibility"] == "public"
assert post(bare) != post(bare)
try:
    post(producer.build_publish_request(title="Anchored", context_type="analysis", anchors=json.dumps(json.loads(request)["anchors"])))
except (urllib.error.HTTPError, ValueError, RuntimeError):
    pass
else:
    raise AssertionError("anchors need no acdp_version")
`

func TestPythonGuide(t *testing.T) {
	peers.Python.StartFor(t) // which skips where it is not installed
	page, err := os.ReadFile(filepath.Join(command.Root(), "docs", "python.md"))
	check(t, err)
	var program strings.Builder
	for _, block := range regexp.MustCompile("(?ms)^```python\n(.*?)^```$").FindAllSubmatch(page, -1) {
		program.Write(block[1])
	}
	kedge, err := command.Build(t.TempDir())
	check(t, err)
	_, err = kedge.Run("keygen", "--no-passphrase")
	check(t, err)
	registry, err := kedge.Start("serve")
	check(t, err)
	t.Cleanup(func() { check(t, registry.Stop()) })

	run := func(program string) string {
		python := exec.Command(filepath.Join(command.Root(), "interop", "peers", "python", ".venv", "bin", "python"), "-c", program)
		python.Dir, python.Env = kedge.Home, []string{"PATH=" + filepath.Dir(kedge.Binary), "HOME=" + kedge.Home, "KEDGE_REGISTRY=" + registry.Announced}
		output, err := command.Output(python)
		check(t, err)
		return string(output)
	}
	first, again := run(program.String()), run(program.String()+warnings)
	if !regexp.MustCompile(`^acdp://\S+\nyes\nno\n$`).MatchString(first) || again != first {
		t.Errorf("the guide printed\n%sand then\n%s", first, again)
	}
}

func check(t *testing.T, err error) {
	if err != nil {
		t.Helper()
		t.Fatal(err)
	}
}
