package cli

import (
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/kedge-acdp/kedge/internal/cli/cmdline"
	"github.com/kedge-acdp/kedge/internal/cli/exit"
)

// A misplacement is a global flag that some commands do not use, although whoever types
// it there expects it to choose a registry or a key.
type misplacement struct {
	flag     string
	commands []string
	// If one of these is set, the flag is unused only beside that flag, or only without it.
	beside, without string
	fix             string
}

var misplacements = []misplacement{
	{flag: "registry", commands: []string{"backup", "restore", "fsck", "reset-log", "drop-key"}, fix: "this works on a store: name it with --data DIR or --db URL"},
	{flag: "registry", commands: []string{"serve"}, fix: "a registry's name is --authority, and its address --listen"},
	{flag: "registry", commands: []string{"witness"}, fix: "give each registry's URL as an argument"},
	{flag: "registry", commands: []string{"who"}, beside: "from", fix: "an export stands in for its registry"},
	{flag: "did", commands: []string{"serve", "withhold", "drop-key"}, fix: "a registry signs as the did:web of its authority"},
	{flag: "did", commands: []string{"retract", "republish", "revoke"}, beside: "as-registry", fix: "a registry signs as the did:web of its authority"},
	{flag: "key", commands: []string{"keygen"}, beside: "output", fix: "name the new file once"},
	{flag: "key-id", commands: []string{"witness"}, without: "did", fix: "only a did:web's keys have names"},
}

// refuseMisplacedFlags keeps kedge backup --registry URL from copying another store than that one.
func refuseMisplacedFlags(cmd *cobra.Command) error {
	flags := cmd.Flags()
	for _, m := range misplacements {
		switch {
		case cmd.Parent() != cmd.Root() || !slices.Contains(m.commands, cmd.Name()) || !cmdline.IsTyped(flags, m.flag):
		case slices.Contains(flags.Args(), flags.Lookup(m.flag).Value.String()): // it only repeats an argument
		case m.beside != "" && flags.Changed(m.beside):
			return exit.WithFix(fmt.Errorf("--%s has no effect beside --%s", m.flag, m.beside), "%s", m.fix)
		case m.without != "" && !flags.Changed(m.without):
			return exit.WithFix(fmt.Errorf("--%s has no effect without --%s", m.flag, m.without), "%s", m.fix)
		case m.beside == "" && m.without == "":
			return exit.WithFix(fmt.Errorf("--%s has no effect on %s", m.flag, cmd.CommandPath()), "%s", m.fix)
		}
	}
	return nil
}
