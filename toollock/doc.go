// Package toollock records what MCP servers declare, and tells what has changed
// since.
//
// An [Entry] pins one server: its instructions, tools, prompts and resource templates,
// as a [Minimal] and as a [Full] client see them. Make one with [NewEntry] from the raw
// JSON that the server sent, keep it in a [File], and later hand a fresh one to its
// [Entry.Drift]. To judge a single tool as it passes, call [Entry.Approves].
//
// [Entry.Deny] blocks a tool by name, and [Entry.Approve] adds a variant: a definition
// that only some other client is shown. [Diff] compares two entries in all of this.
//
// Each tool is pinned twice. Its Hash is the definition hash of package
// contracthash, which other implementations compute too, and which covers five
// fields. Its Digest covers the whole tool, since a model or a person reads the
// other fields as well. Any difference is a change, but for the order within a
// schema's sets, such as "required" and "enum".
//
// A pin covers what a server declares, not what it does.
//
// # Compatibility
//
// A file names its [Version]. Every release reads all earlier versions, and
// refuses a later one by name.
package toollock
