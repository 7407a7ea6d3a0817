package witness

import (
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/did"
)

const cosignaturesPath = "/log/witness"

// Handler serves the cosignatures, the witness's description, and for a did:web
// its DID document.
func (w *Witness) Handler() (http.Handler, error) {
	routes := http.NewServeMux()
	routes.HandleFunc("GET "+cosignaturesPath, w.serveCosignatures)
	routes.HandleFunc("GET /.well-known/acdp-witness.json", w.serveDescription)
	routes.HandleFunc("/", func(response http.ResponseWriter, _ *http.Request) {
		refuse(response, acdp.Errorf(acdp.NotFound, "a witness serves GET %s", cosignaturesPath))
	})
	signer := w.config.Signer
	if !did.IsWeb(signer.DID()) {
		return routes, nil
	}
	address, err := did.WebURL(signer.DID())
	if err != nil {
		return nil, err
	}
	document, err := did.NewDocument(signer.DID(), signer.Method())
	if err != nil {
		return nil, err
	}
	routes.HandleFunc("GET "+address.EscapedPath(), func(response http.ResponseWriter, _ *http.Request) {
		write(response, http.StatusOK, "application/did+json", document.JSON())
	})
	return routes, nil
}

// serveCosignatures gives the history of one log, or the newest cosignature of each.
func (w *Witness) serveCosignatures(response http.ResponseWriter, request *http.Request) {
	wanted, isFiltered := request.URL.Query()["log_id"]
	if isFiltered && (len(wanted) > 1 || !did.IsWeb(wanted[0]) || !strings.Contains(wanted[0], "/log/")) {
		refuse(response, acdp.Errorf(acdp.SchemaViolation, "log_id must be one did:web, /log/ and a name"))
		return
	}
	var cosignatures, forks []canon.Value
	logs := w.snapshot()
	for _, id := range slices.Sorted(maps.Keys(logs)) {
		switch log := logs[id]; {
		case !isFiltered:
			cosignatures = append(cosignatures, log.Cosignatures[:min(1, len(log.Cosignatures))]...)
		case id == wanted[0]:
			cosignatures = append(cosignatures, log.Cosignatures...)
		default:
			continue
		}
		if logs[id].fork.Exists() {
			forks = append(forks, logs[id].fork)
		}
	}
	slices.SortStableFunc(cosignatures, func(a, b canon.Value) int {
		return strings.Compare(b.Get("witnessed_at").Text(), a.Get("witnessed_at").Text())
	})
	listing := map[string]any{"witness_id": w.config.Signer.DID(), "witness_signatures": cosignatures}
	if forks != nil {
		listing["kedge_forks"] = forks
	}
	answer(response, listing)
}

func (w *Witness) serveDescription(response http.ResponseWriter, _ *http.Request) {
	answer(response, map[string]any{
		"witness_id":           w.config.Signer.DID(),
		"acdp_version":         acdp.Version,
		"profiles":             []string{"acdp-log-witness"},
		"covered_logs":         slices.Sorted(maps.Keys(w.snapshot())),
		"cosignature_endpoint": cosignaturesPath,
	})
}

func answer(response http.ResponseWriter, document map[string]any) {
	text, err := canon.Marshal(document)
	if err != nil {
		refuse(response, acdp.Errorf(acdp.InternalError, "the witness cannot write its answer"))
		return
	}
	write(response, http.StatusOK, acdp.MediaType, text)
}

func refuse(response http.ResponseWriter, refusal *acdp.Error) {
	envelope, _ := refusal.MarshalJSON() // of this file's own words
	write(response, refusal.HTTPStatus(), acdp.MediaType, envelope)
}

func write(response http.ResponseWriter, status int, contentType string, body []byte) {
	response.Header().Set("Content-Type", contentType)
	response.Header().Set("Cache-Control", "no-store")
	response.Header().Set("X-Content-Type-Options", "nosniff")
	response.WriteHeader(status)
	_, _ = response.Write(body) // nobody is left to tell
}
