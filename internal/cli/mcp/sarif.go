package mcp

import (
	"bytes"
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
	"github.com/kedge-acdp/kedge/internal/terminal"
)

type sarifObject = map[string]any

// sarifLog returns a SARIF 2.1.0 log in which each change points at its pin.
func sarifLog(stdio *console.Console, servers []*surveyedServer, version string) sarifObject {
	rules, results, failures := map[string]string{}, []sarifObject{}, []sarifObject{}
	for _, server := range servers {
		name := terminal.Safe(server.name)
		if server.err != nil {
			failures = append(failures, sarifObject{"level": "error", "message": sarifText(name + ": " + server.err.Error())})
			continue
		}
		lines := pinLines(stdio, server)
		if server.pinned == nil {
			rules["server-not-pinned"] = "a server that is not in the lock"
			results = append(results, sarifResult(server, "server-not-pinned", "error", name+": not pinned", 1))
		}
		for _, change := range server.changes {
			rules[string(change.Kind)] = change.Kind.Summary()
			message := strings.Join(append([]string{name + ": " + describeChange(change)}, diffLines(change)...), "\n")
			level := severityStyles[change.Kind.Severity()].sarifLevel
			results = append(results, sarifResult(server, string(change.Kind), level, message, max(lines[change.Tool], lines[""], 1)))
		}
	}
	descriptors := []sarifObject{}
	for _, id := range slices.Sorted(maps.Keys(rules)) {
		descriptors = append(descriptors, sarifObject{"id": id, "shortDescription": sarifText(rules[id])})
	}
	return sarifObject{
		"$schema": "https://json.schemastore.org/sarif-2.1.0.json",
		"version": "2.1.0",
		"runs": []sarifObject{{
			"tool":        sarifObject{"driver": sarifObject{"name": "kedge", "version": version, "rules": descriptors}},
			"invocations": []sarifObject{{"executionSuccessful": len(failures) == 0, "toolExecutionNotifications": failures}},
			"results":     results,
		}},
	}
}

func sarifResult(server *surveyedServer, rule, level, message string, line int) sarifObject {
	return sarifObject{
		"ruleId": rule, "level": level, "message": sarifText(message),
		"partialFingerprints": sarifObject{"change/v1": fmt.Sprintf("%x", sha256.Sum256([]byte(message)))},
		"locations": []sarifObject{{"physicalLocation": sarifObject{
			"artifactLocation": sarifObject{"uri": sarifURI(server.lock)},
			"region":           sarifObject{"startLine": line},
		}}},
	}
}

// sarifBrackets keeps a server's text from becoming a link in a viewer.
var sarifBrackets = strings.NewReplacer(`\`, `\\`, "[", `\[`, "]", `\]`)

func sarifText(text string) sarifObject { return sarifObject{"text": sarifBrackets.Replace(text)} }

// sarifURI is relative where it can be, as code scanning needs it.
func sarifURI(path string) string {
	folder, _ := os.Getwd()
	if relative, err := filepath.Rel(folder, path); err == nil {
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
