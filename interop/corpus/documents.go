package corpus

import (
	"fmt"
	"strconv"
	"time"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/canon"
)

// Draft returns a public draft, with its members out of order. It has about 500
// bytes and 120 more for each row of results in its metadata.
func (g Generator) Draft(rows int) []byte {
	metadata := []string{member("model", quoted(g.word()+"-v2")), member("confidence", g.decimal())}
	if rows > 0 {
		metadata = append(metadata, member("results", array(several(rows, g.row)...)))
	}
	return g.DraftWith(object(metadata...))
}

// DraftWith returns a public draft with the given metadata.
func (g Generator) DraftWith(metadata string) []byte {
	members := []string{
		member("title", g.prose(3, 9)),
		member("type", pick(g, `"analysis"`, `"alert"`, `"prediction"`, `"data_snapshot"`, `"acme:run-report"`)),
		member("visibility", `"public"`),
		member("acdp_version", quoted(acdp.Version)),
		member("metadata", metadata),
	}
	tags := g.names(1 + g.IntN(4))
	for _, optional := range []string{
		member("summary", g.prose(8, 30)),
		member("description", g.prose(20, 60)),
		member("domain", quoted(g.word())),
		member("tags", array(several(len(tags), func(i int) string { return quoted(tags[i]) })...)),
		member("anchors", array(several(1+g.IntN(2), g.anchor)...)),
		member("data_refs", array(g.dataRef())),
		member("derived_from", array(g.id())),
		member("contributors", array(quoted("did:web:agents.example:"+g.word()))),
		member("schema_uri", quoted("https://schemas.example/"+g.word()+".json")),
		member("expires_at", g.timeIn(2090)),
		member("data_period", object(member("start", g.timeIn(2024)), member("end", g.timeIn(2025)))),
	} {
		if g.IntN(2) == 0 {
			members = append(members, optional)
		}
	}
	return []byte(object(members...))
}

func (g Generator) hash() string { return fmt.Sprintf(`"sha256:%x"`, g.bytes(32)) }

func (g Generator) id() string {
	return fmt.Sprintf(`"acdp://registry.example/%x-%x-4%03x-8%03x-%x"`, g.bytes(4), g.bytes(2), g.IntN(4096), g.IntN(4096), g.bytes(6))
}

func (g Generator) timeIn(year int) string {
	offset := time.Duration(g.Int64N(int64(360 * 24 * time.Hour))).Truncate(pick(g, time.Second, time.Millisecond))
	return quoted(acdp.FormatTime(time.Date(year, 1, 1, 0, 0, 0, 0, time.UTC).Add(offset)))
}

func (g Generator) decimal() string {
	return strconv.FormatFloat(float64(g.IntN(100000))/pick(g, 10.0, 100, 1000), 'f', -1, 64)
}

func (g Generator) anchor(int) string {
	members := []string{member("scheme", pick(g, `"kedge.file"`, `"kedge.mcp-tool"`, `"macp.commitment"`)), member("content_hash", g.hash())}
	if g.IntN(3) == 0 {
		members = append(members, member("uri", quoted("https://files.example/"+g.word())), member("name", quoted(g.word())))
	}
	return object(members...)
}

func (g Generator) dataRef() string {
	kind := member("type", pick(g, `"primary_result"`, `"raw_data"`))
	if g.IntN(3) == 0 {
		return object(kind, member("embedded", pick(g,
			object(member("encoding", `"utf8"`), member("content", g.prose(5, 20))),
			object(member("encoding", `"json"`), member("content", g.row(0))))))
	}
	return object(kind, member("location", quoted("https://data.example/"+g.word()+".parquet")),
		member("size_bytes", strconv.Itoa(g.IntN(1e9))), member("content_hash", g.hash()))
}

func (g Generator) row(i int) string {
	return object(member("id", strconv.Itoa(i)), member("name", quoted(g.word())), member("score", g.decimal()),
		member("passed", pick(g, "true", "true", "false", "null")), member("note", g.prose(2, 16)))
}

// Arguments returns the arguments of a tool call: about 300 bytes.
func (g Generator) Arguments() []byte {
	names := g.names(6 + g.IntN(5))
	return []byte(object(several(len(names), func(i int) string {
		return member(names[i], pick(g, g.prose(1, 12), g.prose(1, 12), quoted(g.word()), g.decimal(), "true", array(quoted(g.word()), quoted(g.word()))))
	})...))
}

// Tools returns an MCP server's list of n tools, each of about 1 KB.
func (g Generator) Tools(n int) []byte {
	names := g.names(n)
	return []byte(object(member("tools", array(several(n, func(i int) string {
		return object(member("name", quoted(names[i])), member("title", g.prose(2, 3)), member("description", g.prose(10, 70)),
			member("inputSchema", g.schema(2)),
			member("annotations", object(member("readOnlyHint", pick(g, "true", "false")), member("openWorldHint", "false"))))
	})...))))
}

func (g Generator) schema(depth int) string {
	names := g.names(1 + g.IntN(5))
	properties := several(len(names), func(i int) string {
		described := member("description", g.prose(3, 14))
		switch kind := g.IntN(10); {
		case kind == 0 && depth > 1:
			return member(names[i], object(member("type", `"array"`), member("items", g.schema(depth-1))))
		case kind == 1:
			return member(names[i], object(member("type", `"string"`), member("enum", array(quoted(g.word()), `"none"`)), described))
		case kind == 2:
			return member(names[i], object(member("type", `"number"`), member("minimum", "0"), member("default", g.decimal()), described))
		}
		return member(names[i], object(member("type", pick(g, `"string"`, `"boolean"`)), described))
	})
	return object(member("type", `"object"`), member("properties", object(properties...)),
		member("required", array(quoted(names[0]))), member("additionalProperties", "false"))
}

// Floats returns an array of n numbers with 17 digits each.
func (g Generator) Floats(n int) []byte {
	return []byte(array(several(n, func(int) string { return strconv.FormatFloat(g.NormFloat64()*1000, 'g', 17, 64) })...))
}

// Body returns a signed request as a registry would serve it.
func (g Generator) Body(request []byte) []byte {
	id := g.id()
	return fmt.Appendf(nil, `{"ctx_id":%s,"lineage_id":%q,"origin_registry":"registry.example","created_at":%s,%s`,
		id, acdp.ID(id[1:len(id)-1]).Lineage(), g.timeIn(2026), request[1:])
}

// Sign signs a draft with Kedge.
func (k Key) Sign(draft []byte) ([]byte, error) {
	base, err := canon.Parse(draft)
	if err != nil {
		return nil, err
	}
	request, err := acdp.Draft{Base: base}.Sign(k.Signer)
	if err != nil {
		return nil, err
	}
	return request.JSON(), nil
}
