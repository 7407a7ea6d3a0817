package canon_test

import (
	"fmt"
	"log"

	"github.com/kedge-acdp/kedge/canon"
)

func ExampleCanonicalize() {
	text := []byte(`{"b": 1.50E2, "10": "R\u0026D", "9": [-0.0, {"z":null,"a":true}]}`)
	for _, alg := range []canon.Algorithm{canon.RFC8785, canon.CesteralV1} {
		canonical, err := canon.Canonicalize(text, alg)
		if err != nil {
			log.Fatal(err)
		}
		fmt.Printf("%s\n", canonical)
	}
	// Output:
	// {"10":"R&D","9":[0,{"a":true,"z":null}],"b":150}
	// {"9":[0,{"a":true,"z":null}],"10":"R&D","b":150}
}

func ExampleParse() {
	list, err := canon.Parse([]byte(`{"tools": [{"name": "read"}, {"name": "write", "limit": 1e3}]}`))
	if err != nil {
		log.Fatal(err)
	}
	for _, tool := range list.Get("tools").Elements() {
		limit, limited := tool.Get("limit").Int()
		fmt.Println(tool.Get("name").Text(), limit, limited)
	}
	// Output:
	// read 0 false
	// write 1000 true
}

func ExampleError() {
	_, err := canon.Parse([]byte(`{"tools": [{"v": 1, "\u0076": 2}]}`))
	fmt.Println(err)
	// Output: line 1, column 21, at $.tools[0].v: duplicate member name
}

func ExampleValue_CheckExact() {
	v, _ := canon.Parse([]byte(`{"rate": 0.10, "ns": 1790000000123456789}`))
	fmt.Println(v.CheckExact())
	// Output: line 1, column 22, at $.ns: the canonical form would change this number's value: write it as a string
}

func ExampleMarshal() {
	text, _ := canon.Marshal(map[string]any{"tags": []string{"<q3>"}, "size": 3e21, "note": canon.Value{}, "count": 2})
	fmt.Printf("%s\n", text)
	// Output: {"count":2,"size":3e+21,"tags":["<q3>"]}
}
