package main

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"
)

// The two sizes at which every command is run. Lineages, chains and lists of tools or
// registries get a tenth as many members.
const smallTour, largeTour = 20, 4000

// A tour runs each command once, on a registry of its own.
type tour struct {
	*shell
	size   int
	me     string
	labels []string
	costs  []cost
}

func (b *bench) tourSection() {
	small, large := b.takeTour(smallTour), b.takeTour(largeTour)
	printHeader("Every command", "Command", fmt.Sprint("n = ", smallTour), "n = "+thousands(largeTour), "Peak memory")
	for i, label := range large.labels {
		memory := ""
		if peak := large.costs[i].peakBytes; peak > 0 {
			memory = size(peak)
		}
		printRow(label, duration(small.costs[i].elapsed), duration(large.costs[i].elapsed), memory)
	}
}

func (b *bench) takeTour(n int) (t *tour) {
	b.withShell(func(s *shell) {
		t = &tour{shell: s, size: n, me: s.output("did")}
		t.offline()
		t.serving([]string{"--token-holder", t.me}, func() {
			t.records()
			t.tools()
			t.calls()
			t.artifacts()
			t.withdrawals()
		})
		t.store()
	})
	return t
}

func (t *tour) serving(flags []string, work func()) {
	server := must(t.kedge.Start(append([]string{"serve"}, flags...)...))
	defer func() { check(server.Stop()) }()
	t.registry = server.Announced
	work()
}

// time runs a command, and returns what it printed. Its row has its first words and the input.
func (t *tour) time(input, arguments string) string {
	var output bytes.Buffer
	cmd := t.command(strings.Fields(arguments)...)
	cmd.Stdout = &output
	t.note(input, arguments, measure(cmd))
	return strings.TrimSpace(output.String())
}

var commandName = regexp.MustCompile(`^((mcp|a2a|token|manifest) )*\S+`)

func (t *tour) note(input, arguments string, used cost) {
	label := strings.TrimSuffix("`"+commandName.FindString(arguments)+"`, "+input, ", ")
	t.labels, t.costs = append(t.labels, label), append(t.costs, used)
}

func (t *tour) save(name, text string) { t.write(name, []byte(text)) }

// list returns count texts of one form, which has a place for their number.
func list(count int, form, separator string) string {
	texts := make([]string, count)
	for i := range texts {
		texts[i] = fmt.Sprintf(form, i)
	}
	return strings.Join(texts, separator)
}

func (t *tour) offline() {
	t.time("", "version")
	t.time("", "keygen --no-passphrase -o other.key")
	t.time("", "did --document --did did:web:example.com")
	check(os.Mkdir(filepath.Join(t.kedge.Home, "release"), 0o700))
	for i := range t.size {
		t.write(fmt.Sprint("release/", i), t.Draft(usualRows))
	}
	t.time("a folder of n files", "digest release")
	t.save("draft.json", `{"title":"Readings","metadata":{`+list(min(t.size, 90), `"gauge%d":"`+strings.Repeat("x", t.size/8)+`"`, ",")+`}}`)
	t.time("12n bytes of metadata", "sign draft.json")
	t.time("the same", "canon draft.json")
	t.save("registries.json", `{"list_id":"main","entries":[`+list(t.size/10, `{"origin":"r%d.example"}`, ",")+`]}`)
	t.time("n/10 registries", "trust-list registries.json")
}

func (t *tour) records() {
	source := t.time("one record", "publish draft.json --visibility public")
	t.time("", "get "+source)
	t.save("approved", "an artifact")
	t.save("drafts.jsonl", list(t.size, `{"title":"Weekly report %d"}`, "\n"))
	ids := t.time("n drafts", "publish drafts.jsonl --visibility public --type acme:approval --anchor approved --derived-from "+source)
	t.time("n records", "verify "+ids)
	t.time("n records", "search weekly report")
	t.save("policy.json", fmt.Sprintf(`{"require":[{"type":"acme:approval","signers":[%q]}],"veto":[{"type":"acme:stop","signers":[%[1]q]}],"strict":true}`, t.me))
	t.time("n records under a policy", "who approved --policy policy.json")
	t.time("n records", "impact "+source)
	t.save("export.jsonl", t.time("n records", "export"))
	t.time("their export", "verify --offline export.jsonl")
	t.time("their export", "who approved --from export.jsonl")

	version, step := t.output("publish", "--title", "Plan"), source
	for i := range t.size / 10 {
		version = t.output("publish", "--supersedes", version, "--title", fmt.Sprint("Plan ", i))
	}
	t.time("n/10 versions", "lineage "+version)
	for sources := range slices.Chunk(strings.Fields(ids)[:t.size/10], 50) {
		step = t.output("publish", "--title", "Step", "--visibility", "public", "--derived-from", step+","+strings.Join(sources, ","))
	}
	t.time("n/10 sources", "trace --bundle bundle.json "+step)
	t.time("their bundle", "verify --offline bundle.json")
	t.time("", "token issue ci")
	t.time("", "token list")
	t.time("", "token revoke ci")
}

func (t *tour) withdrawals() {
	one := t.output("publish", "--title", "Mistaken")
	t.time("one record", "retract "+one)
	t.time("", "republish "+one)
	t.time("", "withhold --reason Leaked "+one)
	t.time("n records", "retract --artifact approved")
	t.time("n changes", "watch --once")
	t.time("a key of n records", "impact --key-fingerprint "+t.output("did", "--fingerprint"))
	t.time("the same", "revoke --as-registry --since 2026-01-01 "+t.me)
}

func (t *tour) store() {
	const whole = "a store of 2n records"
	t.time(whole, "fsck")
	t.time("the same", "backup whole.backup")
	t.time("the same", "restore whole.backup --data restored")
	t.time("the same", "reset-log --data restored --yes")
	stolen := t.output("did", "--key", ".local/share/kedge/registry.key")
	t.serving([]string{"--key", "other.key", "--rotate-key"}, func() {})
	t.time("the same", "drop-key --key other.key --since "+time.Now().UTC().Format(time.RFC3339Nano)+" "+stolen)
}
