// Package records holds the commands that make, find and verify records, and those
// for the keys and digests that go into them.
package records
