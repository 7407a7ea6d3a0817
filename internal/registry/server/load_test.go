package server_test

import (
	"bytes"
	"crypto/ed25519"
	"crypto/sha256"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/did"
)

// A corpus makes record number n the same on every run: about 1 KB, 22 words
// from a vocabulary of 50,000 in Zipf's distribution, by one of 16 agents.
//
// Whatever the corpus's size, some terms have a fixed number of records, spread
// evenly through it: the word "rare7" has 10 and so has rareAnchor(7).
type corpus struct {
	size   int
	agents []*did.Signer
}

const (
	rareKinds      = 1000
	recordsPerRare = 10
)

func fixedKey(name string) ed25519.PrivateKey {
	seed := sha256.Sum256([]byte(name))
	return ed25519.NewKeyFromSeed(seed[:])
}

func newCorpus(t testing.TB, size int) *corpus {
	c := &corpus{size: size}
	for i := range 16 {
		agent, err := did.NewSigner(fixedKey(fmt.Sprint("agent ", i)))
		check(t, err)
		c.agents = append(c.agents, agent)
	}
	return c
}

func hashOf(text string) string { return acdp.FormatHash(sha256.Sum256([]byte(text))) }

func rareAnchor(kind int) string { return hashOf(fmt.Sprint("rare ", kind)) }

func (c *corpus) request(n int) (*acdp.Request, error) {
	random := rand.New(rand.NewPCG(uint64(n), 1))
	zipf := rand.NewZipf(random, 1.1, 2, 49_999)
	text := func(words int) string {
		var text strings.Builder
		for range words {
			fmt.Fprintf(&text, "word%d ", zipf.Uint64())
		}
		return text.String()
	}
	draft := acdp.Draft{
		Title: text(6), Summary: text(16), Domain: fmt.Sprint("domain", random.IntN(20)),
		Tags:       []string{fmt.Sprint("team", random.IntN(10)), fmt.Sprint("topic", random.IntN(200))},
		Anchors:    []acdp.Anchor{{Scheme: "kedge.file", Hash: hashOf(fmt.Sprint("file ", n))}},
		Visibility: acdp.Public,
	}
	if stride := max(1, c.size/(rareKinds*recordsPerRare)); n%stride == 0 {
		kind := n / stride % rareKinds
		draft.Title += fmt.Sprint("rare", kind)
		draft.Anchors[0].Hash = rareAnchor(kind)
	} else if random.IntN(10) == 0 {
		draft.Visibility = acdp.Private
	}
	return draft.Sign(c.agents[random.IntN(len(c.agents))])
}

// inParallel runs the jobs 0 to n-1 on some workers, and returns how long each took.
func inParallel(t testing.TB, workers, n int, job func(i int) error) []time.Duration {
	times := make([]time.Duration, n)
	var next atomic.Int64
	var group sync.WaitGroup
	for range workers {
		group.Go(func() {
			for i := int(next.Add(1)) - 1; i < n && !t.Failed(); i = int(next.Add(1)) - 1 {
				start := time.Now()
				if err := job(i); err != nil {
					t.Error(err)
				}
				times[i] = time.Since(start)
			}
		})
	}
	group.Wait()
	return times
}

// measureLoad sends b.N requests over some connections, from this process.
func measureLoad(b *testing.B, connections int, send func(client *http.Client, i int) error) {
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: connections, DisableCompression: true}}
	defer client.CloseIdleConnections()
	b.ResetTimer()
	times := inParallel(b, connections, b.N, func(i int) error { return send(client, i) })
	b.StopTimer()
	slices.Sort(times)
	b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "requests/s")
	b.ReportMetric(times[b.N/2].Seconds()*1000, "p50-ms")
	b.ReportMetric(times[b.N*99/100].Seconds()*1000, "p99-ms")
}

func fetch(client *http.Client, url string) error {
	response, err := client.Get(url)
	return expect(http.StatusOK, response, err)
}

func post(client *http.Client, url string, request *acdp.Request) error {
	r, err := http.NewRequest(http.MethodPost, url+"/contexts", bytes.NewReader(request.Body().Raw()))
	if err != nil {
		return err
	}
	r.Header.Set("Content-Type", acdp.MediaType)
	r.Header.Set("Idempotency-Key", request.ContentHash())
	response, err := client.Do(r)
	return expect(http.StatusCreated, response, err)
}

func expect(status int, response *http.Response, err error) error {
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != status {
		body, _ := io.ReadAll(response.Body)
		return fmt.Errorf("%s: %s", response.Status, body)
	}
	_, err = io.Copy(io.Discard, response.Body)
	return err
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
