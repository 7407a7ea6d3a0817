// Package serve is the MCP server that gives an agent Kedge's tools. They render what
// package trust decides, and publish within the limits that the user has set.
package serve

import (
	"reflect"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/client"
	"github.com/kedge-acdp/kedge/did"
	"github.com/kedge-acdp/kedge/trust"
)

// Config sets up a server. None of it changes the tools' definitions, which
// mcp.lock.json in this folder freezes.
type Config struct {
	Client *client.Client
	// Signer returns who publishes, or why nobody can.
	Signer  func() (*did.Signer, error)
	Limit   Limit
	Folders *Folders
	Version string
}

type tools struct{ Config }

const instructions = `Kedge keeps signed records of what agents and people did. Only the verdict "yes" is a yes: ` +
	`"no" rests on evidence, and "undecided" means that something could not be checked. ` +
	`A signature says who, not that they are trusted. ` + notice

// New returns a server that is not yet connected.
func New(config Config) *mcp.Server {
	t := tools{config}
	server := mcp.NewServer(&mcp.Implementation{Name: "kedge", Version: config.Version}, &mcp.ServerOptions{Instructions: instructions})
	publishing := &mcp.ToolAnnotations{DestructiveHint: new(true), OpenWorldHint: new(true)} // a new version withdraws the old
	reading := &mcp.ToolAnnotations{ReadOnlyHint: true, IdempotentHint: true, OpenWorldHint: new(true)}

	add(server, "publish", publishing, t.publish, "Sign a record with the user's key and publish it. A title is enough. "+
		"A record cannot be deleted. It is private unless you ask otherwise and the user has allowed that.")
	add(server, "get", reading, t.get, "Read one record. A yes says that it is authentic and not retracted, whoever signed it, "+
		"and even if it is superseded or expired. To rely on it, use verify.")
	add(server, "verify", reading, t.verify, "Decide whether a record is authentic, still current and by a signer whom you trust, "+
		"and optionally whether it has a type and is about an artifact.")
	add(server, "search", reading, t.search, "List active records that fit all the filters given. Anyone can publish, so a match is no endorsement.")
	add(server, "who", reading, t.who, "Find who has a current record about a file or digest. A yes says that enough of the signers have one. "+
		"A rejection is about an artifact too, so to ask for approval, give the type.")
	add(server, "trace", reading, t.trace, "Verify a record and all that it derives from. A yes says that the chain is authentic and that the record "+
		"is not retracted, whoever signed them. A source may still be retracted: read the standing of each.")
	add(server, "impact", reading, t.impact, "List the records that rest on a record or an artifact, directly or through others, "+
		"as far as the user may read them.")
	return server
}

func add[In, Out any](server *mcp.Server, name string, hints *mcp.ToolAnnotations, handler mcp.ToolHandlerFor[In, Out], description string) {
	mcp.AddTool(server, &mcp.Tool{Name: name, Description: description, Annotations: hints, InputSchema: schemaOf[In](), OutputSchema: schemaOf[Out]()}, handler)
}

func schemaOf[T any]() *jsonschema.Schema {
	schema, err := jsonschema.For[T](&jsonschema.ForOptions{TypeSchemas: map[reflect.Type]*jsonschema.Schema{
		reflect.TypeFor[trust.Verdict]():   {Type: "string", Enum: []any{string(trust.Yes), string(trust.No), string(trust.Undecided)}},
		reflect.TypeFor[acdp.Visibility](): {Type: "string", Enum: []any{string(acdp.Private), string(acdp.Restricted), string(acdp.Public)}},
		reflect.TypeFor[listLimit]():       {Type: "integer", Minimum: new(1.0), Maximum: new(float64(maxListed))},
		// Some models take no list of types, which is how a slice would allow null.
		reflect.TypeFor[[]string](): {Type: "array", Items: &jsonschema.Schema{Type: "string"}},
	}})
	if err != nil {
		panic(err) // the types are this package's own
	}
	return schema
}
