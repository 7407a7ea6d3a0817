// Package reference tests Kedge against the reference implementation of ACDP: the
// acdp crates, and the Python package of the same name.
package reference
