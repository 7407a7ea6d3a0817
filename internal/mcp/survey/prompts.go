package survey

import (
	"context"
	"errors"
	"fmt"

	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/internal/mcp"
	"github.com/kedge-acdp/kedge/toollock"
)

// addPrompts completes a view with the server's prompts and resource templates.
func addPrompts(ctx context.Context, session *session, greeting canon.Value, view *toollock.View) (err error) {
	declared := greeting.Get("capabilities")
	if declared.Get("prompts").Exists() {
		view.Prompts, err = listIfOffered(ctx, session, mcp.MethodListPrompts, toollock.Prompts)
	}
	if err == nil && declared.Get("resources").Exists() {
		view.Templates, err = listIfOffered(ctx, session, mcp.MethodListTemplates, toollock.Templates)
	}
	view.Complete = true
	return err
}

// listIfOffered takes an error in answer for an empty list, as a client does. Many
// servers that have resources know no templates, and say so in many ways.
func listIfOffered(ctx context.Context, session *session, method string, category toollock.Category) ([]canon.Value, error) {
	list, err := mcp.List(category, func(params map[string]any) (canon.Value, error) { return session.ask(ctx, method, params) })
	if _, declined := errors.AsType[*mcp.Error](err); declined {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("%s: %w", method, err)
	}
	return list, nil
}
