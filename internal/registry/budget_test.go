package registry_test

import (
	"fmt"
	"net/http"
	"net/netip"
	"testing"
	"time"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/internal/testing/testregistry"
)

// The tests are the proxy, and name their clients in this header. Nothing is sent to those addresses.
const from = "X-Forwarded-For"

func limited(t *testing.T, o options) (node, *testregistry.Clock) {
	clock := testregistry.NewClock(time.Now())
	o.Now, o.TrustedProxies = clock.Now, []netip.Prefix{netip.MustParsePrefix("127.0.0.1/32")}
	return start(t, o), clock
}

// accepted counts how many of some requests get past the limits.
func accepted(count int, request func(i int) response) (passed int) {
	for i := range count {
		if request(i).Status != http.StatusTooManyRequests {
			passed++
		}
	}
	return passed
}

func TestAgentBudgetRefills(t *testing.T) {
	n, clock := limited(t, options{PublishRate: 3})
	request := signed(testregistry.NewSigner(t), public("x"))
	if got := accepted(3, func(int) response { return n.post(request) }); got != 3 {
		t.Fatalf("%d were accepted", got)
	}
	refused := n.post(request)
	if expect(t, refused, 429, acdp.RateLimited); refused.Header.Get("Retry-After") != "20" {
		t.Errorf("Retry-After: %s", refused.Header.Get("Retry-After"))
	}
	expect(t, n.post(signed(testregistry.NewSigner(t), public("x"))), 201, "")
	clock.Advance(20 * time.Second)
	expect(t, n.post(request), 201, "")
}

func TestAnAgentHasOneBudgetAtAllAddresses(t *testing.T) {
	n, _ := limited(t, options{PublishRate: 4})
	signer := testregistry.NewSigner(t)
	if got := accepted(12, func(i int) response {
		return n.post(signed(signer, public(fmt.Sprint(i))), from, fmt.Sprint("192.0.2.", i))
	}); got != 4 {
		t.Errorf("%d were accepted", got)
	}
}

func TestForgeriesAndCopiesLeaveAnAgentItsRate(t *testing.T) {
	n, clock := limited(t, options{PublishRate: 6})
	victim := testregistry.NewSigner(t)
	request := signed(victim, public("x"))
	id := acdp.ID(n.post(request).JSON.Get("ctx_id").Text())
	event := n.event(victim, id, acdp.Retraction)
	expect(t, n.send(id, acdp.Retraction, event), 200, "")
	foreign := signed(victim, successor("of another registry", "acdp://other.example/00000000-0000-4000-8000-000000000000", 2))

	for round, want := range []int{3, 2, 2} { // half of the budget, then all of each refill
		accepted(8, func(i int) response {
			address := fmt.Sprint("192.0.2.", i)
			n.post(forged(victim, request), from, address)
			n.post(request, from, address)
			n.post(foreign, from, address)
			return n.Do(t, http.MethodPost, testregistry.Path(id)+"/retract", event, from, address)
		})
		if got := accepted(6, func(i int) response { return n.post(signed(victim, public(fmt.Sprint(round, i)))) }); got != want {
			t.Errorf("in round %d the agent could publish %d, want %d", round, got, want)
		}
		clock.Advance(20 * time.Second)
	}
}

func TestFreshKeysShareTheirAddresssBudget(t *testing.T) {
	n, _ := limited(t, options{PublishRate: 2})
	for name, address := range map[string]func(i int) string{
		"IPv4":                 func(int) string { return "192.0.2.1" },
		"one IPv6 network":     func(i int) string { return fmt.Sprint("2001:db8::", i+1) },
		"with invented others": func(i int) string { return fmt.Sprintf("198.51.100.%d, 192.0.2.2", i) },
	} {
		got := accepted(12, func(i int) response { return n.post(signed(testregistry.NewSigner(t), public("x")), from, address(i)) })
		if got != 8 {
			t.Errorf("%s: %d were accepted", name, got)
		}
	}
}

func TestListedProducersBehindOneAddressEachHaveTheirBudget(t *testing.T) {
	var o options
	var requests [][]byte
	for range 10 {
		signer := testregistry.NewSigner(t)
		o.Producers, requests = append(o.Producers, signer.DID()), append(requests, signed(signer, public("x")))
	}
	o.PublishRate = 2
	n, _ := limited(t, o)
	if got := accepted(30, func(i int) response { return n.post(requests[i%10]) }); got != 20 {
		t.Errorf("%d were accepted", got)
	}
}

func TestReadBudgets(t *testing.T) {
	n, _ := limited(t, options{ReadRate: 2})
	read := func(token, address string) response {
		return n.Do(t, http.MethodGet, "/contexts/search", nil, "Authorization", token, from, address)
	}
	token := "Bearer " + n.LogIn(t, testregistry.NewSigner(t))
	for name, test := range map[string]struct {
		request func(i int) response
		want    int
	}{
		"anonymous":      {func(int) response { return read("", "192.0.2.1") }, 2},
		"bad tokens":     {func(int) response { return read("Bearer x", "192.0.2.2") }, 2},
		"a reader roams": {func(i int) response { return read(token, fmt.Sprint("198.51.100.", i)) }, 2},
		"fresh readers":  {func(int) response { return read("Bearer "+n.LogIn(t, testregistry.NewSigner(t)), "192.0.2.3") }, 8},
	} {
		if got := accepted(12, test.request); got != test.want {
			t.Errorf("%s: %d were accepted, want %d", name, got, test.want)
		}
	}
}

func TestForwardedAddressNeedsATrustedProxy(t *testing.T) {
	n := start(t, options{ReadRate: 2, Now: testregistry.NewClock(time.Now()).Now})
	got := accepted(5, func(i int) response {
		return n.Do(t, http.MethodGet, "/log/checkpoint", nil, from, fmt.Sprint("192.0.2.", i))
	})
	if got != 2 {
		t.Errorf("%d were accepted", got)
	}
}
