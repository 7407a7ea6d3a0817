package conformance

// foreignFixtures are run beside the code that they are about.
var foreignFixtures = family{
	"mcp-001": {elsewhere: "internal/mcp/recorder.TestMCP001KnownAnswers"},
	"mcp-002": {elsewhere: "internal/mcp/guard.TestMCP002ResultsAreNotAltered"},
	"mcp-003": {elsewhere: "internal/mcp/guard.TestMCP003TheLink"},
	"mcp-004": {elsewhere: "internal/mcp/guard.TestMCP004PublishFailure"},
	"mcp-005": {elsewhere: "internal/mcp/guard.TestMCP005DerivedFrom"},
	"mcp-006": {elsewhere: "internal/mcp/guard.TestMCP006Embedding", note: "The optional external location of scenario C is not offered."},
	"mcp-007": {elsewhere: "internal/mcp/guard.TestMCP007Salting"},
	"mcp-008": {elsewhere: "internal/mcp/guard.TestMCP008ServerIdentity TestMCP008IncompleteResults TestMCP008Tasks"},

	"fed-010": {elsewhere: "client.TestFed010", scope: federating},
	"wit-001": {elsewhere: "internal/witness.TestWit001"},
	"wit-002": {elsewhere: "internal/witness.TestWit002"},
	"wit-003": {elsewhere: "internal/witness.TestWit003"},
	"wit-004": {elsewhere: "internal/witness.TestWit004"},
	"wit-005": {elsewhere: "internal/witness.TestWit005"},
}
