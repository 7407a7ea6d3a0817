package registry

import (
	"hash/maphash"
	"net/netip"
	"time"

	"golang.org/x/time/rate"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/internal/cache"
)

const (
	// DIDs cost nothing to make, so all that come from one address share this many budgets.
	agentsPerAddress = 4
	maxBuckets       = 50_000
	ipv6SitePrefix   = 64
)

// budgets are this node's rate limits.
type budgets struct {
	// Anyone can send a copy of an agent's signed request, so an agent's bucket for
	// writes is also keyed by address: a copy spends only its sender's.
	agentWrites, addressWrites *budget
	readerReads, addressReads  *budget
	logins                     *budget
}

func newBudgets(publishRate, readRate int, now func() time.Time) *budgets {
	return &budgets{
		agentWrites:   newBudget("writes by one agent", publishRate, now),
		addressWrites: newBudget("writes from one address", agentsPerAddress*publishRate, now),
		readerReads:   newBudget("reads by one reader", readRate, now),
		addressReads:  newBudget("reads from one address", agentsPerAddress*readRate, now),
		logins:        newBudget("logins from one address", agentsPerAddress*publishRate, now),
	}
}

// SpendRead charges one read to a reader, or for an anonymous one to its address.
func (r *Registry) SpendRead(reader string, source netip.Addr) error {
	if reader == Anonymous {
		return r.budgets.readerReads.spend(Anonymous, source)
	}
	if err := r.budgets.addressReads.spend(Anonymous, source); err != nil {
		return err
	}
	return r.budgets.readerReads.spend(reader, netip.Addr{})
}

// spendAddressWrite charges a write that nothing is known about yet.
func (r *Registry) spendAddressWrite(source netip.Addr) error {
	return r.budgets.addressWrites.spend(Anonymous, source)
}

// spendAgentWrite charges a write whose signature has been verified. A listed
// producer is no fresh DID, so its address gets its share back.
func (r *Registry) spendAgentWrite(agent string, source netip.Addr) error {
	if err := r.budgets.agentWrites.spend(agent, source); err != nil {
		return err
	}
	if r.producers[agent] {
		r.budgets.addressWrites.refund(Anonymous, source)
	}
	return nil
}

// A budget is a token bucket for each caller, which holds one minute's requests.
// A nil budget allows everything.
type budget struct {
	name      string
	perMinute int
	now       func() time.Time
	seed      maphash.Seed
	buckets   cache.Cache[uint64, *rate.Limiter]
}

func newBudget(name string, perMinute int, now func() time.Time) *budget {
	if perMinute == 0 {
		return nil
	}
	// After an idle minute a bucket is full again, like a new one.
	buckets := cache.New[uint64, *rate.Limiter](cache.Limits{Weight: maxBuckets, Idle: time.Minute})
	return &budget{name, perMinute, now, maphash.MakeSeed(), buckets}
}

// Site returns the address that limits count a source under: IPv6 hands out a /64 at a time.
func Site(source netip.Addr) netip.Addr {
	if source.Is6() {
		return netip.PrefixFrom(source, ipv6SitePrefix).Masked().Addr()
	}
	return source
}

func (b *budget) bucket(who string, source netip.Addr) *rate.Limiter {
	type caller struct {
		who    string
		source netip.Addr
	}
	return b.buckets.GetOrCreate(maphash.Comparable(b.seed, caller{who, Site(source)}), func() *rate.Limiter {
		return rate.NewLimiter(rate.Limit(b.perMinute)/60, b.perMinute)
	})
}

func (b *budget) spend(who string, source netip.Addr) error {
	if b == nil {
		return nil
	}
	bucket, now := b.bucket(who, source), b.now()
	if bucket.AllowN(now, 1) {
		return nil
	}
	refusal := acdp.Errorf(acdp.RateLimited, "the limit on %s is %d a minute", b.name, b.perMinute)
	refusal.RetryAfter = time.Duration((1 - bucket.TokensAt(now)) * float64(time.Minute) / float64(b.perMinute))
	return refusal
}

func (b *budget) refund(who string, source netip.Addr) {
	if b != nil {
		b.bucket(who, source).AllowN(b.now(), -1)
	}
}
