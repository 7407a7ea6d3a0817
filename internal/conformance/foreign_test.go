package conformance

// foreignFixtures are run beside the code that they are about.
var foreignFixtures = family{
	"mcp-001": {elsewhere: "internal/toolresult.TestMCP001KnownAnswers"},
	"mcp-002": {elsewhere: "internal/guard.TestMCP002ResultsAreNotAltered"},
	"mcp-003": {elsewhere: "internal/guard.TestMCP003TheLink"},
	"mcp-004": {elsewhere: "internal/guard.TestMCP004PublishFailure"},
	"mcp-005": {elsewhere: "internal/guard.TestMCP005DerivedFrom"},
	"mcp-006": {elsewhere: "internal/guard.TestMCP006Embedding", note: "The optional external location of scenario C is not offered."},
	"mcp-007": {elsewhere: "internal/guard.TestMCP007Salting"},
	"mcp-008": {elsewhere: "internal/guard.TestMCP008ServerIdentity TestMCP008IncompleteResults TestMCP008Tasks"},

	"fed-010": {note: "No test runs it.", scope: federating},
	"wit-001": {note: "No test runs it."},
	"wit-002": {note: "No test runs it."},
	"wit-003": {note: "No test runs it."},
	"wit-004": {note: "No test runs it."},
	"wit-005": {note: "No test runs it."},
}
