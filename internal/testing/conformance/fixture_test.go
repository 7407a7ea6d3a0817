package conformance

import (
	"cmp"
	"os"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/internal/testing/testregistry"
)

// A fixture is a running test together with its data: a whole file, or one case in
// it. Paths into the data are names and indexes between dots.
type fixture struct {
	*testing.T
	json, file canon.Value
	visited    map[int]bool // the lists of cases that were run, by offset in the file
}

func loadFixture(t *testing.T, id string) fixture {
	file := parse(must(os.ReadFile(fixtureFiles(t)[id])))
	return fixture{t, file, file, map[int]bool{}}
}

// root goes from a case back to its file.
func (f fixture) root() fixture {
	f.json = f.file
	return f
}

func (f fixture) in(path string) fixture {
	f.Helper()
	f.json = f.at(path)
	return f
}

// find returns the value at the first of the paths that has one, if any does.
func (f fixture) find(paths ...string) (value canon.Value) {
	for _, path := range paths {
		if value = descend(f.json, path); value.Exists() {
			break
		}
	}
	return value
}

// at is find for a value that must be there, so that no check compares nothing.
func (f fixture) at(paths ...string) canon.Value {
	f.Helper()
	value := f.find(paths...)
	if !value.Exists() {
		f.Fatalf("the fixture has no %s", strings.Join(paths, " or "))
	}
	return value
}

func (f fixture) text(paths ...string) string   { f.Helper(); return f.at(paths...).Text() }
func (f fixture) number(paths ...string) int    { f.Helper(); return intOf(f.at(paths...)) }
func (f fixture) object(paths ...string) object { f.Helper(); return decode(f.at(paths...)) }

func (f fixture) name() string {
	return cmp.Or(f.find("name", "case", "host", "location_host", "redirect_to").Text(), f.json.Text())
}

// each runs a subtest for every case of a list.
func (f fixture) each(path string, run func(fixture)) {
	f.Helper()
	list := f.at(path)
	offset, _ := list.Span()
	f.visited[offset] = true
	for i, value := range list.Elements() {
		one := fixture{nil, value, f.file, f.visited}
		f.Run(cmp.Or(one.name(), strconv.Itoa(i)), func(t *testing.T) {
			one.T = t
			run(one)
		})
	}
}

// cases holds the tests of cases in prose, by how the name of each begins.
type cases map[string]func(fixture)

// byName is each for cases that need a test of their own. It fails for a case
// without a test, and for a test without a case.
func (f fixture) byName(path string, tests cases) {
	f.Helper()
	if listed := f.at(path).Len(); listed != len(tests) {
		f.Errorf("%s has %d cases, and the test knows %d", path, listed, len(tests))
	}
	f.each(path, func(f fixture) {
		for prefix, run := range tests {
			if strings.HasPrefix(f.name(), prefix) {
				run(f)
				return
			}
		}
		f.Error("the test does not know this case")
	})
}

// caseLists finds the lists of cases in a fixture.
func caseLists(value canon.Value) (lists []canon.Value) {
	for name, member := range value.Members() {
		isList := slices.Contains([]string{"scenarios", "vectors", "input"}, name) ||
			strings.HasSuffix(name, "cases") && name != "alternative_applies_to_cases" || strings.HasSuffix(name, "_variants")
		if isList && member.Kind() == canon.Array {
			lists = append(lists, member)
		}
		lists = append(lists, caseLists(member)...)
	}
	for _, element := range value.Elements() {
		lists = append(lists, caseLists(element)...)
	}
	return lists
}

func (f fixture) wantEveryCaseRun() {
	for _, list := range caseLists(f.file) {
		if offset, _ := list.Span(); !f.visited[offset] {
			f.Errorf("these cases were not run: %.200s", list.Raw())
		}
	}
}

func (f fixture) equal(what string, got, want any) {
	f.Helper()
	if !reflect.DeepEqual(got, want) {
		f.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func (f fixture) sameJSON(what string, got, want any) {
	f.Helper()
	f.equal(what, string(encode(got)), string(encode(want)))
}

func (f fixture) contains(what, text, part string) {
	f.Helper()
	if !strings.Contains(text, part) {
		f.Errorf("%s: %q lacks %q", what, text, part)
	}
}

func (f fixture) check(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

// expectsSuccess reads the many spellings of yes and no.
func (f fixture) expectsSuccess() bool {
	f.Helper()
	outcome := f.text("expected.outcome", "expected.consumer_outcome", "expected.registry_outcome", "expected_outcome")
	return outcome == "accept" || strings.HasPrefix(outcome, "success")
}

func (f fixture) expectedCode() acdp.Code {
	f.Helper()
	return acdp.Code(f.text("expected.error_code", "expected.consumer_error", "expected.failure_category", "expected.error"))
}

// wantVerdict holds a consumer's result to what the fixture expects.
func (f fixture) wantVerdict(err error) {
	f.Helper()
	if f.expectsSuccess() {
		f.check(err)
	} else {
		f.wantCode(err, f.expectedCode())
	}
}

func (f fixture) wantCode(err error, code acdp.Code) {
	f.Helper()
	if acdp.CodeOf(err) != code {
		f.Errorf("got %v, want %s", err, code)
	}
}

// wantAnswer holds a registry's answer to what the fixture expects.
func (f fixture) wantAnswer(answer testregistry.Response) {
	f.Helper()
	if status := f.find("expected.http_status", "expected.status"); status.Exists() {
		f.wantStatus(answer, intOf(status))
	} else {
		f.equal("success", answer.Status/100 == 2, f.expectsSuccess())
	}
	f.equal("code", string(answer.Code()), f.find("expected.error_code", "expected.response_body.error.code").Text())
	f.equal("reason", descend(answer.JSON, "error.details.reason").Text(), f.find("expected.details.reason").Text())
}

func (f fixture) wantStatus(answer testregistry.Response, status int) {
	f.Helper()
	if answer.Status != status {
		f.Fatalf("got %d %.300s, want %d", answer.Status, answer.Body, status)
	}
}

func (f fixture) wantOutcome(report *acdp.Report, stage acdp.Stage, outcome acdp.Outcome) {
	f.Helper()
	if report.Check(stage).Outcome != outcome {
		f.Errorf("%s is not %s in %v", stage, outcome, report.Checks())
	}
}

// wantOnlyFailure demands that one stage fails with the fixture's code, and that
// the body's own verdict is not touched by it.
func (f fixture) wantOnlyFailure(report *acdp.Report, stage acdp.Stage) {
	f.Helper()
	f.wantCode(report.Check(stage).Err, f.expectedCode())
	for _, check := range report.Checks() {
		if check.Stage != stage && check.Err != nil {
			f.Errorf("%s fails too: %v", check.Stage, check.Err)
		}
	}
	f.wantOutcome(report, acdp.StageSignature, acdp.Passed)
}
