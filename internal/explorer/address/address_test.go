package address_test

import (
	"testing"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/internal/explorer/address"
)

const uuid = "00000000-0000-4000-8000-000000000001"

var authorities = map[string]string{
	"https://Registry.example:8443/explore/records/" + uuid + "/?x=1#graph":  "registry.example",
	"http://127.0.0.1:8420/explore/impact/" + uuid:                           "localhost",
	"http://127.0.0.1:4000/SECRET/explore/records/registry.example/" + uuid:  "registry.example",
	"https://registry.example/explore/records/" + uuid + "0":                 "",
	"https://registry.example/explore/who?artifact=/explore/records/" + uuid: "",
	"saved/explore/records/registry.example/" + uuid:                         "",
}

func TestRecord(t *testing.T) {
	for page, authority := range authorities {
		id, isPage := address.Record(page)
		if isPage != (authority != "") || isPage && id != acdp.ID("acdp://"+authority+"/"+uuid) {
			t.Errorf("%s gives %q, %v", page, id, isPage)
		}
	}
}

func FuzzRecord(f *testing.F) {
	for page := range authorities {
		f.Add(page)
	}
	f.Fuzz(func(t *testing.T, page string) {
		id, isPage := address.Record(page)
		if again, _ := address.Record("http://localhost/explore/records/" + id.Authority() + "/" + uuid); isPage && again.Authority() != id.Authority() {
			t.Errorf("%q gives %q, whose own page gives %q", page, id, again)
		}
	})
}
