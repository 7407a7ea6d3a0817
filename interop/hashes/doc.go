// Package hashes holds canon and contracthash equal to what a JavaScript engine
// computes, on generated documents.
package hashes
