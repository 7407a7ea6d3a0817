// Package corpus generates inputs for the tests and the benchmark: keys, drafts and
// tool lists like those that people write, and JSON that nobody would.
package corpus

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"fmt"
	"math/rand/v2"
	"strings"

	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/did"
	"github.com/kedge-acdp/kedge/interop/peers"
)

// A Generator gives the same inputs for the same seed.
type Generator struct{ *rand.Rand }

// New returns a generator.
func New(seed uint64) Generator { return Generator{rand.New(rand.NewPCG(seed, 0))} }

func pick[T any](g Generator, choices ...T) T { return choices[g.IntN(len(choices))] }

func (g Generator) bytes(n int) []byte {
	random := make([]byte, n)
	for i := range random {
		random[i] = byte(g.Uint32())
	}
	return random
}

// A Key is a signer whose private key a peer can be given.
type Key struct {
	*did.Signer
	seed []byte
}

// Key returns a key that signs as a did:web or, given "", as its did:key.
func (g Generator) Key(algorithm did.Algorithm, web string) Key {
	seed := g.bytes(32)
	seed[0] &= 0x7f // below the order of P-256
	var private crypto.Signer = ed25519.NewKeyFromSeed(seed)
	if algorithm == did.P256 {
		private = must(ecdsa.ParseRawPrivateKey(elliptic.P256(), seed))
	}
	signer := must(did.NewSigner(private))
	if web != "" {
		signer = must(signer.As(web, ""))
	}
	return Key{signer, seed}
}

// GiveTo makes a peer sign with the key from now on.
func (k Key) GiveTo(peer *peers.Peer) error {
	return peer.Ask("signer", peers.Args{"algorithm": k.PublicKey().Algorithm(), "seed": k.seed, "did": k.DID(), "key_id": k.KeyID()}, nil)
}

// must is for calls that can fail only by a mistake in this package.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func member(name, value string) string { return quoted(name) + ":" + value }
func quoted(text string) string        { return string(canon.AppendString(nil, text)) }
func object(members ...string) string  { return "{" + strings.Join(members, ",") + "}" }
func array(elements ...string) string  { return "[" + strings.Join(elements, ",") + "]" }

func several(n int, one func(i int) string) []string {
	all := make([]string, n)
	for i := range all {
		all[i] = one(i)
	}
	return all
}

var words = strings.Fields(`a the of to in for and is with on by from that if or not as when each this
	account agent alert anomaly baseline budget campaign change cluster customer daily database deploy
	directory element error estimate file forecast incident index invoice latency limit market measure
	model network order page path pipeline price quarter query rate region release report request
	result returns revenue review risk sample schema search server signal snapshot status storage
	supplier threshold timeout total traffic trend update usage value volume weekly window`)

func (g Generator) word() string { return pick(g, words[20:]...) }

// names returns n different names for members.
func (g Generator) names(n int) []string {
	order := g.Perm(len(words) - 20)
	return several(n, func(i int) string {
		if i >= len(order) {
			return fmt.Sprint(g.word(), "_", i)
		}
		return words[20+order[i]] + pick(g, "", "", "_id", "_"+g.word())
	})
}

// prose returns a JSON string of least to most words. One word in fifty needs an
// escape or is not ASCII.
func (g Generator) prose(least, most int) string {
	return quoted(strings.Join(several(least+g.IntN(most-least+1), func(int) string {
		if g.IntN(50) == 0 {
			return pick(g, `"quoted"`, "end.\n", "Zürich", "—", "€12", "東京", `C:\temp`, "✅")
		}
		return pick(g, pick(g, words[:20]...), g.word())
	}), " "))
}
