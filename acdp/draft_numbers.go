package acdp

import (
	"reflect"

	"github.com/kedge-acdp/kedge/canon"
)

// checkExact refuses parsed JSON, anywhere in a Go value, that holds a number which
// signing would round. canon.Marshal refuses the other such numbers, and must have
// accepted the value first, since it also refuses one that contains itself.
func checkExact(value any) error {
	switch value := value.(type) {
	case nil, string, []string, canon.Raw:
		return nil
	case canon.Value:
		return value.CheckExact()
	case canon.Extended:
		for name, member := range value.Base.Members() {
			if err := member.CheckExact(); err != nil && value.With[name] == nil {
				return err
			}
		}
		return checkExact(value.With)
	case object:
		for _, member := range value {
			if err := checkExact(member); err != nil {
				return err
			}
		}
		return nil
	}
	return checkExactWithin(reflect.ValueOf(value))
}

func checkExactWithin(container reflect.Value) error {
	switch kind := container.Kind(); {
	case kind == reflect.Pointer && !container.IsNil():
		return checkExact(container.Elem().Interface())
	case kind == reflect.Map || kind == reflect.Slice || kind == reflect.Array:
		for _, element := range container.Seq2() {
			if err := checkExact(element.Interface()); err != nil {
				return err
			}
		}
	}
	return nil
}
