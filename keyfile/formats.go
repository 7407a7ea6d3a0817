package keyfile

import (
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"regexp"
	"strings"

	"golang.org/x/crypto/ssh"
)

var (
	// A key's block may stand among others, and the stores of CI systems indent it, or
	// turn its line breaks into spaces or into the two characters \n.
	privateBlock = regexp.MustCompile(`(?s)-----BEGIN ((?:[A-Z]+ )?PRIVATE KEY)-----(.*?)-----END`)
	lineBreak    = regexp.MustCompile(`\s|\\[rn]`)

	errUnknownFormat = errors.New("not an OpenSSH key file or a PEM one, or it is damaged")
)

// base64Start is how a PEM file starts once all of it is in base64.
const base64Start = "LS0tLS1CRUdJTi"

// otherFormats are told by a mark, and each has a way out.
var otherFormats = []struct {
	mark   *regexp.Regexp
	advice string
}{
	{
		regexp.MustCompile(`BEGIN ENCRYPTED PRIVATE KEY|Proc-Type: 4,ENCRYPTED`),
		"the key has OpenSSL's encryption; this passes it on without saving it in the clear: openssl pkey -in FILE | kedge COMMAND --key -",
	},
	{regexp.MustCompile(`^\s*` + base64Start), "the whole key file is in base64; this converts it: base64 -d FILE"},
	{regexp.MustCompile(`^PuTTY-User-Key-File`), "the key is in PuTTY's format; this converts it: puttygen FILE -O private-openssh-new -o NEW"},
	{regexp.MustCompile(`BEGIN SSH2 `), "the key is in the SSH2 format; this converts it: ssh-keygen -i -f FILE"},
	{
		regexp.MustCompile(`"kty"\s*:`),
		`the key is a JWK; this converts it: node -p "crypto.createPrivateKey({key: JSON.parse(fs.readFileSync(0)), format: 'jwk'})` +
			`.export({type: 'pkcs8', format: 'pem'})" < FILE`,
	},
	{regexp.MustCompile(`^0(?s:.){1,3}\x02\x01[\x00\x01]`), "the key is in DER; this converts it: openssl pkey -inform DER -in FILE"},
	{regexp.MustCompile(`^0(?s:.){1,3}\x02\x01\x03`), "the key is in a PKCS #12 bundle; this converts it: openssl pkcs12 -nocerts -nodes -in FILE"},
}

// Parse is [Read] for a key that is not in a file, such as one from a secret store.
func Parse(text []byte) (*File, error) {
	for _, format := range otherFormats {
		if format.mark.Match(text) {
			return nil, errors.New(format.advice)
		}
	}
	switch blocks := privateBlock.FindAllSubmatch(text, 2); len(blocks) {
	case 0:
		return parsePublic(text)
	case 1:
		der, err := base64.StdEncoding.DecodeString(string(lineBreak.ReplaceAll(blocks[0][2], nil)))
		if err != nil {
			return nil, errUnknownFormat
		}
		return parsePrivate(pem.EncodeToMemory(&pem.Block{Type: string(blocks[0][1]), Bytes: der}))
	}
	return nil, errors.New("there is more than one private key: keep each in a file of its own")
}

func parsePrivate(block []byte) (*File, error) {
	raw, err := ssh.ParseRawPrivateKey(block)
	if locked, ok := errors.AsType[*ssh.PassphraseMissingError](err); ok && locked.PublicKey != nil {
		return fromPublic(locked.PublicKey, block)
	}
	if err != nil {
		return nil, errors.New("the key is damaged, or is neither an Ed25519 nor a P-256 key")
	}
	return fromPrivate(raw)
}

func parsePublic(text []byte) (*File, error) {
	public, _, _, _, err := ssh.ParseAuthorizedKey(text)
	if block, _ := pem.Decode(text); block != nil {
		key, _ := x509.ParsePKIXPublicKey(block.Bytes) // without one, the next call fails
		public, err = ssh.NewPublicKey(key)
	}
	if err != nil {
		return nil, errUnknownFormat
	}
	return fromPublic(public, nil)
}

// isKey reports whether what was given as a path is a key itself.
func isKey(path string) bool {
	return strings.Contains(path, "-----BEGIN") || strings.Contains(path, base64Start)
}
