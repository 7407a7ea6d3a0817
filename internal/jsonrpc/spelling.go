// Package jsonrpc refuses JSON-RPC that two parsers could read differently. Go's
// encoding/json, among others, takes "Name" for "name", so a check of one member
// could be passed with another.
package jsonrpc

import (
	"fmt"
	"strings"

	"github.com/kedge-acdp/kedge/canon"
)

// CheckMembers refuses an object with a member that fails [CheckSpelling].
func CheckMembers(object canon.Value, known ...string) error {
	for name := range object.Members() {
		if err := CheckSpelling(name, known...); err != nil {
			return err
		}
	}
	return nil
}

// CheckSpelling refuses a name that differs from a known one only in case.
func CheckSpelling(name string, known ...string) error {
	for _, right := range known {
		if name != right && strings.EqualFold(name, right) {
			return fmt.Errorf("%q could be taken for %q", name, right)
		}
	}
	return nil
}
