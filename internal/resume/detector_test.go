package resume

import (
	"testing"
	"time"
)

func TestDetectorCountsOnlyLargeLeapsAheadAndNewGenerations(t *testing.T) {
	var d Detector
	now := Mark{Mono: time.Minute, Wall: 1000 * time.Hour, Generation: 5}
	for _, step := range []struct {
		what string
		by   Mark
		want uint64
	}{
		{"the first reading", Mark{}, 0},
		{"a freeze", Mark{Mono: time.Hour, Wall: time.Hour}, 0},
		{"ntpd's least step", Mark{Wall: 128 * time.Millisecond}, 0},
		{"a step at the limit", Mark{Wall: ForwardLeap}, 0},
		{"a step back", Mark{Wall: -time.Hour}, 0},
		{"a leap", Mark{Wall: ForwardLeap + 1}, 1},
		{"nothing more", Mark{}, 1},
		{"a new generation", Mark{Generation: 1}, 2},
	} {
		now = Mark{now.Mono + step.by.Mono, now.Wall + step.by.Wall, now.Generation + step.by.Generation}
		if _, got := d.Check(func() Mark { return now }); got != step.want {
			t.Errorf("after %s the count is %d", step.what, got)
		}
	}
}

func TestClockFollowsTheMonotonicClock(t *testing.T) {
	origin := time.Now()
	c := NewClock(origin)
	for range 100_000 {
		before := time.Since(origin)
		mono, resumes := c.Read()
		if after := time.Since(origin); mono < before-Leap || mono > after+checkLasts || resumes != 0 {
			t.Fatalf("between %v and %v it read %v, with %d resumes", before, after, mono, resumes)
		}
	}
}

// A test may not set the machine's clock, so this one moves what the Clock remembers the other way.
func TestClockSeesALeapAtTheVeryNextRead(t *testing.T) {
	c := NewClock(time.Now())
	for want := range uint64(100) {
		if _, got := c.Read(); got != want {
			t.Fatalf("counted %d leaps of %d", got, want)
		}
		c.wall.Add(-int64(2 * ForwardLeap))
		c.detector.last.Wall -= 2 * ForwardLeap
	}
}

func BenchmarkRead(b *testing.B) {
	origin := time.Now()
	c := NewClock(origin)
	b.Run("Clock", func(b *testing.B) {
		for b.Loop() {
			c.Read()
		}
	})
	b.Run("time.Since", func(b *testing.B) {
		for b.Loop() {
			_ = time.Since(origin)
		}
	})
}
