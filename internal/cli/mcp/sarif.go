package mcp

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/internal/cli/console"
	"github.com/kedge-acdp/kedge/internal/mcp/mcpconfig"
	"github.com/kedge-acdp/kedge/internal/mcp/review"
	"github.com/kedge-acdp/kedge/internal/terminal"
	"github.com/kedge-acdp/kedge/toollock"
)

type sarifObject = map[string]any

// A sarifRule is one kind of result.
type sarifRule struct {
	id, summary, help string
	severity          toollock.Severity
}

var (
	notPinnedRule  = sarifRule{"server-not-pinned", "a server that is not in the lock", "Review its tools, and approve them with kedge mcp pin.", toollock.High}
	notGuardedRule = sarifRule{"server-not-guarded", "a server without a guard", "Put the guard in with kedge mcp install.", toollock.High}
)

func changeRule(kind toollock.Kind) sarifRule {
	return sarifRule{string(kind), kind.Summary(), "Review the change with kedge mcp check, and accept it with kedge mcp pin.", kind.Severity()}
}

func findingRule(rule review.Rule) sarifRule {
	return sarifRule{string(rule), rule.Summary(), "Read the text with kedge mcp check. Then deny its tool, or accept it with kedge mcp pin --accept.", toollock.High}
}

// sarifScores are what code scanning shows as high, medium and low.
var sarifScores = map[toollock.Severity]string{toollock.High: "8.0", toollock.Medium: "5.0", toollock.Low: "2.0"}

// A sarifRun collects what one check found.
type sarifRun struct {
	rules    map[string]sarifRule
	results  []sarifObject
	failures []sarifObject
}

// A sarifPlace is a line of a file. The zero line is the first.
type sarifPlace struct {
	file string
	line int
}

// sarifLog returns a SARIF 2.1.0 log in which each change points at its pin.
func sarifLog(stdio *console.Console, servers []*surveyedServer, version string) sarifObject {
	run := sarifRun{rules: map[string]sarifRule{}, results: []sarifObject{}, failures: []sarifObject{}}
	for _, server := range servers {
		run.addServer(stdio, server)
	}
	descriptors := []sarifObject{}
	for _, id := range slices.Sorted(maps.Keys(run.rules)) {
		descriptors = append(descriptors, run.rules[id].descriptor())
	}
	return sarifObject{
		"$schema": "https://json.schemastore.org/sarif-2.1.0.json",
		"version": "2.1.0",
		"runs": []sarifObject{{
			"tool":        sarifObject{"driver": sarifObject{"name": "kedge", "version": version, "rules": descriptors}},
			"invocations": []sarifObject{{"executionSuccessful": len(run.failures) == 0, "toolExecutionNotifications": run.failures}},
			"results":     run.results,
		}},
	}
}

func (r *sarifRun) addServer(stdio *console.Console, server *surveyedServer) {
	name, entry := terminal.Safe(server.name), sarifPlace{file: cmp.Or(server.config, server.lock)}
	if server.lacksGuard {
		r.add(notGuardedRule, name+": not guarded", entry)
	}
	if server.err != nil {
		r.failures = append(r.failures, sarifObject{"level": "error", "message": sarifText(name + ": " + server.err.Error())})
		return
	}
	if server.pinned == nil {
		r.add(notPinnedRule, name+": not pinned", sarifPlace{file: server.lock})
	}
	lines := pinLines(stdio, server)
	placeOfTool := func(name string) sarifPlace {
		if server.attested {
			return entry
		}
		return sarifPlace{server.lock, max(lines[name], lines[""])}
	}
	// The other findings would be alerts that no pin can close.
	for _, finding := range server.findings {
		if finding.Level == review.Stop {
			r.add(findingRule(finding.Rule), name+": "+describeFinding(finding, finding.Name), placeOfTool(placeOf(finding.Subject, nil).Tool))
		}
	}
	for _, change := range server.changes {
		message := strings.Join(append([]string{name + ": " + describeChange(change)}, diffLines(change)...), "\n")
		r.add(changeRule(change.Kind), message, placeOfTool(change.Tool))
	}
}

func (r *sarifRun) add(rule sarifRule, message string, at sarifPlace) {
	r.rules[rule.id] = rule
	// Code scanning tells alerts apart by the first name alone. A hash of the line, which
	// it would take otherwise, is the same for all changes to one tool.
	digest, line := sha256.Sum256([]byte(message)), max(at.line, 1)
	r.results = append(r.results, sarifObject{
		"ruleId": rule.id, "level": severityStyles[rule.severity].sarifLevel, "message": sarifText(message),
		"partialFingerprints": sarifObject{"primaryLocationLineHash": fmt.Sprintf("%.16x:1", digest), "change/v1": fmt.Sprintf("%x", digest)},
		"locations": []sarifObject{{"physicalLocation": sarifObject{
			"artifactLocation": sarifObject{"uri": sarifURI(at.file)},
			"region":           sarifObject{"startLine": line, "startColumn": 1, "endLine": line, "endColumn": 2},
		}}},
	})
}

func (r sarifRule) descriptor() sarifObject {
	return sarifObject{
		"id": r.id, "name": r.id, "shortDescription": sarifText(r.summary), "help": sarifText(r.help),
		"fullDescription":      sarifText("An MCP server is not as it was approved: " + r.summary + "."),
		"defaultConfiguration": sarifObject{"level": severityStyles[r.severity].sarifLevel},
		"properties":           sarifObject{"tags": []string{"security"}, "precision": "very-high", "security-severity": sarifScores[r.severity]},
	}
}

// sarifEscapes keep a server's text from becoming a link or a placeholder in a viewer.
var sarifEscapes = strings.NewReplacer(`\`, `\\`, "[", `\[`, "]", `\]`, "{", "{{", "}", "}}")

func sarifText(text string) sarifObject { return sarifObject{"text": sarifEscapes.Replace(text)} }

// sarifURI starts at the root of the Git work tree, as code scanning needs it.
func sarifURI(path string) string {
	folder, _ := os.Getwd()
	if relative, err := filepath.Rel(cmp.Or(mcpconfig.WorkTreeOf(folder), folder), mcpconfig.Resolve(folder, path)); err == nil {
		path = relative
	}
	return (&url.URL{Path: filepath.ToSlash(path)}).String()
}

// pinLines returns the line of each of a server's tools in its lock, and under ""
// that of the server.
func pinLines(stdio *console.Console, server *surveyedServer) map[string]int {
	text, _ := stdio.ReadText(server.lock) // without it, every result points at line 1
	lock, _ := canon.Parse(text)
	line, counted := 1, 0
	lineOf := func(value canon.Value) int {
		start, _ := value.Span()
		line, counted = line+bytes.Count(text[counted:start], []byte("\n")), start
		return line
	}
	entry := lock.Get("servers").Get(server.name)
	lines := map[string]int{"": lineOf(entry)}
	for _, tool := range entry.Get("tools").Elements() {
		lines[tool.Get("name").Text()] = lineOf(tool)
	}
	return lines
}
