package explorer

import (
	"errors"
	"math"
	"net/http"
	"strconv"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/trust"
)

type refusal struct {
	Kind, Message string
	Explore       command // that shows what this page cannot
}

func (v *visit) refusalPage(header http.Header, err error) page {
	p := page{template: "refusal", status: http.StatusBadGateway, Title: "That did not work"}
	content := refusal{Message: explain(err), Explore: v.command("explore")}
	if id := v.namedID(); id != "" {
		content.Explore = v.command("explore", string(id))
	}
	coded, isCoded := errors.AsType[*acdp.Error](err)
	if isCoded {
		p.status = coded.HTTPStatus()
	}
	switch {
	case errors.Is(err, acdp.ErrWithheld):
		p.Title, content.Kind = "Removed by policy", "withheld"
	case !isCoded, v.site.isLocal() && (coded.Code != acdp.NotFound || errors.Is(err, trust.ErrLoginFailed)):
		p.status, content.Message = http.StatusBadGateway, err.Error() // the user may know every cause
	case coded.Code == acdp.NotFound:
		p.Title, content.Kind = "No "+v.site.scope()+"record here", "missing"
	case coded.Code == acdp.NotAuthorized:
		p.Title, content.Kind = "This registry needs a login", "login"
	case coded.Code == acdp.RateLimited:
		p.Title = "Too many requests"
		header.Set("Retry-After", strconv.Itoa(max(1, int(math.Ceil(coded.RetryAfter.Seconds())))))
	}
	p.Content = content
	return p
}
