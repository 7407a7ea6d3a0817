package main

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

func TestOperations(t *testing.T) { runTranscripts(t, "operations", serveCommands) }

// Each way installs kedge into $GOBIN from the committed tree in $CHECKOUT.
var installations = map[string]string{
	"archive": `
		git clone --quiet "$CHECKOUT" source
		(cd source && go run ./internal/release -o ../dist "$(go env GOOS)/$(go env GOARCH)")
		rm -rf source
		(cd dist && sha256sum --check SHA256SUMS)
		tar -xzf dist/kedge_*.tar.gz --strip-components=1
		test -s licenses/modernc.org/sqlite/LICENSE
		grep -q 'CGO_ENABLED=0' <(go version -m kedge)
		mv kedge "$GOBIN"`,
	// The module cache is the only proxy, and git may use no network.
	"go install": `
		git init --quiet --bare origin.git
		git -C "$CHECKOUT" push --quiet "$PWD/origin.git" HEAD:refs/heads/main HEAD:refs/tags/v0.0.1
		git -C origin.git symbolic-ref HEAD refs/heads/main
		export GIT_ALLOW_PROTOCOL=file GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0="url.file://$PWD/origin.git.insteadOf" GIT_CONFIG_VALUE_0=https://github.com/kedge-acdp/kedge
		export GOPROXY="file://$(go env GOMODCACHE)/cache/download" GOPRIVATE=github.com/kedge-acdp GOSUMDB=off
		GOMODCACHE=$PWD/modules CGO_ENABLED=0 go install -modcacherw -trimpath github.com/kedge-acdp/kedge/cmd/kedge@v0.0.1
		rm -rf modules origin.git
		cp "$CHECKOUT/LICENSE" .`,
}

func TestInstalledKedgeRunsTheREADME(t *testing.T) {
	if os.Getenv("KEDGE_TEST_REQUIRE_ALL") != "1" || runtime.GOOS != "linux" {
		t.Skip("it builds kedge twice, on Linux: set KEDGE_TEST_REQUIRE_ALL=1")
	}
	checkout, err := filepath.Abs(repository)
	if err != nil {
		t.Fatal(err)
	}
	installed := strings.NewReplacer("go run ./cmd/kedge", "kedge", "go install ./cmd/kedge\n", "")
	blocks := codeBlocks(t, "README.md", "sh")
	for name, install := range installations {
		t.Run(name, func(t *testing.T) {
			r := newReader(t, t.TempDir())
			r.env = append(r.env, "CHECKOUT="+checkout)
			r.run(install)
			if version := r.run(`test "$(command -v kedge)" = "$GOBIN/kedge"; kedge version`); !strings.HasPrefix(version, "kedge v") {
				t.Errorf("the version is %q", version)
			}
			r.serve(installed.Replace(blocks[0]))
			output := r.run(`export KEDGE_PASSPHRASE_FILE="$PASSPHRASE_FILE"` + "\n" + installed.Replace(blocks[1]+strings.Join(blocks[3:], "")) + "kedge fsck")
			if !strings.Contains(output, "The record is authentic.") || !strings.Contains(output, "The store is sound.") {
				t.Errorf("it printed:\n%s", output)
			}
		})
	}
}
