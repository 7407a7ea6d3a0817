package mcpconfig

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tailscale/hujson"
)

// An object is edited by the names of its members. In a path, a slash leads into
// an object. No edit loses a comment.
type object struct{ *hujson.Object }

func (o object) value() hujson.Value { return hujson.Value{Value: o.Object} }

func (o object) index(name string) int {
	return slices.IndexFunc(o.Members, func(m hujson.ObjectMember) bool { return textOf(&m.Name) == name })
}

func (o object) get(path string) *hujson.Value {
	return new(o.value()).Find("/" + path)
}

func (o object) text(path string) string { return textOf(o.get(path)) }

func (o object) object(path string) (object, bool) {
	if value := o.get(path); value != nil && value.Value.Kind() == '{' {
		return object{value.Value.(*hujson.Object)}, true
	}
	return object{}, false
}

func (o object) texts(path string) ([]string, error) {
	value := o.get(path)
	if _, isArray := elementsOf(value); !isArray && !isNull(value) {
		return nil, fmt.Errorf("%q is not an array", path)
	}
	return textsOf(value), nil
}

func (o object) members(path string) ([]hujson.ObjectMember, error) {
	value := o.get(path)
	if !isNull(value) && value.Value.Kind() != '{' {
		return nil, fmt.Errorf("%q is not an object", path)
	}
	return membersOf(value), nil
}

// leaves returns the paths of the members that are not null or objects, to any depth.
func (o object) leaves() (paths []string) {
	for _, member := range o.Members {
		name := textOf(&member.Name)
		if inner, ok := member.Value.Value.(*hujson.Object); ok {
			for _, path := range (object{inner}).leaves() {
				paths = append(paths, name+"/"+path)
			}
		} else if !isNull(&member.Value) {
			paths = append(paths, name)
		}
	}
	return paths
}

func (o object) rename(from, to string) { o.Members[o.index(from)].Name.Value = hujson.String(to) }

func (o object) remove(names ...string) {
	for _, name := range names {
		if i := o.index(name); i >= 0 {
			o.keepComments(o.Members[i].Name, o.Members[i].Value)
			o.Members = slices.Delete(o.Members, i, i+1)
		}
	}
}

// keepComments moves the comments of values that are about to go to the object's end.
func (o object) keepComments(values ...hujson.Value) {
	o.AfterExtra = append(commentsIn(values...), o.AfterExtra...)
}

// keepLast cuts an array down to its last n elements.
func (o object) keepLast(name string, n int) {
	array := o.get(name).Value.(*hujson.Array)
	cut := len(array.Elements) - n
	o.keepComments(array.Elements[:cut]...)
	array.Elements = array.Elements[cut:]
	trimStart(array)
}

// ensure returns the object of this name, and adds it if there is none.
func (o object) ensure(name string) object {
	if _, ok := o.object(name); !ok {
		o.put(name, &hujson.Object{})
	}
	inner, _ := o.object(name)
	return inner
}

func (o object) set(path string, value hujson.ValueTrimmed) {
	if name, rest, isNested := strings.Cut(path, "/"); isNested {
		o.ensure(name).set(rest, value)
	} else {
		o.put(name, value)
	}
}

// put replaces a member's value, or adds the member, indented like the last.
func (o object) put(name string, value hujson.ValueTrimmed) {
	if i := o.index(name); i >= 0 {
		if old := o.Members[i].Value.Value; old.Kind() != value.Kind() {
			o.keepComments(hujson.Value{Value: old})
		}
		o.Members[i].Value.Value = value
		return
	}
	member := hujson.ObjectMember{
		Name:  hujson.Value{Value: hujson.String(name)},
		Value: hujson.Value{BeforeExtra: hujson.Extra(" "), Value: value},
	}
	if len(o.Members) > 0 {
		member.Name.BeforeExtra = indentation(o.Members[len(o.Members)-1].Name.BeforeExtra)
	}
	o.Members = append(o.Members, member)
}
