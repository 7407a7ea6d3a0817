package identity

// SecretPaths returns the files of the user's key, passphrase and token. One may be "".
func (u *User) SecretPaths() []string { return []string{u.KeyPath(), u.passphrasePath, u.tokenPath} }
