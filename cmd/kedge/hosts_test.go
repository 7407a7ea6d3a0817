package main

import (
	"bufio"
	"net/http"
	"os/exec"
	"strings"
	"testing"

	"github.com/kedge-acdp/kedge/internal/testing/testregistry"
)

func TestAWitnessOnLoopbackRefusesForeignHosts(t *testing.T) {
	command := exec.CommandContext(t.Context(), "kedge", "witness", testregistry.Start(t, testregistry.Options{}).URL,
		"--listen", "127.0.0.1:0", "--data", t.TempDir(), "--did", "did:web:witness.example")
	stdout, err := command.StdoutPipe()
	if err == nil {
		err = command.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = command.Wait() })
	line, _ := bufio.NewReader(stdout).ReadString('\n')
	_, url, _ := strings.Cut(strings.TrimSpace(line), "=")
	for host, want := range map[string]int{"localhost": 200, "witness.example": 200, "page.example": 403} {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url+"/log/witness", nil)
		if err != nil {
			t.Fatal(err)
		}
		request.Host = host
		answer, err := http.DefaultClient.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		if answer.Body.Close(); answer.StatusCode != want {
			t.Errorf("%s: %d, want %d", host, answer.StatusCode, want)
		}
	}
}
