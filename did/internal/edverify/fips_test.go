package edverify

import (
	"crypto/fips140"
	"encoding/hex"
	"os"
	"os/exec"
	"strings"
	"testing"
)

// The keys, messages and signatures of RFC 8032 §7.1: tests 1, 2, 3 and SHA(abc).
var rfc8032 = []struct{ key, message, signature string }{
	{
		"d75a980182b10ab7d54bfed3c964073a0ee172f3daa62325af021a68f707511a", "",
		"e5564300c360ac729086e2cc806e828a84877f1eb8e5d974d873e065224901555fb8821590a33bacc61e39701cf9b46bd25bf5f0595bbe24655141438e7a100b",
	},
	{
		"3d4017c3e843895a92b70aa74d1b7ebc9c982ccf2ec4968cc0cd55f12af4660c", "72",
		"92a009a9f0d4cab8720e820b5f642540a2b27b5416503f8fb3762223ebdb69da085ac1e43e15996e458f3613d0f11d8c387b2eaeb4302aeeb00d291612bb0c00",
	},
	{
		"fc51cd8e6218a1a38da47ed00230f0580816ed13ba3303ac5deb911548908025", "af82",
		"6291d657deec24024827e69c3abe01a30ce548a284743a445e3680d7db5ac3ac18ff9b538d16f290ae67f760984dc6594a7c15e9716ed28dc027beceea1ec40a",
	},
	{
		"ec172b93ad5e563bf4932c70e1245034c35467ef2efd4d64ebf819683467e2bf",
		"ddaf35a193617abacc417349ae20413112e6fa4e89a97ea20a9eeee64b55d39a2192992a274fc1a836ba3c23a3feebbd454d4423643ce80e2a9ac94fa54ca49f",
		"dc2a4459e7369633a52b1bf277839a00201009a3efbf3ecb69bea2186c26b58909351fc9ac90b3ecfdfbc7c66431e0303dca179c138ac17ad9bef1177331a704",
	},
}

func TestRFC8032(t *testing.T) {
	for i, vector := range rfc8032 {
		key, message := [32]byte(must(hex.DecodeString(vector.key))), must(hex.DecodeString(vector.message))
		signature := [64]byte(must(hex.DecodeString(vector.signature)))
		verify := comparer(t, key)
		if !verify(message, signature) || verify(append(message, 0), signature) {
			t.Errorf("vector %d must verify, and for its own message alone", i)
		}

		var v Verifier
		for range usesToEarn {
			v.Verify(&key, message, &signature)
		}
		if hasTable := v.busy.find(&key) != nil; hasTable == fips140.Enabled() {
			t.Errorf("vector %d: the fast path ran: %v, in FIPS 140 mode: %v", i, hasTable, fips140.Enabled())
		}
	}
}

// The mode is fixed as a process starts, so the tests run again in another.
func TestFIPSModeGivesTheSameVerdicts(t *testing.T) {
	again := exec.CommandContext(t.Context(), os.Args[0], "-test.v", "-rounds=1",
		"-test.run=^(TestRFC8032|TestValidAndCorrupted.*|TestMixedOrder.*|TestSmallOrder.*|TestUnreducedS)$")
	again.Env = append(os.Environ(), "GODEBUG=fips140=on")
	if output, err := again.CombinedOutput(); err != nil || !strings.Contains(string(output), "--- PASS: TestRFC8032") {
		t.Errorf("%v\n%s", err, output)
	}
}
