package explorer

import (
	"crypto/rand"
	"crypto/subtle"
	"net/http"
	"net/netip"
	"strings"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/client"
)

// A Local serves the pages to one user, over that user's client. Every path starts
// with a secret: a cookie would also go to each other server on loopback.
type Local struct {
	site  *site
	pages http.Handler
}

// NewLocal makes a new secret. The pages' commands name the registry by registryURL, and
// end with the flags.
func NewLocal(c *client.Client, registryURL string, flags ...string) *Local {
	s := &site{
		authority: c.Authority(), base: "/" + rand.Text(), localRegistry: registryURL, localFlags: flags, callCost: remoteCallCost,
		admit: func(netip.Addr) error { return nil },
		open:  func(v *visit) source { return clientSource{v, c, c.Decider().Fresh()} },
	}
	mux := http.NewServeMux()
	routes := s.routes()
	routes["/"] = routes[pagesPath]
	for pattern, serve := range routes {
		mux.HandleFunc("GET "+s.base+pattern, func(w http.ResponseWriter, r *http.Request) {
			if err := serve(w, r, netip.Addr{}); err != nil {
				http.Error(w, err.Error(), http.StatusInternalServerError)
			}
		})
	}
	return &Local{s, mux}
}

// Path returns the path of a record's page, or for "" of the home page.
func (l *Local) Path(id acdp.ID) string {
	if id == "" {
		return l.site.base + "/"
	}
	return l.site.base + l.site.pathOf(recordsPath, id)
}

func (l *Local) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	secret, _, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
	if subtle.ConstantTimeCompare([]byte("/"+secret), []byte(l.site.base)) != 1 {
		http.Error(w, "Open the whole address that kedge explore printed. It is new at each start.", http.StatusForbidden)
		return
	}
	l.pages.ServeHTTP(w, r)
}
