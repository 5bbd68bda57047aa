package milli

import (
	"testing"
	"time"
)

func TestTheWallClockIsReadAgainWhenItsMillisecondIsOver(t *testing.T) {
	const µs = time.Microsecond
	wall := time.UnixMilli(5000).Add(700 * µs)
	c := Clock{Wall: func() time.Time { return wall }}
	for i, step := range []struct {
		mono, wallMoves time.Duration
		want            uint64
		turned          bool
	}{
		{0, 0, 5000, true},
		{299 * µs, 299 * µs, 5000, false},
		{300 * µs, 1 * µs, 5001, true},
		{290 * µs, 0, 5001, false},
		{1300 * µs, -time.Second, 4001, true},
		{-time.Hour, time.Second, 5001, true},
		{time.Hour, -time.Hour, 0, true},
	} {
		wall = wall.Add(step.wallMoves)
		if got, turned := c.Read(step.mono); got != step.want || turned != step.turned {
			t.Errorf("step %d: Read = %d, %v; want %d, %v", i, got, turned, step.want, step.turned)
		}
	}
}
