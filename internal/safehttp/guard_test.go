package safehttp

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"testing"
)

var errNeverConnects = errors.New("this dialer never connects")

// A dryRun answers every look-up alike, and notes dials instead of making them.
type dryRun struct {
	answer  string
	lookups int
	dialled []string
}

func (d *dryRun) get(t *testing.T, address string, allowed ...string) error {
	client := newClient(t, Config{
		AllowedHosts: allowed,
		LookupIP: func(context.Context, string) (answer []netip.Addr, _ error) {
			d.lookups++
			for ip := range strings.FieldsSeq(d.answer) {
				answer = append(answer, netip.MustParseAddr(ip))
			}
			return answer, nil
		},
		Dial: func(_ context.Context, _, address string) (net.Conn, error) {
			d.dialled = append(d.dialled, address)
			return nil, errNeverConnects
		},
	})
	if client.guarded.Transport.(*http.Transport).Proxy != nil {
		t.Fatal("a proxy would resolve names unchecked")
	}
	_, err := get(t, client, address)
	return err
}

const publicV4, publicV6 = "11.22.33.44", "2a00::1"

func TestOneForbiddenAddressRefusesTheWholeAnswer(t *testing.T) {
	for forbidden := range strings.FieldsSeq(`0.0.0.0 10.0.0.1 100.64.0.1 127.0.0.5 169.254.169.254 172.16.0.5
		172.31.255.254 192.168.1.1 198.18.0.1 224.0.0.1 255.255.255.255 :: ::1 fc00::1 fe80::1 fe80::1%eth0 ff02::1
		::ffff:127.0.0.1 ::10.0.0.1 64:ff9b::10.0.0.1 2002:7f00:1::`) {
		literal := net.JoinHostPort(strings.Replace(forbidden, "%", "%25", 1), "443")
		for _, test := range [][2]string{
			{"host.test", forbidden}, {"host.test", publicV4 + " " + forbidden}, {"host.test", forbidden + " " + publicV6}, {literal, publicV4},
		} {
			run := dryRun{answer: test[1]}
			if err := run.get(t, "https://"+test[0]+"/"); !errors.Is(err, ErrPrivate) || !errors.Is(err, ErrRefused) || run.dialled != nil {
				t.Errorf("%s at %s: %v after dialling %v", test[0], test[1], err, run.dialled)
			}
		}
	}
}

func TestOnlyTheCheckedAddressesAreDialled(t *testing.T) {
	run := dryRun{answer: publicV6 + " ::ffff:" + publicV4 + " 64:ff9b::" + publicV4}
	err := run.get(t, "https://host.test:8443/")
	want := []string{"[2a00::1]:8443", "11.22.33.44:8443", "[64:ff9b::b16:212c]:8443"}
	if !errors.Is(err, errNeverConnects) || run.lookups != 1 || !slices.Equal(run.dialled, want) {
		t.Errorf("%v after %d look-ups and dialling %v", err, run.lookups, run.dialled)
	}
}

func TestAnEmptyAnswerIsAnOutage(t *testing.T) {
	if _, ok := errors.AsType[*net.DNSError](new(dryRun).get(t, "https://host.test/")); !ok {
		t.Error("want a DNS error")
	}
}

func TestUnsafeURLsAreRefusedBeforeAnyLookup(t *testing.T) {
	for _, address := range []string{"http://host.test/", "ftp://host.test/", "file:///x", "https:///x", "https://user@host.test/"} {
		run := dryRun{answer: publicV4}
		if err := run.get(t, address, "host.test"); !errors.Is(err, ErrRefused) || run.lookups > 0 {
			t.Errorf("%s: %v after %d look-ups", address, err, run.lookups)
		}
	}
}

func TestAllowedHosts(t *testing.T) {
	for _, test := range []struct {
		allowed, host, answer string
		passes                bool
	}{
		{"Wiki.test", "wiki.TEST", "10.0.0.1 fc00::1 100.64.0.1", true},
		{"wiki.test", "wiki.test:8443", "127.0.0.1", true},
		{"wiki.test:443", "wiki.test", "10.0.0.1", true},
		{"10.0.0.1", "10.0.0.1", "", true},
		{"[fc00::1]", "[fc00::1]", "", true},
		{"wiki.test:443", "wiki.test:8443", "10.0.0.1", false},
		{"wiki.test", "evil.wiki.test", "10.0.0.1", false},
		{"10.0.0.1", "evil.test", "10.0.0.1", false},
		{"wiki.test", "wiki.test", "169.254.169.254", false},
	} {
		run := dryRun{answer: test.answer}
		if err := run.get(t, "https://"+test.host+"/", test.allowed); errors.Is(err, errNeverConnects) != test.passes {
			t.Errorf("%+v: %v", test, err)
		}
	}
}
