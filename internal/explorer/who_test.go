package explorer_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/internal/testing/testregistry"
)

func TestWhoCountsOnlyWhatStands(t *testing.T) {
	s := newSite(t, testregistry.Options{})
	file, other := fileAnchor("release"), testregistry.NewSigner(t)
	s.open(whoPath(file)).says("No public record is about it")

	approval := acdp.Draft{Title: "Approved", Type: "acme:approval", Anchors: []acdp.Anchor{file}}
	withdrawn := s.publish(approval)
	s.publishAs(other, acdp.Draft{Title: "Scanned", Anchors: []acdp.Anchor{file}})
	s.publishAs(other, acdp.Draft{Title: "Scanned again", Anchors: []acdp.Anchor{file}})
	s.publish(acdp.Draft{Title: "As JSON", Anchors: []acdp.Anchor{{Scheme: "kedge.json", Hash: file.Hash}}})
	page := s.open(whoPath(file)).says("2 signers have", "own word", "kedge who "+file.Hash+" --registry").omits("As JSON")
	s.open(page.link("kedge.json")).says("As JSON", "kedge who kedge.json="+file.Hash)

	s.publish(approval)
	s.event(s.signer, withdrawn, acdp.Retraction, "")
	page = s.open(whoPath(file)).says("1 signer has")
	page.first("#standing").has(2, "li").omits("Approved")
	page.first("#lapsed").has(2, ".bad").omits("Scanned")
	s.open(whoPath(file)+"&type=acme:approval&signer="+s.signer.DID()).
		says("No record of it stands any more", "--type acme:approval --signer "+s.signer.DID()).omits("Scanned")
}

func TestWhoAnswersForMoreRecordsThanItShows(t *testing.T) {
	s := newSite(t, testregistry.Options{})
	for i := range 51 {
		s.publish(acdp.Draft{Title: fmt.Sprint("Scan ", i), Anchors: fileAnchors(1)})
	}
	page := s.open(whoPath(fileAnchors(1)[0])).says("1 signer has", "Only the newest are shown")
	page.first("#standing").has(50, "li")
	s.open(page.link("list them all")).says("Scan 50")
}

func TestWhoRefusesWhatIsNoDigest(t *testing.T) {
	s := newSite(t, testregistry.Options{})
	hash := fileAnchor("").Hash
	for _, query := range []string{"report.pdf", "sha256:abc", "$(id)%3D" + hash, hash + "&signer=%60id%60", hash + "&type=a%3Bb"} {
		s.openWithStatus("/explore/who?artifact="+query, http.StatusBadRequest).says("That cannot be looked up").has(0, ".command")
	}
}
