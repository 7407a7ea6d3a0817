package main

import "testing"

func TestHashes(t *testing.T) { runTranscripts(t, "hashes", nil) }
