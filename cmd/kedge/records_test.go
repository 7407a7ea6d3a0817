package main

import (
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
)

func TestRecords(t *testing.T) {
	commands := map[string]scriptCommand{"host": host, "trap": trap, "expand": expand, "replace": replace, "resave": resave, "repeat": repeat, "hang": hang, "await-line": awaitLine}
	maps.Copy(commands, serveCommands)
	runTranscripts(t, "records", commands)
}

// host FOLDER NAME serves a folder on loopback, and puts its URL into a variable.
func host(ts *testscript.TestScript, _ bool, args []string) {
	server := httptest.NewServer(http.FileServer(http.Dir(ts.MkAbs(args[0]))))
	ts.Defer(server.Close)
	ts.Setenv(args[1], server.URL)
}

// trap NAME puts a loopback address into a variable, and fails the transcript at
// its end if anything has connected to it.
func trap(ts *testscript.TestScript, _ bool, args []string) {
	var connections atomic.Int32
	server := httptest.NewUnstartedServer(http.NotFoundHandler())
	server.Config.ConnState = func(net.Conn, http.ConnState) { connections.Add(1) }
	server.Start()
	ts.Defer(func() {
		if server.Close(); connections.Load() > 0 {
			ts.Fatalf("something connected to $%s", args[0])
		}
	})
	ts.Setenv(args[0], server.Listener.Addr().String())
}

// expand FILE replaces the variables in a file.
func expand(ts *testscript.TestScript, _ bool, args []string) {
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(os.Expand(ts.ReadFile(args[0]), ts.Getenv)), 0o600))
}

// replace FILE OLD NEW changes text that must be in a file.
func replace(ts *testscript.TestScript, _ bool, args []string) {
	text := ts.ReadFile(args[0])
	if !strings.Contains(text, args[1]) {
		ts.Fatalf("%s does not contain %q", args[0], args[1])
	}
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(strings.ReplaceAll(text, args[1], args[2])), 0o600))
}

// resave FILE ENCODING writes FILE.ENCODING as Windows tools do: with a byte order
// mark and CRLF.
func resave(ts *testscript.TestScript, _ bool, args []string) {
	encoder := map[string]encoding.Encoding{
		"utf-8":    unicode.UTF8BOM,
		"utf-16le": unicode.UTF16(unicode.LittleEndian, unicode.UseBOM),
		"utf-16be": unicode.UTF16(unicode.BigEndian, unicode.UseBOM),
	}[args[1]].NewEncoder()
	text, err := encoder.String(strings.ReplaceAll(ts.ReadFile(args[0]), "\n", "\r\n"))
	ts.Check(err)
	ts.Check(os.WriteFile(ts.MkAbs(args[0]+"."+args[1]), []byte(text), 0o600))
}

// repeat FILE COUNT LINE writes a line many times, each with its NUMBER.
func repeat(ts *testscript.TestScript, _ bool, args []string) {
	count, err := strconv.Atoi(args[1])
	ts.Check(err)
	var text strings.Builder
	for n := range count {
		text.WriteString(strings.ReplaceAll(args[2], "NUMBER", strconv.Itoa(n)) + "\n")
	}
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(text.String()), 0o600))
}

// hang NAME puts the URL of a server that never answers into a variable, and a line
// into the file NAME when it is asked.
func hang(ts *testscript.TestScript, _ bool, args []string) {
	asked := ts.MkAbs(args[0])
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_ = os.WriteFile(asked, []byte("asked\n"), 0o600) // await-line fails without it
		_, _ = io.Copy(io.Discard, r.Body)                // only then does the server see a client leave
		<-r.Context().Done()
	}))
	ts.Defer(server.Close)
	ts.Setenv(args[0], server.URL)
}
