package main

import (
	"bufio"
	"encoding/pem"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/netip"
	"net/url"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/kedge-acdp/kedge/internal/testing/testregistry"
)

// The registry needs a login, and stands behind a proxy that speaks HTTPS for its authority.
func TestAPagesCommandsOpenAPrivateRecord(t *testing.T) {
	const authority = "example.com" // the name in httptest's certificate
	registry := testregistry.Start(t, testregistry.Options{Authority: authority, RequireLogin: true, TrustedProxies: []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8")}})
	proxy := httptest.NewTLSServer(httputil.NewSingleHostReverseProxy(valueOf(url.Parse(registry.URL))))
	defer proxy.Close()
	home := t.TempDir()
	ca := filepath.Join(home, "ca.pem")
	if err := os.WriteFile(ca, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: proxy.Certificate().Raw}), 0o600); err != nil {
		t.Fatal(err)
	}
	kedge := func(line string) *exec.Cmd {
		command := exec.CommandContext(t.Context(), "kedge", strings.Fields(line)[1:]...)
		command.Env = append(os.Environ(), "XDG_DATA_HOME="+home, "XDG_CONFIG_HOME="+home, "XDG_CACHE_HOME="+home, "KEDGE_CA="+ca, "KEDGE_RESOLVE="+authority+"="+proxy.URL)
		command.Stderr = t.Output()
		return command
	}
	run := func(line string) string { return strings.TrimSpace(string(valueOf(kedge(line).Output()))) }
	get := func(address, host string) (status int, page string) {
		request := valueOf(http.NewRequestWithContext(t.Context(), http.MethodGet, address, nil))
		request.Host = host
		answer, err := proxy.Client().Do(request)
		if err != nil {
			t.Fatal(err)
		}
		defer answer.Body.Close()
		return answer.StatusCode, string(valueOf(io.ReadAll(answer.Body)))
	}
	commandIn := func(_ int, page string) string {
		return regexp.MustCompile(`<[^>]*>`).ReplaceAllString(regexp.MustCompile(`<pre><code>.*</code></pre>`).FindString(page), "")
	}

	run("kedge keygen --no-passphrase")
	id := run("kedge publish --title Liegeplatzprognose --registry https://" + authority)
	pagePath := "/explore/records/" + path.Base(id)
	explore := kedge(commandIn(get(proxy.URL+pagePath, authority)) + " --no-browser --resolve " + authority + "=" + proxy.URL + " --ca " + ca)
	output := bufio.NewReader(valueOf(explore.StdoutPipe()))
	if err := explore.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = explore.Wait() })
	address := strings.TrimSpace(valueOf(output.ReadString('\n')))

	if _, page := get(address, ""); !strings.Contains(page, "Liegeplatzprognose") || !strings.Contains(page, "Authentic and active") {
		t.Errorf("the record's page: %s", page)
	}
	withoutSecret := regexp.MustCompile(`/[A-Z2-7]{26}/`).ReplaceAllString(address, "/")
	for address, host := range map[string]string{address: "rebound.example", withoutSecret: ""} {
		if status, page := get(address, host); status != http.StatusForbidden || strings.Contains(page, "Liegeplatz") {
			t.Errorf("%s as %q: %d %s", address, host, status, page)
		}
	}
	for _, line := range []string{
		commandIn(get(address, "")), "kedge verify " + address, "kedge get https://" + authority + pagePath,
		"kedge search --prefix liegeplatz --registry https://" + authority,
	} {
		if output := run(line); !strings.Contains(output, id) {
			t.Errorf("%s prints %s", line, output)
		}
	}
	// The flags of kedge explore go into its pages' commands.
	copied := kedge(commandIn(get(address, "")))
	if !slices.Contains(copied.Args, authority+"="+proxy.URL) {
		t.Fatalf("the command lacks its route: %v", copied.Args)
	}
	if copied.Env = append(copied.Env, "KEDGE_CA=", "KEDGE_RESOLVE="); copied.Run() != nil {
		t.Errorf("%v fails without the variables", copied.Args)
	}
	if output := run("kedge search liegeplatz --registry https://" + authority); output != "" {
		t.Errorf("without --prefix: %s", output)
	}
}
