package hashes

import (
	"flag"
	"testing"

	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/contracthash"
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

func orRefused[T string | []byte](result T, err error) string {
	if err != nil {
		return refused
	}
	return string(result)
}

func ownAnswer(t *testing.T, r request) answer {
	v, err := canon.Parse([]byte(r.Text))
	check(t, err)
	args, err := contracthash.ExecutableArgs(v, r.Exclude)
	check(t, err)
	sensitive, err := contracthash.HasOrderSensitiveKeys(v)
	check(t, err)
	return answer{
		Canonical:      orRefused(contracthash.Canonical(v, r.Alg)),
		Action:         orRefused(contracthash.ActionHash(v, r.Alg)),
		Definition:     orRefused(contracthash.DefinitionHash(v, r.Alg)),
		Args:           orRefused(contracthash.ActionHash(args, r.Alg)),
		OrderSensitive: sensitive,
	}
}

func TestAgainstNode(t *testing.T) {
	node, g := startOracle(t), newGenerator(*seed)
	var refusals, sensitive int
	for range *documents {
		text := pick(g, g.object, g.value)(1 + g.IntN(4))
		for _, alg := range algorithms {
			r := request{Text: text, Alg: alg, Exclude: []string{"dry_run", "0"}}
			var want answer
			node.ask(t, r, &want)
			if got := ownAnswer(t, r); got != want {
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
