package a2a_test

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"testing"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/kedge-acdp/kedge/a2a"
	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/client"
	"github.com/kedge-acdp/kedge/did"
	"github.com/kedge-acdp/kedge/internal/format/a2aartifact"
	"github.com/kedge-acdp/kedge/internal/format/provenance"
	"github.com/kedge-acdp/kedge/trust"
)

func identity(aid string) sdk.AgentExtension {
	return sdk.AgentExtension{URI: "https://agentidentitytrustprotocol.io/ext/a2a/v1", Params: map[string]any{"aid": "aid:pubkey:" + aid}}
}

func pointer(registry, agent string) sdk.AgentExtension {
	return sdk.AgentExtension{URI: a2aartifact.ExtensionURI, Params: map[string]any{"registry": registry, "agentId": agent}}
}

func keyOf(signer *did.Signer) string {
	return base64.RawURLEncoding.EncodeToString(signer.PublicKey().Bytes())
}

func cardWith(extensions ...sdk.AgentExtension) *sdk.AgentCard {
	return &sdk.AgentCard{Capabilities: sdk.AgentCapabilities{Extensions: extensions}}
}

func Test003Card(t *testing.T) {
	w := newWorld(t, plain, nil)
	artifact, own, other := w.produce(tides(sdk.NewTextPart("a"))).Artifacts[0], pointer("localhost", w.agent.DID()), pointer("localhost", w.customer.DID())
	declared := w.card.Capabilities.Extensions // A and F
	w.equal([]any{len(declared), declared[0].URI, declared[0].Required, declared[0].Params}, []any{1, own.URI, false, own.Params})

	required := own
	required.Required = true
	elsewhere := w.serve(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the card's registry was asked") }))
	c := must(client.New(client.Config{
		Registry: w.registry.URL, Login: client.As(w.customer), Network: client.Network{Routes: map[string]string{"elsewhere.test": elsewhere}},
	}))
	for name, test := range map[string]struct {
		card *sdk.AgentCard
		want trust.Step
	}{
		"B another agent":      {cardWith(other), trust.StepSigner},
		"C,D the same key":     {cardWith(identity(keyOf(w.agent)), identity("ed25519:"+keyOf(w.agent)), own), ""},
		"C one other key":      {cardWith(identity(keyOf(w.agent)), identity(keyOf(w.customer)), own), trust.StepSigner},
		"E two pointers":       {cardWith(other, other), ""},
		"E no agent":           {cardWith(pointer("localhost", "")), ""},
		"E a port":             {cardWith(pointer("localhost:8420", w.customer.DID())), ""},
		"E the AID still does": {cardWith(other, other, identity(keyOf(w.customer))), trust.StepSigner},
		"F required":           {cardWith(required), ""},
		"G another registry":   {cardWith(pointer("elsewhere.test", w.agent.DID())), ""},
	} {
		if got := a2a.Verify(t.Context(), c, trust.SignedBy(w.agent.DID()), a2a.Held{Artifact: artifact, Card: test.card}); got.FailedStep != test.want || (got.Err() == nil) != (test.want == "") {
			t.Errorf("%s: step %q, %v", name, got.FailedStep, got.Err())
		}
	}
	held := a2a.Held{Artifact: artifact, Card: w.card} // a card makes nobody trusted
	w.fails(a2a.Verify(t.Context(), c, trust.SignedBy(w.customer.DID()), held), trust.No, trust.StepSigner)
	w.fails(a2a.Verify(t.Context(), c, trust.Policy{AnySigner: true}, held), trust.Undecided, trust.StepSigner)

	p256 := must(did.NewSigner(must(did.GenerateKey(did.P256))))
	producer := must(a2a.NewProducer(a2a.Config{Signer: p256}))
	w.equal([]bool{producer.Declare(cardWith(identity("p256:"+keyOf(p256)))) == nil, producer.Declare(cardWith(identity(keyOf(w.agent)))) == nil}, []bool{true, false})
}

func Test003GALinkToAPrivateAddressIsNotFollowed(t *testing.T) {
	w := newWorld(t, plain, nil)
	artifact := w.produce(tides(sdk.NewTextPart("a"))).Artifacts[0]
	for _, member := range []string{"ctx_id", "registry"} {
		link(artifact)[member] = strings.Replace(link(artifact)[member].(string), "localhost", "inner.test", 1)
	}
	for _, address := range []string{"10.0.0.1", "127.0.0.1", "169.254.0.1"} {
		c := must(client.New(client.Config{Network: client.Network{
			LookupIP: func(context.Context, string) ([]netip.Addr, error) {
				return []netip.Addr{netip.MustParseAddr(address)}, nil
			},
			Dial: func(_ context.Context, _, target string) (net.Conn, error) {
				t.Errorf("%s was dialled", target)
				return nil, net.ErrClosed
			},
		}}))
		result := a2a.Verify(t.Context(), c, trust.SignedBy(w.agent.DID()), a2a.Held{Artifact: artifact, Card: cardWith(pointer("inner.test", w.agent.DID()))})
		if !errors.Is(result.Err(), client.ErrRefused) {
			t.Errorf("%s: %v", address, result.Err())
		}
	}
}

func Test004Holder(t *testing.T) {
	w := newWorld(t, plain, nil)
	chart := sdk.NewRawPart([]byte{0xfb, 0xff})
	chart.MediaType = "image/png"
	task := w.produce(tides(sdk.NewTextPart("06:12"), chart, sdk.NewDataPart(9007199254740992.0)))
	record, artifact := w.recordOf(task), task.Artifacts[0] // A
	text, salt := string(must(json.Marshal(artifact))), link(artifact)["salt"].(string)
	for name, test := range map[string]struct {
		old, new string
		verdict  trust.Verdict
		step     trust.Step
	}{
		"B a byte":              {"06:12", "06:13", trust.No, trust.StepArtifact},
		"B a media type":        {`,"mediaType":"image/png"`, "", trust.No, trust.StepArtifact},
		"B the name":            {"Tide table", "Tides", trust.No, trust.StepArtifact},
		"B no name":             {`"name":"Tide table",`, "", trust.No, trust.StepArtifact},
		"C another salt":        {salt, strings.Repeat("A", 43), trust.No, trust.StepArtifact},
		"C trailing bits":       {salt, salt[:42] + "B", trust.No, trust.StepSalt},
		"C no salt":             {`,"salt":"` + salt + `"`, "", trust.No, trust.StepSalt},
		"D another artifact":    {`"tides"`, `"winds"`, trust.No, trust.StepArtifact},
		"D another body":        {record.ContentHash(), hash("other"), trust.No, trust.StepRecord},
		"D another registry":    {`"registry":"localhost"`, `"registry":"elsewhere.test"`, trust.No, trust.StepLink},
		"G URL-safe base64":     {"+/8=", "-_8", trust.Yes, ""},
		"G unset members":       {`"06:12"`, `"06:12","filename":"","metadata":null,"data":null`, trust.Yes, ""},
		"G no role":             {`"tides"`, `"tides","role":"ROLE_UNSPECIFIED"`, trust.Yes, ""},
		"G an old member":       {`"06:12"`, `"06:12","kind":"text"`, trust.No, trust.StepArtifact},
		"no link":               {provenance.LinkKey, "other", trust.No, trust.StepLink},
		"a second spelling":     {`"tides"`, `"tides","Parts":[{"text":"07:00"}]`, trust.No, trust.StepArtifact},
		"digits that were lost": {"9007199254740992", "9007199254740993", trust.Undecided, trust.StepArtifact},
	} {
		held := trust.HeldArtifact{Artifact: must(canon.Parse([]byte(strings.Replace(text, test.old, test.new, 1))))}
		got := w.registry.Client(t, w.customer).Decider().VerifyArtifact(t.Context(), trust.SignedBy(w.agent.DID()), held)
		if !strings.Contains(text, test.old) || got.Verdict() != test.verdict || got.FailedStep != test.step {
			t.Errorf("%s: %s at %q: %v", name, got.Verdict(), got.FailedStep, got.Err())
		}
	}
	reordered := clone(artifact) // B
	slices.Reverse(reordered.Parts)
	w.fails(w.verify(a2a.Held{Artifact: reordered}), trust.No, trust.StepArtifact)

	for _, change := range []map[string]any{{"extra": true}, {"salted": false}} { // E
		draft := acdp.Draft{Title: "Odd", Visibility: acdp.Public, Metadata: map[string]any{"acdp:a2a": canon.Extended{Base: a2aartifact.RecordIn(record), With: change}}}
		odd := clone(artifact)
		link(odd)["ctx_id"], link(odd)["content_hash"] = w.registry.Publish(t, w.agent, draft), must(draft.Sign(w.agent)).ContentHash()
		w.fails(w.verify(a2a.Held{Artifact: odd}), trust.No, trust.StepRecord)
	}

	w.fails(w.verify(a2a.Held{Artifact: artifact}), trust.Yes, "") // F
	w.fails(w.verify(a2a.Held{Artifact: artifact, Task: sdk.TaskInfo{TaskID: "other"}}), trust.No, trust.StepTask)
	w.fails(w.verify(a2a.Held{Artifact: artifact, Task: sdk.TaskInfo{ContextID: "other"}}), trust.No, trust.StepTask)

	must(w.registry.Client(t, w.agent).Retract(t.Context(), w.agent, record.ID(), "wrong port")) // H
	retracted := w.verify(a2a.Held{Artifact: artifact})
	w.fails(retracted, trust.No, trust.StepStatus)
	w.equal(retracted.Record.Status(), acdp.Retracted)
}

func FuzzHeldArtifact(f *testing.F) {
	f.Add(`{"result":{"task":{"id":"t","artifacts":[{"parts":[{"raw":"-_8","filename":""},{"data":[1e2],"url":null}]}]}}}`)
	f.Fuzz(func(t *testing.T, text string) {
		document, _ := canon.Parse([]byte(text))
		saved, _ := a2aartifact.Find(document)
		for _, artifact := range saved.Artifacts {
			if once, err := a2aartifact.Normalize(artifact.Get("parts")); err == nil && !slices.Equal(must(a2aartifact.Normalize(once)).Raw(), once.Raw()) {
				t.Errorf("%s is not in its normal form", once.Raw())
			}
		}
	})
}
