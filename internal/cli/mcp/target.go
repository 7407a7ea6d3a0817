package mcp

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/contracthash"
	"github.com/kedge-acdp/kedge/internal/cli/connection"
	"github.com/kedge-acdp/kedge/internal/cli/console"
	"github.com/kedge-acdp/kedge/internal/cli/exit"
	"github.com/kedge-acdp/kedge/internal/mcp"
	"github.com/kedge-acdp/kedge/internal/mcp/survey"
	"github.com/kedge-acdp/kedge/toollock"
)

// targetFlags say how to reach one server, beside the words after "--".
type targetFlags struct {
	url       string
	remote    remoteFlags
	timeout   time.Duration
	savedList string
}

func (f *targetFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.url, "url", "", "reach the server over HTTP at this `URL`")
	f.remote.register(flags)
	flags.DurationVar(&f.timeout, "timeout", time.Minute, "how long a server may take to list its tools")
}

func (f *targetFlags) registerSavedList(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.savedList, "tools", "", "read a saved tools/list from `FILE` instead of a server")
}

// splitAtDash separates a command's own arguments from the server's command line.
func splitAtDash(cmd *cobra.Command, args []string) (own, server []string) {
	if dash := cmd.ArgsLenAtDash(); dash >= 0 {
		return args[:dash], args[dash:]
	}
	return args, nil
}

// A toolSource is where tools are read from: a saved list, or else a server.
type toolSource struct {
	savedList string
	target    mcp.Target
	timeout   time.Duration
}

func (f *targetFlags) count(command []string) (sources int) {
	for _, given := range []bool{len(command) > 0, f.url != "", f.savedList != ""} {
		if given {
			sources++
		}
	}
	return sources
}

func (f *targetFlags) source(cmd *cobra.Command, command []string) (toolSource, error) {
	if f.count(command) != 1 {
		return toolSource{}, exit.WithFix(errors.New("name the server in exactly one way"),
			"put its command after --, or pass --url URL; see %s --help", cmd.CommandPath())
	}
	if f.timeout <= 0 {
		return toolSource{}, errors.New("--timeout must be more than zero")
	}
	if flag := f.remote.given(); flag != "" && f.url == "" {
		return toolSource{}, fmt.Errorf("%s needs --url", flag)
	}
	target, err := f.remote.target(f.url)
	target.Command = command
	return toolSource{f.savedList, target, f.timeout}, err
}

// readViews returns what a source declares. A saved list stands for both clients.
func readViews(ctx context.Context, stdio *console.Console, conn *connection.Options, source toolSource) (map[toollock.Client]toollock.View, error) {
	if source.savedList != "" {
		tools, err := readSavedTools(stdio, source.savedList)
		return map[toollock.Client]toollock.View{toollock.Minimal: {Tools: tools}, toollock.Full: {Tools: tools}}, err
	}
	target, err := onThisMachine(conn, source.target)
	if err != nil {
		return nil, err
	}
	views, err := survey.Run(ctx, target, source.timeout)
	if _, refused := errors.AsType[*survey.RefusedError](err); refused || err == nil {
		return views, err
	}
	if _, slow := errors.AsType[*survey.TimeoutError](err); slow {
		err = exit.WithFix(err, "if the server is only slow, raise --timeout")
	}
	return nil, exit.Undecided.Because(connection.WithFix(err))
}

func readSavedTools(stdio *console.Console, path string) ([]canon.Value, error) {
	document, err := stdio.ReadJSON(path)
	if err != nil {
		return nil, err
	}
	for _, page := range []canon.Value{document, document.Get("result")} {
		if page.Get("nextCursor").Kind() > canon.Null {
			return nil, exit.WithFix(fmt.Errorf("%s has a nextCursor, so it is only one page of the list", path),
				"save the tools of all pages as one array, or read the live server")
		}
	}
	tools, err := contracthash.Tools(document)
	return tools, exit.InFile(path, err)
}
