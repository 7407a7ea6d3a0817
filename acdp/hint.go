package acdp

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kedge-acdp/kedge/canon"
)

const (
	// HintHeader is the HTTP header with a hint's signature.
	HintHeader = "ACDP-Signature"

	hintVersion = "acdp-change-hint/1"
	maxHintSkew = 300 // seconds
)

// A Subscription asks a registry to send a Hint to a URL when its feed has new entries
// that fit a filter (RFC-ACDP-0018 §8).
type Subscription struct {
	ID          string       `json:"subscription_id,omitempty"`
	Filter      ChangeFilter `json:"filter"`
	CallbackURL string       `json:"callback_url"`
	CreatedAt   string       `json:"created_at,omitempty"`
	Status      string       `json:"status,omitempty"` // active, or disabled after days of failures
	// Secret signs its hints. Only the answer that creates a subscription has it.
	Secret string `json:"secret,omitempty"`
}

var (
	subscriptionFilterShape = allOf(
		closed(members{
			"ctx_id?": set(idText, 1, unbounded), "lineage_id?": set(lineageText, 1, unbounded),
			"agent_id?": set(didText, 1, unbounded), "kind?": set(changeKindText, 1, unbounded),
		}),
		func(filter canon.Value) *violation {
			if filter.Len() == 0 {
				return broken("must have a member")
			}
			return nil
		},
	)
	subscriptionRequestShape = closed(members{"filter": subscriptionFilterShape, "callback_url": allOf(text(1, 2048), uriText)})

	hintShape = closed(members{
		"hint_version": oneOf(hintVersion), "subscription_id": uuidText, "registry_authority": hostnameText, "head_cursor": anyText,
	})
)

// ParseSubscriptionRequest reads the body of POST /subscriptions.
func ParseSubscriptionRequest(text []byte) (subscription Subscription, err error) {
	request, err := parse(text)
	if err != nil {
		return subscription, err
	}
	if found := subscriptionRequestShape(request); found != nil {
		field, _, _ := strings.Cut(found.path, ".")
		refusal := found.error()
		refusal.Field = field
		return subscription, refusal
	}
	return subscription, json.Unmarshal(request.Raw(), &subscription)
}

// A Hint says "read the feed now", and nothing of what changed. Its cursor is left out
// here: a receiver that jumped to it would skip the very entries that it was told of.
type Hint struct {
	Subscription string
	Authority    string
}

// Sign returns the body of a hint, and the value of its HintHeader.
func (h Hint) Sign(secret, headCursor string, now time.Time) (body []byte, signature string, err error) {
	body, err = canon.Marshal(object{
		"hint_version": hintVersion, "subscription_id": h.Subscription, "registry_authority": h.Authority, "head_cursor": headCursor,
	})
	sentAt := strconv.FormatInt(now.Unix(), 10)
	return body, fmt.Sprintf("t=%s,v1=%s", sentAt, hintMAC(secret, sentAt, body)), err
}

func hintMAC(secret, sentAt string, body []byte) string {
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte(sentAt + "."))
	mac.Write(body)
	return hex.EncodeToString(mac.Sum(nil))
}

// VerifyHint checks the body of a request to a callback URL, and the value of its
// HintHeader, against the subscription's secret.
func VerifyHint(secret, signature string, body []byte, now time.Time) (Hint, error) {
	values := map[string][]string{}
	for pair := range strings.SplitSeq(signature, ",") {
		name, value, _ := strings.Cut(strings.TrimSpace(pair), "=")
		values[name] = append(values[name], value)
	}
	sentAt := strings.Join(values["t"], ",")
	want := []byte(hintMAC(secret, sentAt, body))
	if secret == "" || !slices.ContainsFunc(values["v1"], func(got string) bool { return hmac.Equal([]byte(got), want) }) {
		return Hint{}, Errorf(InvalidSignature, "the hint is not signed with the subscription's secret")
	}
	if seconds, err := strconv.ParseInt(sentAt, 10, 63); err != nil || max(seconds-now.Unix(), now.Unix()-seconds) > maxHintSkew {
		return Hint{}, Errorf(NotAuthorized, "the hint was not sent within %d seconds of this machine's time", maxHintSkew)
	}
	hint, err := parseAs(hintShape, body)
	if err != nil {
		return Hint{}, err
	}
	return Hint{hint.Get("subscription_id").Text(), hint.Get("registry_authority").Text()}, nil
}
