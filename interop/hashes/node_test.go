package hashes

import (
	"encoding/json"
	"os"
	"os/exec"
	"testing"

	"github.com/kedge-acdp/kedge/canon"
)

var algorithms = []canon.Algorithm{canon.RFC8785, canon.CesteralV1}

// A request asks oracle.mjs about Text or, with a Job, to work on it several times.
type request struct {
	Text    string          `json:"text"`
	Alg     canon.Algorithm `json:"alg"`
	Exclude []string        `json:"exclude"`
	Job     string          `json:"job"`
	Times   int             `json:"times"`
}

type oracle struct {
	requests *json.Encoder
	answers  *json.Decoder
}

func startOracle(t testing.TB) oracle {
	t.Helper()
	_, err := exec.LookPath("node")
	if err == nil {
		_, err = os.Stat("node_modules/canonicalize")
	}
	if err != nil {
		stop := t.Skipf
		if os.Getenv("KEDGE_TEST_REQUIRE_ALL") == "1" {
			stop = t.Fatalf
		}
		stop("needs Node, and npm ci in interop/hashes: %v", err)
	}
	node := exec.CommandContext(t.Context(), "node", "oracle.mjs")
	node.Stderr = os.Stderr
	stdin, err := node.StdinPipe()
	check(t, err)
	stdout, err := node.StdoutPipe()
	check(t, err)
	check(t, node.Start())
	t.Cleanup(func() { _ = node.Wait() })
	return oracle{json.NewEncoder(stdin), json.NewDecoder(stdout)}
}

func (o oracle) ask(t testing.TB, r request, answer any) {
	t.Helper()
	check(t, o.requests.Encode(r))
	check(t, o.answers.Decode(answer))
}

func check(t testing.TB, err error) {
	if err != nil {
		t.Helper()
		t.Fatal(err)
	}
}
