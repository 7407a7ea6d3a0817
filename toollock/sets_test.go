package toollock_test

import (
	"strings"
	"testing"

	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/toollock"
)

func TestTheOrderOfASetIsNoChange(t *testing.T) {
	const x, y = `{"type":"string"}`, `{"type":"null"}`
	for schema, isSet := range map[string]bool{
		`{"required":[A,B]}`:                                      true,
		`{"properties":{"p":{"enum":[A,B]}}}`:                     true,
		`{"properties":{"default":{"items":{"type":[A,B]}}}}`:     true,
		`{"$defs":{"d":{"anyOf":[X,Y]}}}`:                         true,
		`{"oneOf":[{"required":[A,B]}]}`:                          true,
		`{"dependentRequired":{"p":[A,B]}}`:                       true,
		`{"prefixItems":[X,Y]}`:                                   false,
		`{"items":[X,Y]}`:                                         false,
		`{"default":{"required":[A,B]}}`:                          false,
		`{"enum":[[A,B]]}`:                                        false,
		`{"properties":{"required":{"const":[A,B]}}}`:             false,
		`{"enum":[A,B],"enumNames":["Keep","Delete"]}`:            false,
		`{"anyOf":[X,Y],"properties":{"p":{"$ref":"#/anyOf/0"}}}`: false,
		`{"required":[A,A,B]}`:                                    false,
		`{},"_meta":{"required":[A,B]}`:                           false,
	} {
		define := func(replacements ...string) canon.Value {
			tool, err := canon.Parse([]byte(`{"name":"t","inputSchema":` + strings.NewReplacer(replacements...).Replace(schema) + `}`))
			if err != nil {
				t.Fatal(err)
			}
			return tool
		}
		pinned, swapped := define("A", `"a"`, "B", `"b"`, "X", x, "Y", y), define("A", `"b"`, "B", `"a"`, "X", y, "Y", x)
		pin := func(full canon.Value) *toollock.Entry {
			entry, err := toollock.NewEntry(map[toollock.Client]toollock.View{
				toollock.Minimal: {Tools: []canon.Value{pinned}}, toollock.Full: {Tools: []canon.Value{full}},
			}, canon.RFC8785)
			if err != nil {
				t.Fatal(err)
			}
			return entry
		}
		_, approved := pin(pinned).Approves(swapped)
		unchanged, merged := len(toollock.DiffTool(pinned, swapped)) == 0, len(pin(swapped).Tools()) == 1
		if approved != isSet || unchanged != isSet || merged != isSet {
			t.Errorf("%s: approved %v, unchanged %v, pinned once %v; want %v", schema, approved, unchanged, merged, isSet)
		}
	}
}
