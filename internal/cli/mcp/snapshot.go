package mcp

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/kedge-acdp/kedge/internal/cli/connection"
	"github.com/kedge-acdp/kedge/internal/cli/identity"
	"github.com/kedge-acdp/kedge/internal/cli/userfile"
	"github.com/kedge-acdp/kedge/internal/mcp/guard"
)

func attestedApprovals(ctx context.Context, user *identity.User, conn *connection.Options, flags *guardFlags, log func(string)) (*guard.Approvals, error) {
	if user.NamesKey() {
		if _, err := user.QuietSigner(); err != nil {
			return nil, err
		}
	}
	follower, err := followAttestation(flags.attested, conn.QuietClient)
	if err != nil {
		return nil, err
	}
	follower.KeepIn(snapshotOf(conn.Registry(), flags.attested.reference), flags.maxAge)
	approvals := &guard.Approvals{
		Fetch: follower.Fetch, Restore: follower.Restore,
		Interval: cmp.Or(flags.refresh, min(attestationRefresh, flags.maxAge/3)), MaxAge: flags.maxAge, Now: time.Now,
	}
	return approvals, connection.ReadError(approvals.Start(ctx, log))
}

// A snapshotFile is a trust.SnapshotStore.
type snapshotFile string

func snapshotOf(registry, reference string) snapshotFile {
	name := fmt.Sprintf("%.16x.json", sha256.Sum256([]byte(registry+" "+reference)))
	return snapshotFile(filepath.Join(userfile.DataFolder(), "attestations", name))
}

func (f snapshotFile) Load() ([]byte, error) { return os.ReadFile(string(f)) }

func (f snapshotFile) Save(snapshot []byte) error {
	if snapshot == nil {
		return os.RemoveAll(string(f))
	}
	if err := os.MkdirAll(filepath.Dir(string(f)), 0o700); err != nil {
		return err
	}
	return userfile.Replace(string(f), snapshot, 0o600)
}
