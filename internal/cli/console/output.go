package console

import (
	"encoding/json"
	"fmt"
	"io"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/anchor"
	"github.com/kedge-acdp/kedge/internal/cli/exit"
	"github.com/kedge-acdp/kedge/internal/terminal"
)

// PrintJSON prints a result on one line.
func (c *Console) PrintJSON(result any) error { return WriteJSON(c.Stdout, result) }

// WriteJSON writes a result to w as PrintJSON would.
func WriteJSON(w io.Writer, result any) error {
	encoder := json.NewEncoder(terminal.JSONWriter{To: w})
	encoder.SetEscapeHTML(false)
	return encoder.Encode(result)
}

// Conclude prints a command's last sentence in the colour of its exit code.
func (c *Console) Conclude(code exit.Code, sentence string) {
	style := map[exit.Code]terminal.Style{exit.Yes: terminal.Good, exit.No: terminal.Bad, exit.Usage: terminal.Bad, exit.Undecided: terminal.Unsure}
	c.Stdout.Line("%s", c.Stdout.Paint(style[code], terminal.Safe(sentence)))
}

// PaintVerdict colours the word that a check ended with.
func (c *Console) PaintVerdict(word string) string {
	style := terminal.Unsure
	switch word {
	case string(acdp.Passed), string(acdp.Active), string(anchor.Match):
		style = terminal.Good
	case string(acdp.Failed), string(anchor.Mismatch):
		style = terminal.Bad
	case string(acdp.Unchecked):
		style = terminal.Faint
	}
	return c.Stdout.Paint(style, word)
}

// Counted writes a number with its noun: "1 record", "2 records".
func Counted(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}
