package cli

import "github.com/spf13/cobra"

func (a *app) hashCommands() []*cobra.Command {
	return nil
}
