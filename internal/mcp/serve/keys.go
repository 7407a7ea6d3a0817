package serve

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"regexp"
	"slices"
	"strings"
)

var errKey = errors.New("it holds what looks like a private key")

var (
	// PEM, OpenSSH, PGP, SSH2, PuTTY, age, and a JWK's private member.
	textKey = regexp.MustCompile(`BEGIN [A-Z0-9 ]*PRIVATE KEY|PuTTY-User-Key-File|AGE-SECRET-KEY-1|"d\\*"\s*:\s*\\*"[\w-]{43}`)
	// bareSecret is a file of nothing but 32 bytes or more in hex or base64, as a seed is saved.
	bareSecret = regexp.MustCompile(`^\s*[\w+/-]{43,172}={0,2}\s*$`)

	lineBreak = regexp.MustCompile(`\s|\\+[rn]`)
	base64Run = regexp.MustCompile(`[\w+/-]{40,}`)
	hexRun    = regexp.MustCompile(`[[:xdigit:]]{80,}`)
	urlSafe   = strings.NewReplacer("-", "+", "_", "/")
)

var binaryKeys = []string{
	"openssh-key-v1\x00",
	"\x06\x03\x2b\x65\x70\x04\x22",                                         // PKCS #8, Ed25519
	"\x02\x01\x01\x04\x20", "\x02\x01\x01\x04\x30", "\x02\x01\x01\x04\x42", // SEC 1, alone or in PKCS #8
	"\x02\x01\x00\x02\x82", "\x02\x01\x00\x02\x81", // PKCS #1, likewise
	"\x2a\x86\x48\x86\xf7\x0d\x01\x05\x0d", // encrypted PKCS #8
	"\x2a\x86\x48\x86\xf7\x0d\x01\x0c",     // PKCS #12
}

// holdsKey looks for a private key anywhere in data: as it is, in UTF-16, and under up
// to two layers of base64 or hex, as in a Kubernetes secret.
func holdsKey(data []byte) bool {
	return holdsKeyUnder(2, data) || bytes.ContainsRune(data, 0) && holdsKeyUnder(2, bytes.ReplaceAll(data, []byte{0}, nil))
}

func holdsKeyUnder(layers int, data []byte) bool {
	if textKey.Match(data) || slices.ContainsFunc(binaryKeys, func(mark string) bool { return bytes.Contains(data, []byte(mark)) }) {
		return true
	}
	return layers > 0 && slices.ContainsFunc(decodings(data), func(decoded []byte) bool { return holdsKeyUnder(layers-1, decoded) })
}

// decodings tries each alignment, since a word may run into the encoded text. A decoder
// returns what it read before a ragged end.
func decodings(data []byte) (all [][]byte) {
	text := string(lineBreak.ReplaceAll(data, nil))
	for _, run := range base64Run.FindAllString(text, -1) {
		for skip := range 4 {
			decoded, _ := base64.RawStdEncoding.DecodeString(urlSafe.Replace(run[skip:]))
			all = append(all, decoded)
		}
	}
	for _, run := range hexRun.FindAllString(text, -1) {
		for skip := range 2 {
			decoded, _ := hex.DecodeString(run[skip:])
			all = append(all, decoded)
		}
	}
	return all
}
