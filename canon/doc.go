// Package canon reads JSON text strictly and writes its canonical form: the one
// spelling of a value that can be hashed and signed.
//
// For text in and text out, call [Canonicalize]. To read fields as well, call
// [Parse] once: the [Value] that it returns can be walked, filtered, written and
// hashed without parsing again, and without ever changing a number, a string or
// the case of a name. [Marshal] writes Go values in the same form.
//
// # What is refused
//
// Parsing refuses bad syntax, a byte order mark, invalid UTF-8, a name that occurs
// twice in one object, and nesting deeper than [MaxDepth]. A number too large for
// a double, and under [RFC8785] a lone surrogate, are refused only when the value
// that holds them is written. Each refusal is an [*Error] that gives the place.
//
// Canonical numbers are doubles, so 1790000000123456789 is written as
// 1790000000123456800. Call [Value.CheckExact] before signing what a user wrote.
//
// # Compatibility
//
// The output of each [Algorithm] is frozen. A change would get a new name.
package canon
