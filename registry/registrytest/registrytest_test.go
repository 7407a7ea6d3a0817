package registrytest_test

import (
	"testing"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/registry"
	"github.com/kedge-acdp/kedge/registry/registrytest"
)

func TestAPrivateRecordIsForItsProducer(t *testing.T) {
	for _, authority := range []string{"localhost", "registry.example"} {
		reg, reviewer := registrytest.Start(t, registry.Config{Authority: authority}), registrytest.NewSigner(t)
		id := reg.Publish(t, reviewer, acdp.Draft{Title: "Approved"})

		record, err := reg.Client(t, reviewer).Get(t.Context(), id)
		if err != nil || record.Title() != "Approved" || id.Authority() != authority {
			t.Errorf("%s: the producer reads %s: %v", authority, id, err)
		}
		if _, err := reg.Client(t, nil).Get(t.Context(), id); acdp.CodeOf(err) != acdp.NotFound {
			t.Errorf("%s: an anonymous reader got %v", authority, err)
		}
	}
}
