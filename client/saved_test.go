package client_test

import (
	"bytes"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"sync/atomic"
	"testing"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/client"
	"github.com/kedge-acdp/kedge/internal/testing/testregistry"
)

// allowingCaches makes the DID host let its documents be kept.
func allowingCaches(w http.ResponseWriter, r *http.Request, honest http.Handler) {
	w.Header().Set("Cache-Control", "max-age=600")
	honest.ServeHTTP(w, r)
}

func TestASavedDocumentAccusesNobody(t *testing.T) {
	s := newStage(t, testregistry.Options{})
	first, second := s.webSigners()
	id, home := s.publicRecord(first, acdp.Draft{}), client.Config{CacheFolder: t.TempDir()}
	fetches := func(lie lie) int {
		s.tell(lie)
		must(s.client(home).Get(t.Context(), id))
		return s.count("did.json") - 1 // the registry's own is never taken from the folder
	}
	if got := [4]int{fetches(nil), fetches(nil), fetches(allowingCaches), fetches(allowingCaches)}; got != [4]int{1, 1, 1, 0} {
		t.Errorf("the document was fetched %v times, and only the last may be spared", got)
	}

	// Another key takes over the name of the first.
	heir := must(testregistry.NewSigner(t).As(webProducer, first.KeyID()))
	s.hostKeys(heir.Method(), second.Method())
	held := must(acdp.Parse(must(acdp.Draft{Title: "New", Visibility: acdp.Public}.Sign(heir)).JSON()))
	s.tell(at("/.well-known/did.json", func(_ http.ResponseWriter, _ *http.Request, _ http.Handler) { panic(http.ErrAbortHandler) }))
	wantOutcome(t, s.client(home).VerifyDocument(t.Context(), held), acdp.StageSignature, acdp.Undecided)
	s.tell(nil)
	wantOutcome(t, s.client(home).VerifyDocument(t.Context(), held), acdp.StageSignature, acdp.Passed)
}

func TestWhatIsSavedOutlastsDamageAndOtherRegistries(t *testing.T) {
	var behind atomic.Pointer[stage]
	front := httptest.NewServer(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(must(url.Parse(behind.Load().URL))) }})
	defer front.Close()
	reader := testregistry.NewSigner(t)
	home := client.Config{Registry: front.URL, CacheFolder: filepath.Join(t.TempDir(), "cache"), LogFolder: t.TempDir(), Login: client.As(reader)}
	replace := func(isPlain bool) (*stage, acdp.ID) {
		s := newStage(t, testregistry.Options{})
		s.bePlain(isPlain)
		behind.Store(s)
		return s, s.Publish(t, reader, acdp.Draft{Title: "Private"})
	}
	wantLogins := func(when string, s *stage, id acdp.ID, want int) {
		t.Helper()
		s.tell(nil)
		if err := must(client.New(home)).Verify(t.Context(), id).Err(); err != nil || s.count("/auth/token") != want {
			t.Errorf("%s: %v, after %d logins", when, err, s.count("/auth/token"))
		}
	}

	s, id := replace(false)
	wantLogins("at first", s, id, 1)
	wantLogins("again", s, id, 0)
	files := must(filepath.Glob(filepath.Join(home.CacheFolder, "*")))
	for _, file := range files {
		text := must(os.ReadFile(file))
		if mode := must(os.Stat(file)).Mode().Perm(); runtime.GOOS != "windows" && mode != 0o600 || bytes.Contains(text, []byte("eyJhbGci")) {
			t.Errorf("%s has the mode %v, or a token in the clear", file, mode)
		}
		text[len(text)/2] ^= 1
		if err := os.WriteFile(file, text, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	wantLogins("with each file damaged", s, id, 1)
	s, id = replace(false)
	wantLogins("at a new registry", s, id, 1)
	s, id = replace(true)
	wantLogins("at one without Kedge's endpoints", s, id, 1)

	s, id = replace(false)
	wantLogins("at Kedge's again", s, id, 1)
	home.Login = client.As(testregistry.NewSigner(t))
	if err := must(client.New(home)).Verify(t.Context(), id).Err(); acdp.CodeOf(err) != acdp.NotFound {
		t.Errorf("another reader on the same machine: %v", err)
	}
}
