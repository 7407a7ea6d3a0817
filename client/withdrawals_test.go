package client_test

import (
	"fmt"
	"testing"

	"github.com/kedge-acdp/kedge/client"
)

func TestABatchRecallsWhatWasSavedBeforeItAndByIt(t *testing.T) {
	folder := t.TempDir()
	batch := client.BatchMemoryIn(folder)
	if err := client.MemoryIn(folder).Remember("150", []byte("before")); err != nil {
		t.Fatal(err)
	}
	for n := range 300 {
		if n == 200 && batch.Remember("250", []byte("meanwhile")) != nil {
			t.Fatal("nothing is remembered")
		}
		if facts := must(batch.Recall(fmt.Sprint(n))); (len(facts) == 1) != (n == 150 || n == 250) {
			t.Errorf("subject %d has the facts %q", n, facts)
		}
	}
}
