// Package drill has only tests. They put real kedge processes through crashes, a
// full disk, database failures, failovers and overload, all on loopback, and run on Linux.
//
// By default there are three rounds of SIGKILL. The rest takes minutes, a
// PostgreSQL installation and the right to mount a tmpfs:
//
//	go test ./internal/testing/drill -all -timeouts -kills 100 -calls 10000
//
// With -kedge FILE they run on that binary, such as an earlier release.
package drill
