package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/client"
	"github.com/kedge-acdp/kedge/interop/peers"
	"github.com/kedge-acdp/kedge/trust"
)

// The reference reads one record a call, so this many of its clients share the work.
const referenceClients = 16

// libraryRows has each client start with nothing cached.
func (n *network) libraryRows() {
	printHeader("Libraries behind a delay of 50 ms", networkColumns...)
	ctx, ids := context.Background(), make([]acdp.ID, len(n.ids))
	for i, id := range n.ids {
		ids[i] = acdp.ID(id)
	}
	connect := func() *client.Client {
		return must(client.New(client.Config{
			Registry: "https://" + authority, Network: client.Network{Routes: map[string]string{authority: n.proxy.URL}, RootCAs: n.roots},
		}))
	}
	n.row("Kedge's `Get`", func() { must(connect().Get(ctx, ids[0])) })
	n.referenceRow("The Rust reference, the same record", ids[:1], 1)
	n.row(fmt.Sprint("Kedge's `Trace`, depth ", chainDepth), func() {
		check(must(connect().Trace(ctx, []acdp.ID{acdp.ID(n.chain)}, client.TraceOptions{})).Decision().Err())
	})
	n.row("Kedge's `Search`, 1,000 records", func() {
		for result, err := range connect().Search(ctx, client.Query{Words: "weekly report"}) {
			check(err)
			check(result.Err())
		}
	})
	// These have one signer, so that the reference needs only one search for revocations.
	ids = nil
	for id := range strings.FieldsSeq(n.run(n.direct, "publish drafts.jsonl --visibility public")) {
		ids = append(ids, acdp.ID(id))
	}
	kedge := n.row("Kedge's `Decide`, 1,000 records of one signer", func() { check(connect().Decide(ctx, trust.SignedBy(), ids...).Err()) })
	reference := n.referenceRow(fmt.Sprintf("The Rust reference, the same records, %d at once", referenceClients), ids, referenceClients)
	fmt.Printf("\nOn 1,000 records the reference takes %s as long.\n", target(10).atLeast(reference/kedge.Seconds()))
}

// referenceRow has the reference verify each record with its receipt, revocations and
// place in the log. Its client has no call to fetch a proof, so it is handed each.
func (n *network) referenceRow(label string, ids []acdp.ID, clients int) (seconds float64) {
	var shares []func() error
	web := &http.Client{Transport: n.transport()}
	defer web.CloseIdleConnections()
	for share := range slices.Chunk(ids, (len(ids)+clients-1)/clients) {
		rust := must(peers.Rust.Start())
		defer rust.Close()
		check(rust.Ask("connect", peers.Args{
			"authority": authority, "address": n.proxy.Listener.Addr().String(), "ca": string(n.certificate.CA), "cache_revocations": true,
		}, nil))
		shares = append(shares, func() (err error) {
			for _, id := range share {
				proof, failure := fetchProof(web, n.proxy.URL, id)
				err = errors.Join(err, failure, rust.Ask("inclusion", peers.Args{"ctx_id": id, "proof": proof}, nil))
			}
			return err
		})
	}
	return n.row(label, func() {
		var all sync.WaitGroup
		failures := make([]error, len(shares))
		for i, read := range shares {
			all.Go(func() { failures[i] = read() })
		}
		all.Wait()
		check(errors.Join(failures...))
	}).Seconds()
}

func fetchProof(web *http.Client, registry string, id acdp.ID) (json.RawMessage, error) {
	response, err := web.Get(registry + "/log/proof?ctx_id=" + url.QueryEscape(string(id)))
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	return io.ReadAll(response.Body)
}
