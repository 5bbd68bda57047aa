package cli

import (
	"regexp"
	"slices"
	"strings"
	"testing"
)

func TestHelpListsEachCommandUnderATask(t *testing.T) {
	sandbox(t)
	help := run(t, "", "--help").ok()
	if !regexp.MustCompile(`Find and mend trouble:\n  doctor .*\n  recover `).MatchString(help) {
		t.Errorf("doctor and recover are not under their task:\n%s", help)
	}
	_, rest, _ := strings.Cut(help, "Additional Commands:\n")
	rest, _, _ = strings.Cut(rest, "\n\n")
	var withoutTask []string
	for line := range strings.Lines(rest) {
		withoutTask = append(withoutTask, strings.Fields(line)[0])
	}
	if !slices.Equal(withoutTask, []string{"completion", "help", "version"}) {
		t.Errorf("these have no task: %v", withoutTask)
	}
}
