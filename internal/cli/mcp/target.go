package mcp

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/net/http/httpguts"

	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/contracthash"
	"github.com/kedge-acdp/kedge/internal/cli/console"
	"github.com/kedge-acdp/kedge/internal/cli/exit"
	"github.com/kedge-acdp/kedge/internal/mcp"
	"github.com/kedge-acdp/kedge/toollock"
)

// targetFlags say how to reach one server, beside the words after "--".
type targetFlags struct {
	url             string
	headers         []string
	headerVariables []string
	timeout         time.Duration
	savedList       string
}

func (f *targetFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.url, "url", "", "reach the server over streamable HTTP at this `URL`")
	flags.StringArrayVar(&f.headers, "header", nil, "send this HTTP header, as `'NAME: VALUE'` (repeatable)")
	flags.StringArrayVar(&f.headerVariables, "header-env", nil, "send an HTTP header from the environment, as `NAME=VARIABLE` (repeatable)")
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
	header, err := f.header()
	if len(header) > 0 && f.url == "" {
		err = errors.New("headers need --url")
	}
	return toolSource{f.savedList, mcp.Target{Command: command, URL: f.url, Header: header}, f.timeout}, err
}

// header never quotes a value in its errors.
func (f *targetFlags) header() (http.Header, error) {
	header := http.Header{}
	for _, line := range f.headers {
		name, value, ok := strings.Cut(line, ":")
		if !ok || !httpguts.ValidHeaderFieldName(name) {
			return nil, errors.New("--header needs 'NAME: VALUE'")
		}
		header.Add(name, strings.TrimSpace(value))
	}
	for _, binding := range f.headerVariables {
		name, variable, _ := strings.Cut(binding, "=")
		value, ok := os.LookupEnv(variable)
		if !ok || !httpguts.ValidHeaderFieldName(name) {
			return nil, errors.New("--header-env needs NAME=VARIABLE, with a variable that is set")
		}
		header.Add(name, value)
	}
	return header, nil
}

// readViews returns what a source declares. A saved list stands for both clients.
func readViews(ctx context.Context, stdio *console.Console, source toolSource) (map[toollock.Client]toollock.View, error) {
	if source.savedList != "" {
		tools, err := readSavedTools(stdio, source.savedList)
		return map[toollock.Client]toollock.View{toollock.Minimal: {Tools: tools}, toollock.Full: {Tools: tools}}, err
	}
	views, err := mcp.Survey(ctx, source.target, source.timeout)
	if _, refused := errors.AsType[*mcp.RefusedError](err); refused || err == nil {
		return views, err
	}
	if _, slow := errors.AsType[*mcp.TimeoutError](err); slow {
		err = exit.WithFix(err, "if the server is only slow, raise --timeout")
	}
	return nil, exit.Undecided.Because(err)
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
