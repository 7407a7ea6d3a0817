package registry

import (
	"context"
	"hash/maphash"
	"net/netip"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/internal/cache"
	"github.com/kedge-acdp/kedge/internal/registry/store"
)

const (
	// DIDs cost nothing to make, so all that come from one address share this many budgets.
	agentsPerAddress = 4
	maxBuckets       = 50_000
	ipv6SitePrefix   = 64
)

// budgets are this node's rate limits.
type budgets struct {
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

// spendPublish charges a record whose signature has been verified.
func (r *Registry) spendPublish(ctx context.Context, record *acdp.Record, source netip.Addr) error {
	return r.spendAgentWrite(record.Agent(), source, func() (bool, error) {
		if previous := record.Supersedes(); previous != "" && previous.Authority() != r.authority {
			return true, nil // of another registry's record, which can be refused here any number of times
		}
		copies, err := r.store.Copies(ctx, record.ContentHash(), false, 0, 1)
		return len(copies) > 0, err
	})
}

// spendEvent charges an event of the record id, whose signature has been verified.
func (r *Registry) spendEvent(ctx context.Context, id acdp.ID, event *acdp.EventRequest, source netip.Addr) error {
	return r.spendAgentWrite(event.Actor(), source, func() (bool, error) {
		stored, err := r.load(ctx, id)
		if err != nil {
			return false, err
		}
		history, err := r.store.Events(ctx, stored.Row)
		return slices.ContainsFunc(history, func(e store.Event) bool { return e.ID == event.ID() }), err
	})
}

// spendAgentWrite charges an agent, wherever the write comes from (RFC-ACDP-0008
// §4.3). A listed producer is no fresh DID, so its address gets its share back.
func (r *Registry) spendAgentWrite(agent string, source netip.Addr, isCopy func() (bool, error)) error {
	if err := r.budgets.agentWrites.spendSigned(agent, Site(source), isCopy); err != nil {
		return err
	}
	if r.isListedProducer(agent) {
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
	buckets   cache.Cache[uint64, *bucket]
}

type bucket struct {
	*rate.Limiter
	home atomic.Pointer[netip.Addr] // where an agent's last new write came from
}

func newBudget(name string, perMinute int, now func() time.Time) *budget {
	if perMinute == 0 {
		return nil
	}
	// After an idle minute a bucket is full again, like a new one.
	buckets := cache.New[uint64, *bucket](cache.Limits{Weight: maxBuckets, Idle: time.Minute})
	return &budget{name, perMinute, now, maphash.MakeSeed(), buckets}
}

// Site returns the address that limits count a source under: IPv6 hands out a /64 at a time.
func Site(source netip.Addr) netip.Addr {
	if source.Is6() {
		return netip.PrefixFrom(source, ipv6SitePrefix).Masked().Addr()
	}
	return source
}

func (b *budget) bucket(who string, source netip.Addr) *bucket {
	type caller struct {
		who    string
		source netip.Addr
	}
	return b.buckets.GetOrCreate(maphash.Comparable(b.seed, caller{who, Site(source)}), func() *bucket {
		return &bucket{Limiter: rate.NewLimiter(rate.Limit(b.perMinute)/60, b.perMinute)}
	})
}

func (b *budget) spend(who string, source netip.Addr) error {
	if b == nil {
		return nil
	}
	return b.take(b.bucket(who, source), 0)
}

// spendSigned charges a signer. Anyone can send a copy of what was signed before,
// so copies from other places must leave half of the bucket. The signer then keeps
// that half, and all that it is refilled with.
func (b *budget) spendSigned(signer string, site netip.Addr, isCopy func() (bool, error)) error {
	if b == nil {
		return nil
	}
	bucket := b.bucket(signer, netip.Addr{})
	if home := bucket.home.Load(); home == nil || *home != site {
		switch copied, err := isCopy(); {
		case err != nil:
			return err
		case copied:
			return b.take(bucket, b.perMinute/2)
		}
		bucket.home.Store(&site)
	}
	return b.take(bucket, 0)
}

// take takes one token, if that leaves the reserve.
func (b *budget) take(bucket *bucket, reserve int) error {
	now := b.now()
	lacking := float64(1+reserve) - bucket.TokensAt(now)
	if lacking <= 0 && bucket.AllowN(now, 1) {
		return nil
	}
	refusal := acdp.Errorf(acdp.RateLimited, "the limit on %s is %d a minute", b.name, b.perMinute)
	refusal.RetryAfter = time.Duration(lacking * float64(time.Minute) / float64(b.perMinute))
	return refusal
}

func (b *budget) refund(who string, source netip.Addr) {
	if b != nil {
		b.bucket(who, source).AllowN(b.now(), -1)
	}
}
