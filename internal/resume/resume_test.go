package resume

import (
	"testing"
	"time"
)

func TestResumedSince(t *testing.T) {
	for later, want := range map[Mark]bool{
		{}:                                 false,
		{Mono: time.Hour, Wall: time.Hour}: false,
		{Wall: Leap}:                       false,
		{Wall: Leap + 1}:                   true,
		{Wall: -time.Second}:               true,
		{Generation: 1}:                    true,
	} {
		if got := later.ResumedSince(Mark{}); got != want {
			t.Errorf("%+v: got %v", later, got)
		}
	}
}
