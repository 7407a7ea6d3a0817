package server

import (
	"errors"
	"math"
	"net/http"
	"strconv"

	"github.com/kedge-acdp/kedge/acdp"
)

// A headerValue is shared between responses, which saves an allocation each.
type headerValue = []string

var (
	acdpJSON = headerValue{acdp.MediaType}
	didJSON  = headerValue{"application/did+json"}
	noSniff  = headerValue{"nosniff"}

	cacheNever    = headerValue{"private, no-store"}
	cacheBriefly  = headerValue{"public, max-age=60"}
	cacheAnHour   = headerValue{"public, max-age=3600"}
	cacheForever  = headerValue{"public, max-age=31536000, immutable"}
	errOwnFailure = acdp.Errorf(acdp.InternalError, "the registry failed; it is safe to try again with the same Idempotency-Key")
)

func setHeaders(w http.ResponseWriter, contentType, cacheControl headerValue) {
	header := w.Header()
	header["Content-Type"], header["Cache-Control"], header["X-Content-Type-Options"] = contentType, cacheControl, noSniff
}

func write(w http.ResponseWriter, status int, contentType, cacheControl headerValue, body []byte) {
	setHeaders(w, contentType, cacheControl)
	w.Header()["Content-Length"] = headerValue{strconv.Itoa(len(body))}
	w.WriteHeader(status)
	_, _ = w.Write(body) // nobody is left to tell
}

// answer ends an endpoint with the result of a call to the registry, which no cache may keep.
func answer(w http.ResponseWriter) func(body []byte, err error) error {
	return func(body []byte, err error) error {
		if err == nil {
			write(w, http.StatusOK, acdpJSON, cacheNever, body)
		}
		return err
	}
}

func (h *Handler) writeError(w http.ResponseWriter, r *http.Request, err error) {
	refusal, ok := errors.AsType[*acdp.Error](err)
	if !ok {
		refusal = errOwnFailure
		h.logFailure(r, err)
	}
	writeRefusal(w, refusal.HTTPStatus(), refusal)
}

// logFailure names the route and not the path, which may hold private ids and words.
func (h *Handler) logFailure(r *http.Request, err error) {
	if r.Context().Err() == nil {
		h.log.Error("request failed", "route", r.Pattern, "error", err)
	}
}

func writeRefusal(w http.ResponseWriter, status int, refusal *acdp.Error) {
	envelope, err := refusal.MarshalJSON()
	if err != nil { // the message is not UTF-8
		envelope, _ = (&acdp.Error{Code: refusal.Code, Message: "refused"}).MarshalJSON()
	}
	if refusal.Code == acdp.RateLimited {
		w.Header().Set("Retry-After", strconv.Itoa(max(1, int(math.Ceil(refusal.RetryAfter.Seconds())))))
	}
	write(w, status, acdpJSON, cacheNever, envelope)
}
