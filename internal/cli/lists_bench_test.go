package cli

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"testing"
	"time"
)

// BenchmarkLists gives each command a million IDs or times. The aim is that "decode --scan" on a log takes at most
// four times as long as "check" on a bare list of the same IDs.
func BenchmarkLists(b *testing.B) {
	b.Setenv("XDG_STATE_HOME", b.TempDir())
	var list, log, table bytes.Buffer
	table.WriteString("name,id,made\n")
	random := rand.New(rand.NewPCG(1, 2))
	for range 1_000_000 {
		id := 129791953081090705 + random.Int64N(1e16)
		fmt.Fprintln(&list, id)
		fmt.Fprintf(&log, "time=2026-12-25T11:00:00.000Z level=INFO msg=\"order paid\" id=%d amount=12.50 took=3ms\n", id)
		fmt.Fprintf(&table, "\"Li, Bo\",%d,%s\n", id, time.Unix(1.6e9+id%1e8, 0).UTC().Format(time.DateTime))
	}
	for _, c := range []struct {
		name, line string
		input      *bytes.Buffer
	}{
		{"check", "check", &list},
		{"check-table", "check --column id", &table},
		{"decode-scan", "decode --scan --layout default", &log},
		{"decode-scan-guessing", "decode --scan", &log},
		{"backfill", "backfill --kind ulid --zone UTC --column made", &table},
	} {
		b.Run(c.name, func(b *testing.B) {
			for b.Loop() {
				opts := Options{Stdin: bytes.NewReader(c.input.Bytes()), Stdout: io.Discard}
				if status := Main(strings.Fields(c.line), opts); status != 0 {
					b.Fatalf("status %d", status)
				}
			}
		})
	}
}
