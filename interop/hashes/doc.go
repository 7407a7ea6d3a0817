// Package hashes tests and times canon and contracthash beside other
// implementations: Node with the npm package canonicalize, gowebpki/jcs and jsontext.
//
//	npm ci
//	go test .
//	go test -run '^$' -bench .
package hashes
