package explorer

import (
	"crypto/sha256"
	"embed"
	"encoding/hex"
	"html/template"
	"net/http"
	"net/netip"
	"path"
	"sync"
)

//go:embed assets templates
var files embed.FS

// Templates and assets are read on first use, so that other commands start without them.
func (s *site) parseTemplates() map[string]*template.Template {
	shared := template.Must(template.New("layout.html").Funcs(textFunctions).Funcs(s.linkFunctions()).
		ParseFS(files, "templates/layout.html", "templates/parts.html"))
	pages := map[string]*template.Template{}
	for _, name := range []string{"home", "record", "relatives", "who", "changes", "calls", "refusal"} {
		pages[name] = template.Must(template.Must(shared.Clone()).ParseFS(files, "templates/"+name+"*.html"))
	}
	return pages
}

// The system's table of types is not asked: on Windows it may call a script plain text.
var contentTypes = map[string]string{
	".css": "text/css; charset=utf-8",
	".js":  "text/javascript; charset=utf-8",
	".svg": "image/svg+xml",
}

type asset struct {
	content     []byte
	contentType string
	version     string
}

var assets = sync.OnceValue(func() map[string]asset {
	byName := map[string]asset{}
	entries, _ := files.ReadDir("assets") // embedded files are always there
	for _, entry := range entries {
		content, _ := files.ReadFile("assets/" + entry.Name())
		sum := sha256.Sum256(content)
		byName[entry.Name()] = asset{content, contentTypes[path.Ext(entry.Name())], hex.EncodeToString(sum[:6])}
	}
	return byName
})

// assetPath changes with the asset's content, so that browsers may keep it for good.
func assetPath(name string) string { return assetsPath + name + "?v=" + assets()[name].version }

func (a asset) serve(w http.ResponseWriter, r *http.Request, _ netip.Addr) error {
	cacheControl := "no-store" // a node of another release made the page
	if r.URL.Query().Get("v") == a.version {
		cacheControl = "public, max-age=31536000, immutable"
	}
	send(w, http.StatusOK, a.contentType, cacheControl, a.content)
	return nil
}
