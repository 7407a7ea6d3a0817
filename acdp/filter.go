package acdp

// IsScheme reports whether text can name an anchor scheme.
func IsScheme(text string) bool { return isScheme(text) }

// IsTag reports whether text can be a tag.
func IsTag(text string) bool { return isTag(text) }
