package conformance

import (
	"net/http"
	"slices"

	"github.com/kedge-acdp/kedge/acdp"
)

// An imitated registry serves what the real one never would: golden records under
// their own ids, broken evidence, and the answers of older versions of ACDP.

const (
	capabilitiesPath = "/.well-known/acdp.json"
	searchPath       = "/contexts/search"
)

func capabilities(authority string, profiles ...string) object {
	return object{
		"acdp_version": "0.2.0", "registry_did": acdp.RegistryDID(authority),
		"supported_signature_algorithms": []string{"ed25519"}, "supported_did_methods": []string{"did:web"},
		"profiles": append([]string{acdp.ProfileCore, acdp.ProfileDiscovery}, profiles...),
		"limits":   object{"max_payload_bytes": acdp.MaxRequestBytes, "max_embedded_bytes": acdp.MaxEmbeddedBytes},
	}
}

// imitating returns a new world with an imitated registry at home.
func imitating(f fixture, profiles ...string) *world {
	w := newWorld(f)
	w.imitate(home, profiles...)
	return w
}

func (w *world) imitate(authority string, profiles ...string) {
	w.serve(authority+capabilitiesPath, reply(http.StatusOK, capabilities(authority, profiles...)))
	w.hostKeys(current(acdp.RegistryDID(authority) + receiptKey))
	w.serve(authority+searchPath, func(rw http.ResponseWriter, r *http.Request) {
		matches := []object{}
		for _, envelope := range w.holdings() {
			match := summaryOf(envelope)
			if idOf(envelope).Authority() == authority && !slices.ContainsFunc([]string{"type", "agent_id", "status"}, func(filter string) bool {
				return r.FormValue(filter) != match[filter] && r.FormValue(filter) != "any"
			}) {
				matches = append(matches, match)
			}
		}
		reply(http.StatusOK, object{"matches": matches})(rw, r)
	})
}

func summaryOf(envelope object) object {
	match := object{"status": textAt(envelope, "registry_state.status")}
	for _, name := range []string{"ctx_id", "lineage_id", "agent_id", "title", "type", "created_at"} {
		match[name] = textAt(envelope, "body."+name)
	}
	return match
}

func (w *world) holdings() []object {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.held
}

// hold serves the versions of one lineage, oldest first, and returns the last one's id.
func (w *world) hold(versions ...object) acdp.ID {
	head := versions[len(versions)-1]
	authority := idOf(head).Authority()
	for _, version := range versions {
		w.serve(authority+"/contexts/"+string(idOf(version)), reply(http.StatusOK, version))
	}
	lineage := authority + "/lineages/" + string(lineageOf(head))
	w.serve(lineage, reply(http.StatusOK, versions))
	w.serve(lineage+"/current", reply(http.StatusOK, head))
	w.mu.Lock()
	defer w.mu.Unlock()
	w.held = append(w.held, versions...)
	return idOf(head)
}

// verifyServed has a new client fetch an envelope from its imitated registry.
func (w *world) verifyServed(envelope object) *acdp.Report { return w.verify(w.hold(envelope)) }
