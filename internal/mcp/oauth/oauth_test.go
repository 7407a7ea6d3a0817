package oauth_test

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/kedge-acdp/kedge/internal/mcp"
	"github.com/kedge-acdp/kedge/internal/mcp/oauth"
	"github.com/kedge-acdp/kedge/internal/mcp/transport"
	"github.com/kedge-acdp/kedge/internal/safehttp"
	"github.com/kedge-acdp/kedge/internal/testing/mcptest"
)

const pong = `{"id":1,"result":{}}`

func newServer(t *testing.T) (*mcptest.Issuer, mcp.Target) {
	issuer := mcptest.NewIssuer(t.Cleanup, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, pong) }))
	return issuer, mcp.Target{Name: "notes", URL: issuer.Resource + "?key=private", LoginFolder: filepath.Join(t.TempDir(), "logins")}
}

// connect returns a function that pings, and demands want in the answer or the error.
func connect(t *testing.T, target mcp.Target) func(want string) {
	conn, err := transport.Connect(t.Context(), target, io.Discard)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(conn.Close)
	return func(want string) {
		t.Helper()
		ping, _ := mcp.NewFrame(map[string]any{"id": 1, "method": "ping"})
		_ = conn.Send(ping)
		if line, err := conn.Receive(); !strings.Contains(fmt.Sprint(string(line), err), want) {
			t.Errorf("got %s%v, want %s", line, err, want)
		}
	}
}

func consent(address string) { go func() { _ = mcptest.Visit(address) }() }

func logIn(t *testing.T, target mcp.Target) oauth.Summary {
	t.Helper()
	summary, err := oauth.LogIn(t.Context(), target, consent)
	if err != nil {
		t.Fatal(err)
	}
	return summary
}

func loggedIn(t *testing.T, expiresIn int) (*mcptest.Issuer, mcp.Target, func(string)) {
	issuer, target := newServer(t)
	issuer.Change(func(s *mcptest.IssuerState) { s.ExpiresIn = expiresIn })
	expect := connect(t, target)
	expect("kedge mcp login notes")
	logIn(t, target)
	return issuer, target, expect
}

func TestARunningConnectionFollowsTheLogin(t *testing.T) {
	issuer, target, expect := loggedIn(t, 3600)
	expect(pong)
	issuer.EndTokens(false)
	expect(pong)

	issuer.Change(func(s *mcptest.IssuerState) { s.Scope = "write" })
	expect("needs more access than the login has")
	if scopes := strings.Join(logIn(t, target).Scopes, " "); scopes != "write read" {
		t.Errorf("the step-up asks for %q", scopes)
	}
	expect(pong)

	issuer.EndTokens(true)
	expect("no longer accepts the login")
	logIn(t, target)
	expect(pong)
	if logout, err := oauth.LogOut(t.Context(), target); !logout.WasLoggedIn || logout.RevokeErr != nil || err != nil {
		t.Errorf("logged out with %+v, %v", logout, err)
	}
	expect("wants a credential")
}

func TestConnectionsShareOneRefresh(t *testing.T) {
	issuer, target, _ := loggedIn(t, 1)
	issuer.Change(func(s *mcptest.IssuerState) { s.ExpiresIn = 3600 })
	var all sync.WaitGroup
	for range 20 {
		expect := connect(t, target)
		all.Go(func() { expect(pong) })
	}
	all.Wait()
	issuer.Change(func(s *mcptest.IssuerState) {
		if s.Refreshes != 1 {
			t.Errorf("%d refreshes", s.Refreshes)
		}
	})
}

func TestALoginOutlastsAnOutageOfItsIssuer(t *testing.T) {
	issuer, _, expect := loggedIn(t, 3600)
	issuer.EndTokens(false)
	issuer.Change(func(s *mcptest.IssuerState) { s.IsDown = true })
	expect("cannot refresh the login: the authorization server answers HTTP 503")
	issuer.Change(func(s *mcptest.IssuerState) { s.IsDown = false })
	expect(pong)
}

func TestATokenIsOnlyForItsNameAddressAndSettings(t *testing.T) {
	_, target, _ := loggedIn(t, 3600)
	for _, change := range []func(*mcp.Target){
		func(t *mcp.Target) { t.Name = "other" },
		func(t *mcp.Target) { t.URL = strings.Replace(t.URL, "/mcp", "/other", 1) },
		func(t *mcp.Target) { t.OAuth.ClientID = "another" },
		func(t *mcp.Target) { t.OAuth.Scopes = []string{"admin"} },
	} {
		other := target
		change(&other)
		connect(t, other)("wants a credential")
	}
}

func TestStoredLoginsArePrivate(t *testing.T) {
	_, target, expect := loggedIn(t, 3600)
	files, _ := filepath.Glob(filepath.Join(target.LoginFolder, "*.json"))
	if len(files) != 1 {
		t.Fatal(files)
	}
	for path, want := range map[string]os.FileMode{files[0]: 0o600, target.LoginFolder: 0o700} {
		if info, err := os.Stat(path); err != nil || info.Mode().Perm() != want && runtime.GOOS != "windows" {
			t.Errorf("%s: %v, %v", path, info.Mode(), err)
		}
	}
	if text, _ := os.ReadFile(files[0]); strings.Contains(string(text), "private") {
		t.Errorf("the URL's query is stored: %s", text)
	}
	for text, want := range map[string]string{`{"version":1,`: "is damaged", `{"version":2}`: "needs a newer Kedge"} {
		if err := os.WriteFile(files[0], []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		expect(want)
	}
}

func TestAServerWithoutALoginNeedsNoFolder(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, pong) }))
	t.Cleanup(server.Close)
	connect(t, mcp.Target{URL: server.URL, LoginFolder: os.DevNull})(pong)
}

func TestClientCredentialsNeedNoUserAndLeaveNoFile(t *testing.T) {
	issuer, target := newServer(t)
	target.OAuth = mcp.OAuth{ClientCredentials: true, ClientID: "registered", ClientSecret: mcptest.ClientSecret}
	expect := connect(t, target)
	expect(pong)
	issuer.EndTokens(true)
	expect(pong)
	issuer.Change(func(s *mcptest.IssuerState) { s.Scope = "write" })
	expect(pong)
	if _, err := os.Stat(target.LoginFolder); err == nil {
		t.Error("something is stored")
	}
}

func TestOnlyTheRightAnswerEndsALogin(t *testing.T) {
	_, target, expect := loggedIn(t, 3600)
	for answer, want := range map[string]string{
		"error=access_denied":                 "the login was refused: access_denied",
		"code=c&iss=https://attacker.invalid": "the answer comes from",
		"code=forged":                         "invalid_grant",
	} {
		_, err := oauth.LogIn(t.Context(), target, func(address string) {
			page, _ := url.Parse(address)
			callback := page.Query().Get("redirect_uri")
			if mcptest.Visit(callback+"?code=c&state=guessed") == nil {
				t.Error("an answer without the state is taken")
			}
			_ = mcptest.Visit(callback + "?" + answer + "&state=" + page.Query().Get("state"))
		})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", answer, err, want)
		}
		expect(pong)
	}
}

// The public server example.com is a test's own here. No name is looked up, and
// nothing else is dialled.
func TestWhatAPublicServerNamesIsChecked(t *testing.T) {
	const resource = `{"resource":"https://example.com/mcp","authorization_servers":[%q]}`
	const issuer = `{"issuer":%q,"authorization_endpoint":%q,"token_endpoint":"https://example.com/token","registration_endpoint":%q,"code_challenge_methods_supported":[%q]}`
	const own, page = "https://example.com", "https://example.com/page"
	for _, c := range []struct{ resource, issuer, want string }{
		{fmt.Sprintf(resource, "https://intranet.invalid"), "", "private or reserved"},
		{fmt.Sprintf(resource, "https://localhost"), "", "private or reserved"},
		{fmt.Sprintf(resource, "http://localhost"), "", "only https"},
		{fmt.Sprintf(resource, own+"/redirect"), "", "private or reserved"},
		{fmt.Sprintf(resource, own), fmt.Sprintf(issuer, own, page, "https://intranet.invalid/register", "S256"), "private or reserved"},
		{fmt.Sprintf(resource, own), fmt.Sprintf(issuer, own, "file:///etc/passwd", own, "S256"), "is no https address"},
		{fmt.Sprintf(resource, own), fmt.Sprintf(issuer, own, page, own, "plain"), "PKCE"},
		{fmt.Sprintf(resource, own), fmt.Sprintf(issuer, "https://bank.invalid", page, own, "S256"), "is for the issuer"},
		{fmt.Sprintf(resource, own), fmt.Sprintf(issuer, own, page, "", "S256"), "--oauth-client-id"},
		{`{"resource":"https://bank.invalid/mcp"}`, "", "not its own address"},
		{`{"resource":"https://example.com/mc"}`, "", "not its own address"},
	} {
		server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			switch {
			case strings.Contains(r.URL.Path, "protected-resource"):
				fmt.Fprint(w, c.resource)
			case strings.HasSuffix(r.URL.Path, "/redirect"):
				http.Redirect(w, r, "https://intranet.invalid", http.StatusFound)
			default:
				fmt.Fprint(w, c.issuer)
			}
		}))
		network := safehttp.Config{
			RootCAs: x509.NewCertPool(),
			LookupIP: func(context.Context, string) ([]netip.Addr, error) {
				return []netip.Addr{netip.MustParseAddr("127.0.0.1")}, nil
			},
			Dial: func(_ context.Context, kind, address string) (net.Conn, error) {
				if address != "example.com:443" {
					t.Errorf("dialled %s", address)
					return nil, errors.New("not connected")
				}
				return net.Dial(kind, server.Listener.Addr().String())
			},
		}
		network.RootCAs.AddCert(server.Certificate())
		target := mcp.Target{URL: own + "/mcp", Network: network}
		if _, err := oauth.LogIn(t.Context(), target, func(address string) { t.Fatalf("opened %s", address) }); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s %s: got %v, want %s", c.resource, c.issuer, err, c.want)
		}
		target.URL = "http://example.com/mcp"
		if _, err := oauth.LogIn(t.Context(), target, nil); err == nil || !strings.Contains(err.Error(), "needs https") {
			t.Errorf("over plain HTTP: %v", err)
		}
		server.Close()
	}
}
