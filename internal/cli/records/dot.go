package records

import (
	"errors"
	"fmt"
	"strings"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/internal/terminal"
)

var errTwoOutputs = errors.New("--dot and --json are two forms of output: give one")

var (
	dotEscaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "&", "&amp;")
	dotColours = map[terminal.Style]string{terminal.Good: "darkgreen", terminal.Unsure: "darkorange", terminal.Bad: "red"}
)

func dotNode(id acdp.ID, word string, style terminal.Style, lines []string) string {
	var label strings.Builder
	for _, line := range append([]string{word + "  " + string(id)}, lines...) {
		label.WriteString(dotEscaper.Replace(line) + `\l`)
	}
	return fmt.Sprintf("  \"%s\" [color=%s, label=\"%s\"];\n", id, dotColours[style], &label)
}

func dotEdge(record, source acdp.ID) string {
	return fmt.Sprintf("  \"%s\" -> \"%s\";\n", record, source)
}
