package main

import (
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/firnid/firn/dev/bench/internal/page"
	"github.com/firnid/firn/internal/testkit/need"
)

// The figures of so short a run mean nothing; this shows that they reach the page.
func TestARunRewritesItsBlocks(t *testing.T) {
	need.Long(t)
	docs := t.TempDir()
	const blank = "<!-- bench:kinds --><!-- /bench:kinds -->\n<!-- bench:text --><!-- /bench:text -->\n"
	if err := os.WriteFile(filepath.Join(docs, "performance.md"), []byte(blank), 0o600); err != nil {
		t.Fatal(err)
	}
	b, err := parse([]string{"-only", "Kinds, text", "-rounds", "1", "-round", "1ms", "-write", docs}, io.Discard)
	if err != nil {
		t.Fatal(err)
	}
	var out strings.Builder
	if err := b.run(t.Context(), &out, io.Discard); err != nil {
		t.Fatal(err)
	}
	written, err := os.ReadFile(b.page())
	if err != nil {
		t.Fatal(err)
	}
	for _, text := range []string{out.String(), string(written)} {
		if !strings.Contains(text, "`uuid.NewV7`") || !strings.Contains(text, "ULID from text") {
			t.Errorf("got:\n%s", text)
		}
	}
	if strings.Contains(strings.ToLower(string(written)), "target") {
		t.Errorf("the page speaks of targets:\n%s", written)
	}
	if !strings.Contains(out.String(), " targets met.") || strings.Count(out.String(), "Missed:") != len(b.missed) {
		t.Errorf("with %d targets missed, got:\n%s", len(b.missed), &out)
	}
}

func TestThePageHasABlockForEverySection(t *testing.T) {
	for _, s := range sections {
		if err := page.Check("../../docs/performance.md", s.name); err != nil {
			t.Error(err)
		}
	}
}

func TestBadFlagsAreRefused(t *testing.T) {
	for _, args := range []string{"-only=knids", "-only=", "-rounds=0", "-round=1ns", "-check-ids=-1", "kinds"} {
		var said strings.Builder
		if _, err := parse([]string{args}, &said); err == nil || said.Len() == 0 {
			t.Errorf("%s gave %v and said %q", args, err, &said)
		}
	}
}

func TestTargetsAreJudgedTheRightWayRound(t *testing.T) {
	fast, slow := speed{name: "a|b", perSecond: 4.096e6}, speed{name: "slow", perSecond: 999_900}
	b := new(bench)
	got := b.judge([]target{
		faster("1", fast, slow, 4), faster("2", fast, slow, 5), within("3", slow, fast, 5), within("4", slow, fast, 4),
	})
	const want = `| Work | Firn | Beside | Measured |
| --- | --- | --- | --- |
| 1 | 4.10M/s, 244 ns | slow: 1.00M/s, 1.00 µs | 4.10× the rate |
| 2 | 4.10M/s, 244 ns | slow: 1.00M/s, 1.00 µs | 4.10× the rate |
| 3 | 1.00 µs | a\|b: 244 ns | 4.10× the time |
| 4 | 1.00 µs | a\|b: 244 ns | 4.10× the time |
`
	if got != want {
		t.Errorf("got\n%s", got)
	}
	wantMissed := []string{"2: 4.10× the rate, against ≥ 5×", "4: 4.10× the time, against ≤ 4×"}
	if b.targets != 4 || !slices.Equal(b.missed, wantMissed) {
		t.Errorf("of %d targets, missed %q", b.targets, b.missed)
	}
	if odd, even := median([]float64{9, 1, 2}), median([]float64{9, 1, 2, 4}); odd != 2 || even != 3 {
		t.Errorf("medians %v and %v", odd, even)
	}
}
