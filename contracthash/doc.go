// Package contracthash computes the hashes of @cesteral/contract-hash 2.1.0 bit for
// bit, and reads and writes the two formats that carry them.
//
// [DefinitionHash] identifies what an MCP tool says and accepts. [ActionHash]
// identifies the arguments of one call. A [Manifest] lists the definition hashes of
// a release. A decision token, made by a [Minter], approves one call of one definition;
// a server checks it with a [Verifier], or with [Verifier.Middleware].
//
// # Inputs
//
// The hash functions take JSON text or a parsed [canon.Value]; [FromGo] converts a
// Go value. Hash the text that was on the wire where you have it: an SDK's typed
// structs add and drop members, and so change the hash.
//
// Two inputs that the original accepts are errors here, because they would let
// different tools share a hash: a name that occurs twice in an object, and a tool
// that is not an object.
//
// # Compatibility
//
// Both algorithms are frozen. "kedge mcp selftest" prints the known answers that
// hold them fixed, for checking this build or another implementation.
package contracthash
