package records

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/kedge-acdp/kedge/internal/cli/console"
	"github.com/kedge-acdp/kedge/internal/terminal"
	"github.com/kedge-acdp/kedge/trust"
)

// Past maxListed records, who shows so many groups, and so many records of each.
const maxListed, maxGroups, maxOfGroup = 50, 20, 3

func printLineages(stdio *console.Console, decision *trust.Decision) {
	for _, lineage := range decision.Lineages() {
		printResults(stdio, lineage)
		stdio.Stdout.Line("")
	}
}

// printResults prints some records of one signer.
func printResults(stdio *console.Console, results []trust.Result) {
	stdio.Stdout.Line("%s", stdio.Stdout.Paint(terminal.Strong, results[0].Authentic().Agent()))
	for _, result := range results {
		record := result.Authentic()
		stdio.Stdout.Line("  %s  v%d  %s  %s  %s", shortTime(record), record.Version(), record.ID(), record.Type(), terminal.Safe(record.Title()))
		if err := result.Err(); err != nil {
			stdio.Stdout.Line("    %s %s", stdio.Stdout.Paint(terminal.Unsure, "does not count:"), terminal.Safe(err.Error()))
		}
	}
}

// A resultGroup is one signer's records of one type, each list oldest first.
type resultGroup struct {
	signer, kind     string
	counting, others []trust.Result
}

// rank puts attestations first, since a busy tool's results would bury them.
func (g *resultGroup) rank() (rank int) {
	if len(g.counting) == 0 {
		rank += 2
	}
	if g.kind != trust.AttestationType {
		rank++
	}
	return rank
}

func groupResults(results []trust.Result) (groups []*resultGroup) {
	byName := map[[2]string]*resultGroup{}
	for _, result := range results {
		name := [2]string{result.Authentic().Agent(), result.Authentic().Type()}
		if byName[name] == nil {
			byName[name] = &resultGroup{signer: name[0], kind: name[1]}
			groups = append(groups, byName[name])
		}
		if group := byName[name]; result.Err() == nil {
			group.counting = append(group.counting, result)
		} else {
			group.others = append(group.others, result)
		}
	}
	slices.SortStableFunc(groups, func(a, b *resultGroup) int { return cmp.Compare(a.rank(), b.rank()) })
	return groups
}

// printSummary shows the newest records of each signer and type, and counts the rest.
func printSummary(stdio *console.Console, results []trust.Result) {
	groups, left := groupResults(results), len(results)
	for _, group := range groups[:min(len(groups), maxGroups)] {
		all := slices.Concat(group.others, group.counting)
		shown := all[max(len(all)-maxOfGroup, 0):]
		if printResults(stdio, shown); len(shown) < len(all) {
			stdio.Stdout.Line("  and %d more of this type; %d of the %d count", len(all)-len(shown), len(group.counting), len(all))
		}
		stdio.Stdout.Line("")
		left -= len(all)
	}
	if left > 0 {
		stdio.Stdout.Line("And %s of other signers or types.\n", console.Counted(left, "record"))
	}
	stdio.Note(fmt.Sprintf("this is a summary of %d records: narrow it with --type or --signer, or list them with --all", len(results)))
}
