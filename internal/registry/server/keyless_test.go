package server_test

import (
	"net/http"
	"net/url"
	"testing"
	"time"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/did"
	"github.com/kedge-acdp/kedge/internal/registry/workload"
	"github.com/kedge-acdp/kedge/internal/safehttp"
	"github.com/kedge-acdp/kedge/internal/testing/oidctest"
	"github.com/kedge-acdp/kedge/internal/testing/testregistry"
)

// showKeyless makes the exchanges of a registry that attests keys.
func (d *description) showKeyless(t *testing.T) {
	const controller = "did:web:ci.test"
	issuer := oidctest.Start(t.Cleanup, time.Now)
	job := did.Workload{Issuer: issuer.URL, Subject: "job"}
	document, err := did.NewDocument(controller)
	check(t, err)
	document, err = document.Allow(did.Grant{Workload: job})
	check(t, err)
	issuers, err := workload.New(workload.Config{OIDC: []string{issuer.URL}}, safehttp.Config{Routes: issuer.Routes})
	check(t, err)
	reg := testregistry.Start(t, testregistry.Options{WrapHandler: d.watch, Issuers: issuers, Resolver: did.Documents{controller: document}})

	request := acdp.KeyRequest{Controller: controller, Workload: job, Token: issuer.Token(job.Subject, reg.DID(), nil)}
	body, err := request.Sign(testregistry.NewSigner(t), reg.Authority())
	check(t, err)
	for range 2 {
		reg.Do(t, http.MethodPost, "/key-attestations", body)
	}
	reg.Read(t, "", "/key-attestations?limit=1&cursor=&subject=job&controller="+controller+"&issuer="+url.QueryEscape(issuer.URL))
	reg.Read(t, "", "/.well-known/acdp.json")
}
