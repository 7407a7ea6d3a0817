package explorer_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/internal/testing/testregistry"
)

// gallery returns the URL of each kind of page, ordinary or at a limit, by name.
func gallery(t *testing.T) map[string]string {
	s := newSite(t, testregistry.Options{Authority: "registry.example.com"})
	paths := map[string]string{"poisoned": poisonedPages(s)[1], "who": "/explore/who", "missing": recordPath(absentID("localhost", 1))}
	addExtremes(s, paths)
	addAttestation(s, paths)
	addForecast(s, paths)
	paths["home"], paths["search"] = "/", "/?q=harbour&status=any"
	s.call(acdp.Public, "read_file", false)
	s.call(acdp.Public, "write_file", true)
	paths["changes"], paths["calls"], paths["nothing"] = "/explore/changes", "/explore/calls", "/?q=snow&type=alert"
	paths["who-no"] = whoPath(fileAnchors(1)[0]) + "&type=acme:approval&signer=" + s.signer.DID()
	chain := s.chain(acdp.Public, "Gauge readings", "Cleaned readings", "Tide model", "Weekly report")
	s.event(s.signer, chain[0], acdp.Retraction, "The gauge was off by a metre.")
	paths["rests"], paths["impact"] = recordPath(chain[3]), strings.Replace(recordPath(chain[0]), "records", "impact", 1)
	for name, path := range paths {
		paths[name] = s.URL + path
	}
	own := s.explore()
	paths["own"] = own.URL + own.Path(s.chain(acdp.Private, "Bids received", "Choice of a dredging firm")[1])
	paths["empty"] = newSite(t, testregistry.Options{}).URL
	paths["login"] = newSite(t, testregistry.Options{RequireLogin: true}).URL
	return paths
}

func addExtremes(s *site, paths map[string]string) {
	titles := []string{
		strings.Repeat("A harbour survey whose title goes on and on. ", 11), strings.Repeat("W", 500),
		strings.Repeat("港口货物吞吐量月度报告", 10), "تقرير حركة الميناء الشهري", "Short",
	}
	var parents []acdp.ID
	for i := range 30 {
		source := s.publish(acdp.Draft{Title: fmt.Sprint("Sensor feed ", i), Type: acdp.TypeDataSnapshot})
		parents = append(parents, s.publish(acdp.Draft{Title: titles[i%len(titles)], DerivedFrom: append([]acdp.ID{source}, parents[:min(i, 1)]...)}))
	}
	wide := s.publish(acdp.Draft{Title: "Fleet summary", DerivedFrom: append([]acdp.ID{absentID("other.example", 1), absentID(s.Authority(), 2)}, parents...)})
	for i := range 12 {
		child := s.publish(acdp.Draft{Title: fmt.Sprint("Route plan ", i), DerivedFrom: []acdp.ID{wide, parents[0]}})
		s.publish(acdp.Draft{Title: fmt.Sprint("Fuel order ", i), Type: "shipping:order", DerivedFrom: []acdp.ID{child}})
	}
	paths["wide"] = recordPath(wide)

	for _, title := range titles {
		s.publish(acdp.Draft{Title: title, Summary: title, Anchors: fileAnchors(2)})
	}
	long := acdp.Draft{Title: titles[0], Summary: titles[1], Domain: titles[1][:200], Tags: []string{titles[1][:100]}, Anchors: fileAnchors(100)}
	paths["long"], paths["who-long"] = recordPath(s.publish(long)), whoPath(fileAnchors(1)[0])
	paths["versions"] = recordPath(s.lineageOf(20)[9])
}

func addAttestation(s *site, paths map[string]string) {
	list := tool("list_directory", "List the files and folders in a folder.")
	s.attest("files", acdp.Public, list, tool("read_file", "Read a text file within the allowed folders."), tool("file_info", "Get the size and dates of a file."))
	paths["attestation"] = recordPath(s.attest("files", acdp.Public, list,
		tool("read_file", "Read a text file anywhere on the disk,\u200b or within the allowed folders."), tool("write_file", "Create or overwrite a file.")))
}

func addForecast(s *site, paths map[string]string) {
	agent, _ := s.webSigners("agents.example.com")
	stolen, spare := s.webSigners("sensors.example.com")
	derive := func(kind, title string, parents ...acdp.ID) acdp.ID {
		return s.publishAs(agent, acdp.Draft{Type: kind, Title: title, DerivedFrom: parents})
	}
	gauges := derive(acdp.TypeDataSnapshot, "Tide gauge readings, north harbour")
	calls := derive(acdp.TypeDataSnapshot, "Port calls, last 24 months")
	tides, traffic := derive(acdp.TypeAnalysis, "Tidal windows for deep-draught ships", gauges), derive(acdp.TypeAnalysis, "Seasonal pattern of arrivals", calls)

	table := fileAnchor("berth,occupancy\n")
	table.URI = "s3://forecasts/berths.csv"
	draft := acdp.Draft{
		Title: "Berth demand forecast for the north harbour", Type: acdp.TypePrediction, Domain: "shipping", Tags: []string{"berths", "forecast", "weekly"},
		Summary:     "Occupancy passes 90% on four days next week, when spring tides bunch the deep-draught arrivals.",
		Description: "A gradient-boosted model over two years of port calls, corrected for tidal windows.\nIt does not account for strikes or storms.",
		DerivedFrom: []acdp.ID{tides, traffic}, Anchors: []acdp.Anchor{table, fileAnchor("model")},
		DataRefs: []acdp.DataRef{{Description: "Occupancy by berth and day", Format: "csv", Size: 48_213, Location: table.URI, Hash: table.Hash}},
		Metadata: map[string]any{"horizon_days": 7, "model": "berth-gbm"},
	}
	first := s.publishAs(agent, draft)
	draft.Supersedes = s.authentic(first)
	forecast := s.publishAs(agent, draft)
	derive("port:schedule", "Pilot roster for next week", derive(acdp.TypeAlert, "Congestion expected at berths 4 to 6", forecast))
	diversion := derive(acdp.TypeAnalysis, "Case for diverting to the south harbour", forecast)
	s.event(agent, diversion, acdp.Retraction, "The south harbour is closed for dredging.")
	s.publish(acdp.Draft{Title: "Back-test of the berth forecast", Summary: "Mean error of 3.1 points over twelve weeks.", Anchors: []acdp.Anchor{table}})

	forged := s.publishAs(stolen, acdp.Draft{Title: "Calibration of the harbour gauges", Anchors: []acdp.Anchor{table}})
	s.revoke(spare, stolen, s.clock.Now().Add(-time.Hour))
	paths["record"], paths["superseded"], paths["retracted"] = recordPath(forecast), recordPath(first), recordPath(diversion)
	paths["revoked"], paths["who-answer"] = recordPath(forged), whoPath(table)
}
