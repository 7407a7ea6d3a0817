package acdp

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// A mutationSite is a value in a document. Its put returns a changed copy of the document.
type mutationSite struct {
	member string
	value  any
	put    func(any) any
}

// removal, as a new value, removes a member.
type removal struct{}

func mutationSites(s mutationSite) []mutationSite {
	sites := []mutationSite{s}
	switch parent := s.value.(type) {
	case object:
		for _, name := range slices.Sorted(maps.Keys(parent)) {
			sites = append(sites, mutationSites(mutationSite{s.member + "." + name, parent[name], func(value any) any {
				changed := maps.Clone(parent)
				if changed[name] = value; value == (removal{}) {
					delete(changed, name)
				}
				return s.put(changed)
			}})...)
		}
	case []any:
		for i := range len(parent) {
			sites = append(sites, mutationSites(mutationSite{s.member + "[]", parent[i], func(value any) any {
				if value == (removal{}) {
					return s.put(slices.Delete(slices.Clone(parent), i, i+1))
				}
				return s.put(slices.Replace(slices.Clone(parent), i, i+1, value))
			}})...)
		}
	}
	return sites
}

func sitesIn(document any) []mutationSite {
	return mutationSites(mutationSite{"", document, func(value any) any { return value }})
}

// mutations returns other values for a site: of every kind, and near its own.
func (c comparison) mutations(site mutationSite) []any {
	values := []any{nil, true, false, 0.0, 1.0, 2.0, 1.5, "", "x", []any{}, object{}}
	if site.member != "" {
		values = append(values, removal{})
	}
	switch value := site.value.(type) {
	case float64:
		values = append(values, -1.0, value-1, value+1, 604800.0, 604801.0, 1e15)
	case string:
		values = append(values, c.textsNear(value)...)
	case []any:
		values = append(values, slices.Concat(value, value), grown(value, len(value)+1))
	case object:
		values = append(values, objectsNear(value)...)
	case nil:
		values = append(values, strings.Trim(seedParts.Replace("$ID"), `"`))
	}
	return values
}

func (c comparison) textsNear(text string) []any {
	texts := []any{
		"public", "private", "restricted", "json", "base64", "primary_result", "supporting_info", "derived_data", "alert", "analysis", "prediction",
		"data_snapshot", "key-revocation", "superseded", "retracted", "ecdsa-p256", "rate_limited", "s3://user:secret@b/k", "AAAAAAA", "AAAAAAAA",
		"2016-12-31T23:59:60Z", "2016-12-31T23:58:60Z", "2023-02-29T00:00:00.000Z", "2024-01-01T00:00:00+00:00", "2024-01-01T00:00:00.123456789012Z",
	}
	if last := strings.LastIndexAny(text, "0123456789"); last >= 0 {
		texts = append(texts, text[:last]+"7"+text[last+1:])
	}
	characters := []rune("09afgzAZ-_.:/#%@=+ \né")
	for range 40 {
		runes, character := []rune(text), characters[c.random.IntN(len(characters))]
		from := c.random.IntN(len(runes) + 1)
		to := min(from+c.random.IntN(2), len(runes))
		if edited := string(slices.Replace(runes, from, to, []rune{character}[:min(c.random.IntN(4), 1)]...)); edited != text {
			texts = append(texts, edited)
		}
	}
	return texts
}

// lengthLimits are the longest strings and largest collections that the schemas name.
var lengthLimits = []int{64, 100, 200, 253, 500, 1000, 1024, 2048, 4096, 5000}

// grown returns a string, an array or an object at a greater length, and any other
// value as it is. Collections grow only as far as one has a limit.
func grown(value any, length int) any {
	switch value := value.(type) {
	case string:
		// Free text is capitalised in the seeds, and gets characters of two bytes.
		filler := map[bool]string{true: "é", false: "a"}[value == strings.ToUpper(value)]
		return value + strings.Repeat(filler, max(length-len([]rune(value)), 0))
	case object:
		value = maps.Clone(value)
		for len(value) < length && length <= 101 {
			value[fmt.Sprint("member", len(value))] = true
		}
		return value
	case []any:
		value = slices.Clone(value)
		for i := len(value); 0 < i && i < length && length <= 1001; i++ {
			next := value[0]
			if text, ok := next.(string); ok {
				next = fmt.Sprintf("%s%03x", text[:max(len(text)-3, 0)], 0x800+i)
			} else if members, ok := next.(object); ok {
				next = withExtra(members, object{"number": float64(i)})
			}
			value = append(value, next)
		}
		return value
	}
	return value
}

// objectsNear adds an unknown member, or one that is known elsewhere.
func objectsNear(value object) (objects []any) {
	var known object
	_ = json.Unmarshal([]byte(seedParts.Replace(`{"unknown":1,"lineage_id":$LINEAGE,"ctx_id":$ID,"audience":[$DID],
		"location":"s3://b/k","embedded":{"encoding":"json","content":null}}`)), &known)
	for _, name := range slices.Sorted(maps.Keys(known)) {
		objects = append(objects, withExtra(value, object{name: known[name]}))
	}
	return objects
}
