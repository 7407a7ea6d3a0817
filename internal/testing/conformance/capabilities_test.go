package conformance

import "net/http"

var capabilityFixtures = family{
	"caps-001": {run: capabilitiesDocument},
	"caps-002": {run: capabilitiesDocument},
	"caps-003": {run: capabilitiesDocument},
	"caps-004": {run: capabilitiesDocument},
	"caps-005": {run: capabilitiesDocument},
	"caps-006": {run: capabilitiesDocument},
	"caps-007": {run: capabilitiesVariants},
	"caps-008": {run: capabilitiesVariants},
}

// readUnder reads a good record from a registry with the given capabilities. Where
// the client refuses them, it must not go on to ask for the record.
func readUnder(f fixture, capabilities any) error {
	w := imitating(f)
	w.serve(home+capabilitiesPath, reply(http.StatusOK, capabilities))
	err := w.verifyServed(f.golden()).Err()
	f.equal("asked for the record", w.count("/contexts/") > 0, err == nil)
	return err
}

func capabilitiesDocument(f fixture) { f.wantVerdict(readUnder(f, f.at("input.response_body"))) }

func capabilitiesVariants(f fixture) {
	capabilitiesDocument(f)
	f.each("reject_variants", func(f fixture) {
		f.wantVerdict(readUnder(f, with(f.root().at("input.response_body"), f.object("response_body_override"))))
	})
}
