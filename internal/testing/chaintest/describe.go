package chaintest

import (
	"strconv"
	"strings"
	"time"

	"github.com/kedge-acdp/kedge/canon"
)

// Describe puts a verdict in the short words of Case.Want. Records are letters and
// times are days, so that "B.latest.key" may be "current observed 10".
func Describe(verdict canon.Value) map[string]string {
	words := map[string]string{"control": verdict.Get("control").Text(), "horizon": dayOf(verdict.Get("horizon"))}
	add := func(name string, parts ...string) {
		words[name] = strings.Join(strings.Fields(words[name]+" "+strings.Join(parts, " ")), " ")
	}
	add("frontier", namesOf(verdict.Get("frontier")))
	for _, drift := range verdict.Get("drift").Elements() {
		add("drift", nameOf(drift.Get("ctx_id"))+":"+drift.Get("kind").Text())
	}
	for _, node := range verdict.Get("nodes").Elements() {
		add("depths", nameOf(node.Get("ctx_id"))+string(node.Get("depth").Raw()))
	}
	for _, pass := range []string{"as_of", "latest"} {
		add(pass, verdict.Get("chain").Get(pass).Text())
		for _, path := range verdict.Get("tainted_paths").Get(pass).Elements() {
			add("tainted."+pass, namesOf(path))
		}
		for _, node := range verdict.Get("nodes").Elements() {
			prefix, result := nameOf(node.Get("ctx_id"))+"."+pass, node.Get(pass)
			add(prefix, result.Get("verdict").Text())
			add(prefix+".witnesses", string(result.Get("stages").Get("log").Get("witnesses").Raw()))
			for _, caveat := range result.Get("caveats").Elements() {
				add(prefix+".caveats", caveat.Text())
			}
			for name, stage := range result.Get("stages").Members() {
				add(prefix+"."+name, stage.Get("value").Text(), stage.Get("basis").Text(), dayOf(stage.Get("evidence_time")), stage.Get("reason").Text())
			}
		}
	}
	return words
}

func nameOf(id canon.Value) string {
	name, _ := strconv.ParseInt(id.Text()[strings.LastIndex(id.Text(), "-")+1:], 16, 32)
	return string(rune(name))
}

func namesOf(ids canon.Value) (names string) {
	for _, id := range ids.Elements() {
		names += nameOf(id)
	}
	return names
}

func dayOf(stamp canon.Value) string {
	if at, err := time.Parse(time.RFC3339, stamp.Text()); err == nil {
		return strconv.Itoa(at.Day())
	}
	return ""
}
