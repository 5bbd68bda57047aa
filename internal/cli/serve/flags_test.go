package serve

import (
	"strings"
	"testing"
	"time"
)

func TestJSONLogsWriteDurationsWithAUnit(t *testing.T) {
	var out strings.Builder
	(&settings{logJSON: true}).logger(&out).Info("claimed", "ttl", 30*time.Second)
	if !strings.Contains(out.String(), `"ttl":"30s"`) {
		t.Errorf("got %s", out.String())
	}
}
