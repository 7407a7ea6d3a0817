package explorer

import (
	"strings"
	"time"

	"github.com/kedge-acdp/kedge/internal/format/toolresult"
)

// A call is what a proxy's record says of one tool call.
type call struct {
	Server, Tool string
	IsError      bool
	Started      time.Time
	Took         time.Duration
}

// callOf returns nil unless the record is a well-formed one of a tool call.
func callOf(record summarized) *call {
	metadata := record.Metadata()
	if record.Type() != toolresult.Type || toolresult.CheckMetadata(metadata) != nil {
		return nil
	}
	started, completed := timeIn(metadata, "started_at"), timeIn(metadata, "completed_at")
	return &call{
		Server: strings.Clone(metadata.Get("server").Get("name").Text()), Tool: strings.Clone(metadata.Get("tool").Text()),
		IsError: metadata.Get("is_error").Bool(), Started: started, Took: completed.Sub(started),
	}
}

func (v *visit) calls() (page, error) {
	form := v.request.URL.Query()
	form.Del("type")
	form.Del("status")
	calls := newSearch(callsPath, form)
	calls.fixed.Type, calls.fixed.Status = toolresult.Type, anyStatus
	return page{template: "calls", Title: "Tool calls", Content: calls, status: v.list(calls)}, nil
}
