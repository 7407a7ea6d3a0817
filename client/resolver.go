package client

import (
	"context"
	"errors"
	"fmt"
	"mime"
	"net/http"
	"net/url"
	"strings"
	"time"

	"golang.org/x/sync/semaphore"
	"golang.org/x/sync/singleflight"
	"golang.org/x/time/rate"

	"github.com/kedge-acdp/kedge/did"
	"github.com/kedge-acdp/kedge/internal/cache"
	"github.com/kedge-acdp/kedge/internal/safehttp"
)

const (
	didLifetime        = 5 * time.Minute // the least that the RFC advises, so a removed key soon stops
	didFailureLifetime = 5 * time.Second
	didFetchTimeout    = 15 * time.Second
	didCacheBytes      = 32 << 20

	// Anyone can name a missing key, so forced fetches are rationed by DID.
	didRefreshBurst    = 3
	didRefreshInterval = 10 * time.Second

	// Anyone can invent DIDs too, so those that never resolved share these limits.
	newDIDConcurrency   = 64
	hostFailureBurst    = 32
	hostFailureInterval = time.Second
	hostsRemembered     = 4096
)

// A Resolver fetches and caches the documents of did:web identities. It
// implements [did.Resolver] and is safe for concurrent use.
type Resolver struct {
	http  *safehttp.Client
	now   func() time.Time
	hosts *hosts
	saved savedAnswers

	cache        cache.Cache[string, *didEntry]
	flights      singleflight.Group
	newDIDs      *semaphore.Weighted
	hostFailures cache.Cache[string, *rate.Limiter]
}

// A didEntry is what is known of one DID. Each fetch replaces it.
type didEntry struct {
	id       string
	document *did.Document // the last good one, which outlasts an outage until it expires
	expires  time.Time
	isSaved  bool // the document is one that an earlier run fetched

	fetched time.Time // when the last fetch began
	err     error     // how it failed
	retry   time.Time // when to try again after that

	refreshes *rate.Limiter
}

// NewResolver returns a resolver that reaches DID hosts through network.
func NewResolver(network Network) (*Resolver, error) {
	httpClient, err := network.httpClient()
	if err != nil {
		return nil, err
	}
	return newResolver(httpClient, time.Now), nil
}

func newResolver(httpClient *safehttp.Client, now func() time.Time) *Resolver {
	return &Resolver{
		http:         httpClient,
		now:          now,
		hosts:        newHosts(func(string) {}),
		cache:        cache.New[string, *didEntry](cache.Limits{Weight: didCacheBytes}),
		newDIDs:      semaphore.NewWeighted(newDIDConcurrency),
		hostFailures: cache.New[string, *rate.Limiter](cache.Limits{Weight: hostsRemembered}),
	}
}

// Weight estimates an entry's memory. Its floor also bounds the number of entries.
func (e *didEntry) Weight() uint32 {
	weight := 1024 + 2*len(e.id)
	if e.document != nil {
		weight += len(e.document.JSON()) + 256*len(e.document.Methods())
	}
	return uint32(weight)
}

// Resolve returns the DID's document, as it was at most five minutes ago.
func (r *Resolver) Resolve(ctx context.Context, id string) (*did.Document, error) {
	entry, err := r.lookUp(ctx, id, r.recall, func(entry *didEntry) (bool, error) {
		now := r.now()
		return !now.Before(entry.expires) && !now.Before(entry.retry), nil
	})
	if err != nil {
		return nil, err
	}
	if entry.err != nil && !r.now().Before(entry.expires) {
		return nil, entry.err
	}
	return entry.document, nil
}

// Refresh returns the DID's document as it was fetched since the start of the
// operation (see [did.WithOperation]), or else since this call. When a DID was
// refreshed too often it returns [did.ErrUnreachable], never a stale document.
func (r *Resolver) Refresh(ctx context.Context, id string) (*did.Document, error) {
	start, ok := did.OperationStart(ctx)
	if !ok {
		start = r.now()
	}
	entry, err := r.lookUp(ctx, id, nil, func(entry *didEntry) (bool, error) {
		now := r.now()
		if !entry.fetched.Before(start) && (entry.err == nil && now.Before(entry.expires) || now.Before(entry.retry)) {
			return false, nil
		}
		if entry.refreshes.TokensAt(now) < 1 {
			return false, fmt.Errorf("%w: it was fetched again too often; retry in %v", did.ErrUnreachable, didRefreshInterval)
		}
		return true, nil
	})
	if err == nil {
		err = entry.err
	}
	if err == nil {
		return entry.document, nil
	}
	if known := r.cache.Get(id); known != nil && known.isSaved {
		err = fmt.Errorf("%w: %w", did.ErrUnconfirmed, err)
	}
	return nil, err
}

// confirm fetches a DID's document again if an earlier run saved it.
func (r *Resolver) confirm(ctx context.Context, id string) (err error) {
	if entry := r.cache.Get(id); entry != nil && entry.isSaved {
		_, err = r.Refresh(ctx, id)
	}
	return err
}

// prefetch starts to fetch a DID's document, unless it is known. It takes no saved
// one, and leaves no trace of a failure.
func (r *Resolver) prefetch(ctx context.Context, id string) {
	if r.cache.Get(id) != nil {
		return
	}
	r.flights.DoChan(id, func() (any, error) {
		entry, err := r.successor(context.WithoutCancel(ctx), id, nil)
		if err == nil && entry.err == nil {
			r.cache.Set(entry.id, entry)
		}
		return entry, err
	})
}

// recall returns the entry for a document that an earlier run saved, or nil.
func (r *Resolver) recall(id string) *didEntry {
	address, err := did.WebURL(id)
	if err != nil {
		return nil
	}
	text, until := r.saved.loadUntil(savedDocument, safehttp.Authority(address.Host), id)
	document, err := did.ParseDocument(text)
	if err != nil || document.CheckID(id) != nil {
		return nil
	}
	entry := newDIDEntry(id)
	entry.document, entry.expires, entry.isSaved = document, until, true
	return entry
}

// lookUp returns the DID's entry once outdated accepts it. Concurrent callers
// share one fetch, which goes on when one of them gives up.
func (r *Resolver) lookUp(ctx context.Context, id string, recall func(id string) *didEntry, outdated func(*didEntry) (bool, error)) (*didEntry, error) {
	entry := r.cache.Get(id)
	for {
		if entry != nil {
			if fetch, err := outdated(entry); !fetch {
				return entry, err
			}
		}
		seen := entry
		flight := r.flights.DoChan(id, func() (any, error) { return r.replace(context.WithoutCancel(ctx), id, seen, recall) })
		select {
		case result := <-flight:
			if result.Err != nil {
				return nil, result.Err
			}
			// A shared fetch may have begun too early for this caller, so look again.
			entry = result.Val.(*didEntry)
		case <-ctx.Done():
			return nil, fmt.Errorf("%w: %w", did.ErrUnreachable, context.Cause(ctx))
		}
	}
}

// replace stores the successor of the entry old, which is nil for a new DID.
func (r *Resolver) replace(ctx context.Context, id string, old *didEntry, recall func(id string) *didEntry) (entry *didEntry, err error) {
	if current := r.cache.Get(id); current != nil && current != old {
		return current, nil
	}
	if old == nil && recall != nil {
		entry = recall(id)
	}
	if entry == nil {
		if entry, err = r.successor(ctx, id, old); err != nil {
			return nil, err
		}
	}
	r.cache.Set(entry.id, entry)
	return entry, nil
}

func newDIDEntry(id string) *didEntry {
	// The id may be part of a large record, which it would keep in memory.
	return &didEntry{id: strings.Clone(id), refreshes: rate.NewLimiter(rate.Every(didRefreshInterval), didRefreshBurst)}
}

func (r *Resolver) successor(ctx context.Context, id string, old *didEntry) (*didEntry, error) {
	address, err := did.WebURL(id)
	if err != nil {
		return nil, err
	}
	entry := newDIDEntry(id)
	if entry.fetched = r.now(); old != nil {
		entry.document, entry.expires, entry.isSaved, entry.refreshes = old.document, old.expires, old.isSaved, old.refreshes
		entry.refreshes.AllowN(entry.fetched, 1)
	}
	fetch := r.fetch
	if entry.document == nil {
		fetch = r.fetchNew
	}
	ctx, cancel := context.WithTimeout(ctx, didFetchTimeout)
	defer cancel()
	document, err := fetch(ctx, id, address)
	if err == nil {
		entry.document, entry.expires, entry.isSaved = document, r.now().Add(didLifetime), false
	} else {
		entry.err, entry.retry = err, r.now().Add(didFailureLifetime)
	}
	return entry, nil
}

// fetchNew is fetch for a DID that has never resolved. A flood of invented DIDs
// neither hammers their host nor holds up the DIDs that are known.
func (r *Resolver) fetchNew(ctx context.Context, id string, address *url.URL) (*did.Document, error) {
	if r.newDIDs.Acquire(ctx, 1) != nil {
		return nil, fmt.Errorf("%w: too many other DIDs are being fetched", did.ErrUnreachable)
	}
	defer r.newDIDs.Release(1)
	failures := r.hostFailures.GetOrCreate(safehttp.Authority(address.Host), func() *rate.Limiter {
		return rate.NewLimiter(rate.Every(hostFailureInterval), hostFailureBurst)
	})
	if failures.TokensAt(r.now()) < 1 {
		return nil, fmt.Errorf("%w: too many requests to its host have failed", did.ErrUnreachable)
	}
	document, err := r.fetch(ctx, id, address)
	if err != nil && !errors.Is(err, safehttp.ErrPrivate) {
		failures.AllowN(r.now(), 1)
	}
	return document, err
}

func (r *Resolver) fetch(ctx context.Context, id string, address *url.URL) (*did.Document, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return nil, errors.New("the DID does not map to a URL")
	}
	request.Header.Set("Accept", "application/did+json, application/json")
	request.Header.Set("Cache-Control", "no-cache")
	authority := safehttp.Authority(address.Host)
	defer r.hosts.named(authority).watch()()
	response, err := r.http.Do(request)
	if err != nil {
		return nil, didFetchError(err)
	}
	defer response.Body.Close()
	r.saved.save(savedDocument, nil, 0, authority, id) // whatever the host says now replaces it
	if response.StatusCode/100 != 2 {
		return nil, fmt.Errorf("%w: its host answered HTTP %d", did.ErrUnreachable, response.StatusCode)
	}
	mediaType, _, _ := mime.ParseMediaType(response.Header.Get("Content-Type"))
	if mediaType != "application/did+json" && mediaType != "application/json" {
		return nil, errors.New("the DID document is not served as application/did+json or application/json")
	}
	text, err := safehttp.ReadBody(response, did.MaxDocumentSize)
	if err != nil {
		return nil, didFetchError(err)
	}
	document, err := did.ParseDocument(text)
	if err != nil {
		return nil, err
	}
	r.saved.save(savedDocument, text, maxAge(response.Header), authority, id)
	return document, document.CheckID(id)
}

// didFetchError tells a refusal, which is permanent, from an outage.
func didFetchError(err error) error {
	switch {
	case errors.Is(err, safehttp.ErrTooLarge):
		return fmt.Errorf("fetching the DID document: %w", err)
	case errors.Is(err, safehttp.ErrRefused):
		return fmt.Errorf("fetching the DID document: %w", safehttp.Summarize(err))
	}
	return fmt.Errorf("%w: %w", did.ErrUnreachable, safehttp.Summarize(err))
}
