package peers

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/bwmarrin/snowflake"

	"github.com/firnid/firn"
	"github.com/firnid/firn/internal/cli"
	"github.com/firnid/firn/internal/text/decode"
)

// run returns the output of a firn command that must succeed.
func run(t *testing.T, stdin, line string) string {
	t.Helper()
	var stdout strings.Builder
	if status := cli.Main(strings.Fields(line), cli.Options{Stdin: strings.NewReader(stdin), Stdout: &stdout, Stderr: t.Output()}); status != 0 {
		t.Fatalf("firn %s: status %d", line, status)
	}
	return stdout.String()
}

// TestBesideBwmarrin is a rollout: the old generator keeps the lower workers.
func TestBesideBwmarrin(t *testing.T) {
	where := " --store local:" + t.TempDir()
	old, err := snowflake.NewNode(511)
	if err != nil {
		t.Fatal(err)
	}
	done, made := make(chan struct{}), make(chan []snowflake.ID)
	go func() {
		for ids := []snowflake.ID{old.Generate()}; ; ids = append(ids, old.Generate()) {
			select {
			case <-done:
				made <- append(ids, old.Generate())
				return
			case <-time.After(100 * time.Microsecond):
			}
		}
	}()
	start := time.Now().Add(-time.Second)
	ours := run(t, "", "gen -n 20000 --layout twitter --worker-range 512-1023"+where)
	close(done)
	theirs := <-made

	twitter, _ := firn.ParseLayout("twitter")
	for _, text := range strings.Fields(ours) {
		id, err := snowflake.ParseString(text)
		fields, _ := twitter.Decode(firn.ID(id))
		if got := (firn.Fields{Time: time.UnixMilli(id.Time()).UTC(), Worker: int(id.Node()), Sequence: int(id.Step())}); err != nil || got != fields || got.Worker < 512 || got.Time.Before(start) {
			t.Fatalf("bwmarrin reads %s as %+v, %v; want %+v", text, got, err, fields)
		}
	}

	var list strings.Builder
	for _, id := range theirs {
		fmt.Fprintln(&list, id)
	}
	decoded := json.NewDecoder(strings.NewReader(run(t, list.String(), "decode --json"+where)))
	for _, id := range theirs {
		var got struct {
			Time             string
			Worker, Sequence int64
		}
		if err := decoded.Decode(&got); err != nil || got.Worker != 511 || got.Sequence != id.Step() || got.Time != time.UnixMilli(id.Time()).UTC().Format(decode.TimeFormat) {
			t.Fatalf("Firn reads %v as %+v, %v", id, got, err)
		}
	}
	report := run(t, list.String()+ours, "check --layout twitter")
	total := fmt.Sprint(20000+len(theirs), " IDs")
	if !strings.Contains(report, "duplicates  none") || !strings.Contains(strings.ReplaceAll(report, ",", ""), total) {
		t.Errorf("want %s and no duplicates; check says:\n%s", total, report)
	}
}
