package main

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/anchor"
	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/client"
	"github.com/kedge-acdp/kedge/contracthash"
	"github.com/kedge-acdp/kedge/did"
	"github.com/kedge-acdp/kedge/internal/format/attestation"
	"github.com/kedge-acdp/kedge/internal/mcp/attest"
	"github.com/kedge-acdp/kedge/internal/testing/mcptest"
	"github.com/kedge-acdp/kedge/internal/testing/testregistry"
	"github.com/kedge-acdp/kedge/toollock"
	"github.com/kedge-acdp/kedge/trust"
)

// Every way to ask "does this signer's attestation of this tool hold?" gives one answer.
func TestEveryInterfaceAgrees(t *testing.T) {
	for name, situation := range map[string]struct {
		want    trust.Verdict
		arrange func(*scene)
	}{
		"it stands":   {trust.Yes, func(s *scene) { s.id = s.publish(s.draft()) }},
		"it is split": {trust.Yes, func(s *scene) { s.id = s.publishSplit() }},
		"it is retracted": {trust.No, func(s *scene) {
			s.id = s.publish(s.draft())
			s.event(s.id, acdp.Retraction)
		}},
		"it is republished": {trust.Yes, func(s *scene) {
			s.id = s.publish(s.draft())
			s.event(s.id, acdp.Retraction)
			s.event(s.id, acdp.Republication)
		}},
		"it has expired": {trust.No, func(s *scene) {
			draft := s.draft()
			draft.ExpiresAt = time.Now().Add(-time.Hour)
			s.id = s.publish(draft)
		}},
		"it is a copy of what is retracted": {trust.No, func(s *scene) {
			s.id = s.publish(s.draft())
			s.event(s.publish(s.draft()), acdp.Retraction)
		}},
		"it is a copy of what is superseded": {trust.No, func(s *scene) {
			s.id = s.publish(s.draft())
			original := valueOf(s.client().Get(s.Context(), s.publish(s.draft())))
			s.publish(acdp.Draft{Title: "No more", Type: attestation.Type, Visibility: acdp.Public, Anchors: []acdp.Anchor{}, Drop: []string{"metadata", "data_refs"}, Supersedes: original})
		}},
		"its key is revoked": {trust.No, func(s *scene) {
			s.id = s.publish(s.draft())
			s.revoke(time.Now().Add(-time.Hour))
		}},
		"its key was stolen later": {trust.Yes, func(s *scene) {
			s.id = s.publish(s.draft())
			s.revoke(s.moment())
		}},
		"a thief has republished it": {trust.No, func(s *scene) {
			s.id = s.publish(s.draft())
			s.event(s.id, acdp.Retraction)
			theft := s.moment()
			s.event(s.id, acdp.Republication)
			s.revoke(theft)
		}},
		"it is a part without a root": {trust.No, func(s *scene) {
			root := valueOf(s.client().Get(s.Context(), s.publishSplit()))
			s.id = attestation.Parts(root)[0].ID
			s.event(root.ID(), acdp.Retraction)
		}},
		"it lacks a part": {trust.No, func(s *scene) {
			s.id = s.publishSplit()
			s.event(attestation.Parts(valueOf(s.client().Get(s.Context(), s.id)))[0].ID, acdp.Retraction)
		}},
		"its signer's DID document is out of reach": {trust.Undecided, func(s *scene) {
			s.id = s.publish(s.draft())
			s.hostIsDown.Store(true)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newScene(t)
			situation.arrange(s)
			for asker, got := range s.askAll() {
				if got != situation.want {
					t.Errorf("%s says %s, want %s", asker, got, situation.want)
				}
			}
		})
	}
}

func valueOf[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

const (
	sceneTool = `{"name":"read"}`
	sceneHost = "team.example"
)

// A scene is a registry, a did:web signer with its host, and the attestation in question.
type scene struct {
	*testing.T
	registry   *testregistry.Registry
	signer     *did.Signer
	document   *did.Document
	hostURL    string
	hostIsDown atomic.Bool
	id         acdp.ID
}

func newScene(t *testing.T) *scene {
	s := &scene{T: t, signer: valueOf(testregistry.NewSigner(t).As(did.Web(sceneHost), ""))}
	s.document = valueOf(did.NewDocument(s.signer.DID(), s.signer.Method()))
	host := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if w.Header().Set("Content-Type", "application/did+json"); s.hostIsDown.Load() {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		_, _ = w.Write(s.document.JSON())
	}))
	t.Cleanup(host.Close)
	s.hostURL, s.registry = host.URL, testregistry.Start(t, testregistry.Options{Resolver: s})
	return s
}

// Resolve and Refresh are the registry's view of the host, without a cache.
func (s *scene) Resolve(context.Context, string) (*did.Document, error) {
	if s.hostIsDown.Load() {
		return nil, did.ErrUnreachable
	}
	return s.document, nil
}

func (s *scene) Refresh(ctx context.Context, id string) (*did.Document, error) {
	return s.Resolve(ctx, id)
}

func (s *scene) client() *client.Client {
	return valueOf(client.New(client.Config{Registry: s.registry.URL, Network: client.Network{Routes: map[string]string{sceneHost: s.hostURL}}}))
}

func entryWith(others int) *toollock.Entry {
	view := toollock.View{Tools: []canon.Value{valueOf(canon.Parse([]byte(sceneTool)))}}
	for i := range others {
		view.Tools = append(view.Tools, valueOf(canon.Parse(fmt.Appendf(nil, `{"name":"t%d"}`, i))))
	}
	return valueOf(toollock.NewEntry(map[toollock.Client]toollock.View{toollock.Full: view}, contracthash.Default))
}

func (s *scene) draft() acdp.Draft {
	entry := entryWith(0)
	return acdp.Draft{
		Title: "Attested", Type: attestation.Type, Visibility: acdp.Public,
		Metadata: map[string]any{"format": attestation.WholeFormat, "server": "notes"},
		Anchors:  append(attestation.ToolAnchors(entry.Tools()...), attestation.LockAnchor(entry.Canonical())),
		DataRefs: []acdp.DataRef{{Format: "json", Encoding: "json", Embedded: entry.Canonical()}},
	}
}

func (s *scene) publish(draft acdp.Draft) acdp.ID { return s.registry.Publish(s.T, s.signer, draft) }

func (s *scene) publishSplit() acdp.ID {
	release := attest.Release{Name: "notes", Entry: entryWith(acdp.MaxAnchors), Visibility: acdp.Public}
	return valueOf(attest.Publisher{Client: s.client(), Signer: s.signer}.Publish(s.Context(), release)).ID
}

func (s *scene) event(id acdp.ID, kind acdp.EventType) {
	path := testregistry.Path(id) + map[acdp.EventType]string{acdp.Retraction: "/retract", acdp.Republication: "/republish"}[kind]
	if answer := s.registry.Do(s.T, http.MethodPost, path, valueOf(acdp.SignEvent(s.signer, id, kind, "", time.Now()))); answer.Status != http.StatusOK {
		s.Fatalf("%s", answer.Body)
	}
}

// moment returns a time that is after all so far, to the millisecond of a receipt.
func (s *scene) moment() time.Time {
	time.Sleep(2 * time.Millisecond)
	return time.Now()
}

func (s *scene) revoke(since time.Time) {
	s.registry.Publish(s.T, s.registry.Operator, acdp.RevocationDraft(s.signer.PublicKey().Fingerprint(), since, s.signer.DID(), ""))
}

func (s *scene) askAll() map[string]trust.Verdict {
	ctx, signer, id := s.Context(), s.signer.DID(), string(s.id)
	tool := valueOf(anchor.ToolDigest(valueOf(canon.Parse([]byte(sceneTool))), contracthash.Default))
	artifact := tool.Scheme + "=" + tool.Hash
	policy := trust.Policy{Signers: []string{signer}, Type: attestation.Type, Artifacts: []anchor.Digest{tool}, Current: true}
	inProcess := trust.New(trust.Config{Source: s.registry.Source(""), Default: s.registry.Authority()})
	_, unattested := s.client().Attested(ctx, policy, s.id)
	export, _ := s.run("", "export", "--signer", signer)
	_, gateOfExport := s.run(export, "who", artifact, "--from", "-", "--signer", signer, "--type", attestation.Type, "--threshold", "1")
	return map[string]trust.Verdict{
		"Client.Decide":        s.client().Decide(ctx, policy, s.id).Verdict(),
		"Client.Gate":          s.client().Gate(ctx, policy).Verdict(),
		"Client.Attested":      trust.VerdictOf(unattested),
		"Client.Trace":         s.askTrace(policy),
		"an embedded registry": inProcess.Gate(ctx, policy).Verdict(),
		"verify":               s.askCommand("verify", id, "--signer", signer, "--artifact", artifact, "--current"),
		"who":                  s.askCommand("who", artifact, "--signer", signer, "--type", attestation.Type, "--threshold", "1"),
		"who --from":           gateOfExport,
		"an export":            s.askExport(export, policy),
		"the guard":            s.askGuard(),
		"the record's page":    s.askPage("/explore/records/"+path.Base(id), "Authentic and active"),
		"the page of signers":  s.askPage("/explore/who?"+url.Values{"artifact": {artifact}, "signer": {signer}, "type": {attestation.Type}}.Encode(), `class="verdict good"`),
	}
}

func (s *scene) askTrace(policy trust.Policy) trust.Verdict {
	tally := trust.NewTally(policy)
	for _, root := range tally.CheckChain(s.Context(), valueOf(s.client().Trace(s.Context(), []acdp.ID{s.id}, client.TraceOptions{})).Chain) {
		tally.Add(root)
	}
	return tally.Decision().Verdict()
}

func (s *scene) askExport(file string, policy trust.Policy) trust.Verdict {
	export := valueOf(client.OpenExport(strings.NewReader(file)))
	defer export.Close()
	return export.Decider(trust.Config{}).Decide(s.Context(), policy, s.id).Verdict()
}

// run runs the command on a machine that has seen nothing.
func (s *scene) run(input string, args ...string) (output string, verdict trust.Verdict) {
	command, home := exec.CommandContext(s.Context(), "kedge", args...), s.TempDir()
	command.Env = append(os.Environ(), "XDG_DATA_HOME="+home, "XDG_CONFIG_HOME="+home, "XDG_CACHE_HOME="+home,
		"KEDGE_REGISTRY="+s.registry.URL, "KEDGE_RESOLVE="+sceneHost+"="+s.hostURL)
	command.Stdin, command.Stderr = strings.NewReader(input), s.Output()
	text, _ := command.Output()
	return string(text), map[int]trust.Verdict{0: trust.Yes, 1: trust.No, 3: trust.Undecided}[command.ProcessState.ExitCode()]
}

func (s *scene) askCommand(args ...string) trust.Verdict {
	_, verdict := s.run("", args...)
	return verdict
}

func (s *scene) askGuard() trust.Verdict {
	server := mcptest.Command(s.T, mcptest.Spec{Raw: true, Tools: []json.RawMessage{[]byte(sceneTool)}})
	const call = `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"read"}}` + "\n"
	output, verdict := s.run(call, append([]string{"mcp", "guard", "notes", "--attestation", string(s.id), "--signer", s.signer.DID(), "--"}, server...)...)
	if verdict == trust.Yes && !strings.Contains(output, `"text":"ok"`) {
		return trust.No
	}
	return verdict
}

func (s *scene) askPage(path, yes string) trust.Verdict {
	switch page := string(s.registry.Read(s.T, "", path).Body); {
	case strings.Contains(page, yes):
		return trust.Yes
	case strings.Contains(page, "Undecided"):
		return trust.Undecided
	}
	return trust.No
}
