package identity

// WithKey returns the user of another key, who signs as its did:key.
func (u *User) WithKey(path string) *User { return &User{console: u.console, keyPath: path} }

// Is reports whether the user would sign as a DID. It unlocks nothing.
func (u *User) Is(signer string) bool {
	if u.signer != nil {
		return u.signer.DID() == signer
	}
	file, err := u.ReadKeyFile(u.KeyPath())
	if err != nil {
		return false
	}
	id, _, err := u.Names(file.Public)
	return err == nil && id == signer
}

// WithoutToken returns the user without --token-file.
func (u *User) WithoutToken() *User {
	other := *u
	other.tokenPath = ""
	return &other
}
