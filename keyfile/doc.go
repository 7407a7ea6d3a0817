// Package keyfile reads and writes the private keys that "kedge keygen" makes.
//
// # The first call
//
// [Load] returns the identity that the kedge command signs with:
//
//	signer, err := keyfile.Load("", nil)
//
// The empty path stands for [DefaultPath]. To sign as a did:web, call the signer's
// As method.
//
// # Encrypted keys
//
// A key is encrypted unless it was made with --no-passphrase. Either pass its
// passphrase, or pass none and load the key with ssh-add: ssh-agent then signs, and
// your program never holds the key. With neither, Load fails with [ErrLocked], after
// which a program may ask for the passphrase and call it again.
//
// # Other uses
//
// [Read] gives a key's public half without a passphrase, and [File.Unlock] the
// crypto.Signer that a registry needs. [Parse] reads a key from memory. [Create] saves a new key, and never
// overwrites a file.
//
// # Compatibility
//
// The format is OpenSSH's, so ssh-keygen changes a passphrase. A key of any release
// opens in every later one.
package keyfile
