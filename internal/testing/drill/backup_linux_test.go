package drill

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/internal/testing/storetest"
)

func TestBackupOutlastsTheDatabasesTimeLimits(t *testing.T) {
	slow(t)
	at, l := storetest.Postgres(t), newLedger(t)
	n := startNode(t, at)
	// More than the pipes on the way can hold, so that the query is still running.
	large := acdp.Anchor{Scheme: "a.b", Hash: fmt.Sprintf("sha256:%064x", 0), Extra: map[string]any{"x": strings.Repeat("x", 200_000)}}
	inParallel(4, 200, func(i int) {
		l.publish(l.caller, n, must(acdp.Draft{Title: fmt.Sprint(i), Anchors: []acdp.Anchor{large}}.Sign(l.signer)))
	})

	at.URL += "&statement_timeout=2000&idle_in_transaction_session_timeout=2000"
	var complaints bytes.Buffer
	backup := kedge(at, "backup", "-")
	backup.Stderr = &complaints
	file := must(backup.StdoutPipe())
	must(0, backup.Start())
	_, _ = file.Read(make([]byte, 1))
	time.Sleep(2500 * time.Millisecond) // a slow disk or network
	must(io.Copy(io.Discard, file))
	if err := backup.Wait(); err != nil {
		t.Errorf("%v: %s", err, &complaints)
	}
}

func TestADamagedPostgreSQLPageIsNamedAndTheRestSaved(t *testing.T) {
	slow(t)
	const records, pageSize = 40, 8192
	c, l := startCluster(t, openFolder(t), "--data-checksums"), newLedger(t)
	n := startNode(t, c.location())
	inParallel(8, records, func(int) { l.publish(l.caller, n, l.newRequest()) })
	n.kill()
	var table string
	var onPage int
	must(0, storetest.SQL(t, c.location()).QueryRow("SELECT pg_relation_filepath('bodies'), count(*) FROM bodies WHERE ctid >= '(1,0)' AND ctid < '(2,0)'").Scan(&table, &onPage))
	must(0, c.run("pg_ctl", "stop"))
	file := must(os.OpenFile(filepath.Join(c.folder, "data", table), os.O_WRONLY, 0))
	must(file.WriteAt([]byte("damage"), pageSize+pageSize/2))
	must(0, file.Close())
	must(0, c.start())

	saved, restored := filepath.Join(t.TempDir(), "saved"), storetest.SQLite(t)
	named := regexp.MustCompile(`entry \d+ \(acdp://localhost/[-0-9a-f]+\): its body is on a damaged page`)
	for _, test := range []struct {
		args        []string
		exit, names int
	}{
		{[]string{"fsck"}, 1, onPage},
		{[]string{"backup", saved}, 2, 1},
		{[]string{"backup", saved, "--salvage"}, 1, onPage},
	} {
		command := kedge(c.location(), test.args...)
		if output, _ := command.CombinedOutput(); command.ProcessState.ExitCode() != test.exit || len(named.FindAll(output, -1)) != test.names {
			t.Fatalf("%s: %v\n%s", test.args, command.ProcessState, output)
		}
	}
	output := string(must(kedge(restored, "restore", saved).CombinedOutput()))
	if !strings.Contains(output, fmt.Sprint("Restored ", records-onPage, " records")) || !strings.Contains(output, "salvaged") {
		t.Error(output)
	}
	fsck(t, restored)
}
