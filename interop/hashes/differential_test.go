package hashes

import (
	"flag"
	"testing"

	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/contracthash"
	"github.com/kedge-acdp/kedge/interop/corpus"
	"github.com/kedge-acdp/kedge/interop/peers"
)

var (
	seed      = flag.Uint64("seed", 1, "seed of the generated documents")
	documents = flag.Int("documents", 5000, "how many documents to generate")
)

type answer struct {
	Canonical, Action, Definition, Args string
	OrderSensitive                      bool
}

const refused = "refused"

var excluded = []string{"dry_run", "0"}

func orRefused[T string | []byte](result T, err error) string {
	if err != nil {
		return refused
	}
	return string(result)
}

func ownAnswer(t *testing.T, text string, alg canon.Algorithm) answer {
	v, err := canon.Parse([]byte(text))
	check(t, err)
	args, err := contracthash.ExecutableArgs(v, excluded)
	check(t, err)
	sensitive, err := contracthash.HasOrderSensitiveKeys(v)
	check(t, err)
	return answer{
		Canonical:      orRefused(contracthash.Canonical(v, alg)),
		Action:         orRefused(contracthash.ActionHash(v, alg)),
		Definition:     orRefused(contracthash.DefinitionHash(v, alg)),
		Args:           orRefused(contracthash.ActionHash(args, alg)),
		OrderSensitive: sensitive,
	}
}

func TestAgainstNode(t *testing.T) {
	node, g := peers.Node.StartFor(t), corpus.New(*seed)
	var refusals, sensitive int
	for range *documents {
		text := g.TrickyValue()
		for _, alg := range []canon.Algorithm{canon.RFC8785, canon.CesteralV1} {
			var want answer
			check(t, node.Ask("hashes", peers.Args{"text": text, "alg": alg, "exclude": excluded}, &want))
			if got := ownAnswer(t, text, alg); got != want {
				t.Fatalf("%s of %s\nKedge: %+v\nNode:  %+v", alg, text, got, want)
			}
			if want.Canonical == refused {
				refusals++
			} else if want.OrderSensitive {
				sensitive++
			}
		}
	}
	t.Logf("%d answers: %d refusals, %d where the algorithms differ", 2**documents, refusals, sensitive)
	if refusals == 0 || refusals > *documents/2 || sensitive == 0 {
		t.Error("the generator no longer covers refused, accepted and order-sensitive documents")
	}
}

func check(t *testing.T, err error) {
	if err != nil {
		t.Helper()
		t.Fatal(err)
	}
}
