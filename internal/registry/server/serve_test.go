package server_test

import (
	"bufio"
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/internal/registry/server"
	"github.com/kedge-acdp/kedge/internal/testing/testregistry"
)

// beginUpload sends the head of a publish request, and returns once the handler reads its body.
func beginUpload(t *testing.T, address string, length int) (net.Conn, *bufio.Reader) {
	conn, err := net.Dial("tcp", address)
	check(t, err)
	t.Cleanup(func() { conn.Close() })
	fmt.Fprintf(conn, "POST /contexts HTTP/1.1\r\nHost: localhost\r\nContent-Type: %s\r\nContent-Length: %d\r\nExpect: 100-continue\r\n\r\n",
		acdp.MediaType, length)
	answers := bufio.NewReader(conn)
	response, err := http.ReadResponse(answers, nil)
	check(t, expect(http.StatusContinue, response, err))
	return conn, answers
}

func TestShutdownLetsAPublishFinish(t *testing.T) {
	reg, request := testregistry.Start(t, testregistry.Options{}), publicRequest(t)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	watched := &watchedListener{listener, make(chan bool, 2)}
	ctx, stop := context.WithCancel(t.Context())
	served := make(chan error)
	go func() {
		served <- server.Serve(ctx, watched, nil, server.NewHandler(reg.Registry, server.Options{}), slog.Default())
	}()

	conn, answers := beginUpload(t, listener.Addr().String(), len(request))
	stop()
	<-watched.closed
	_, err = conn.Write(request)
	check(t, err)
	response, err := http.ReadResponse(answers, nil)
	check(t, expect(http.StatusCreated, response, err))
	check(t, <-served)
}

type watchedListener struct {
	net.Listener
	closed chan bool
}

func (l *watchedListener) Close() error {
	l.closed <- true
	return l.Listener.Close()
}

func TestStalledUploadsDoNotBlockOrdinaryOnes(t *testing.T) {
	reg := testregistry.Start(t, testregistry.Options{})
	for range 40 {
		conn, _ := beginUpload(t, strings.TrimPrefix(reg.URL, "http://"), acdp.MaxRequestBytes)
		_, err := conn.Write(make([]byte, 20_000))
		check(t, err)
	}
	reg.Publish(t, testregistry.NewSigner(t), publicDraft)
}
