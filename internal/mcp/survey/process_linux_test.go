package survey_test

import (
	"errors"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/kedge-acdp/kedge/internal/mcp"
	"github.com/kedge-acdp/kedge/internal/mcp/survey"
	"github.com/kedge-acdp/kedge/internal/testing/mcptest"
)

func TestAHungServerLeavesNoProcess(t *testing.T) {
	t.Parallel()
	target := mcp.Target{Command: mcptest.Command(t, mcptest.Spec{Raw: true, Fault: "hang"})}
	_, err := survey.Run(t.Context(), target, 3*time.Second)
	if _, ok := errors.AsType[*survey.TimeoutError](err); !ok {
		t.Fatalf("got %v, want a timeout", err)
	}
	ids := regexp.MustCompile(`\| processes (\d+) (\d+)`).FindStringSubmatch(err.Error())
	if ids == nil {
		t.Fatalf("the server's last line is not in: %v", err)
	}
	for _, id := range ids[1:] {
		for tries := 0; isRunning(id); tries++ {
			if tries == 500 {
				t.Fatalf("process %s is still running", id)
			}
			time.Sleep(10 * time.Millisecond)
		}
	}
}

// isRunning is false for a zombie, which only waits for init to collect it.
func isRunning(id string) bool {
	status, err := os.ReadFile("/proc/" + id + "/status")
	return err == nil && !strings.Contains(string(status), "State:\tZ")
}
