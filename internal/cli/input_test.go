package cli

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
)

func TestCheckReportsWhatItCannotCompare(t *testing.T) {
	sandbox(t)
	run(t, "ref\n11\nNULL\n22\n", "check").mentions("2 IDs", "NULL or empty  1 row")
	run(t, "ref\nNULL\n", "check").fails(1, "holds no IDs")
	run(t, "11\nNULL\n", "decode").fails(1, "line 2: the ID is NULL")
	run(t, "129906854666048000\n129906854666049000\n", "check").fails(1, "may have rounded")
	run(t, "0ujtsYcgvSTl8PAuAdqWYSMnLOv\n", "check").fails(1, "only firn decode")
	if r := run(t, strings.Repeat("1x\n", 5000), "check").fails(1, "5,000 bad lines in all"); strings.Count(r.stderr, "\n") > maxComplaints+2 {
		t.Errorf("%d lines of errors", strings.Count(r.stderr, "\n"))
	}
}

func TestScan(t *testing.T) {
	sandbox(t)
	log := strings.Repeat("level=INFO id="+tweet+"\n", 2)
	run(t, log, "check").fails(1, "--scan")
	if r := run(t, log, "check --scan"); r.status != 1 || !strings.Contains(r.stdout, "stands 2 times: stdin:1 stdin:2") {
		t.Errorf("status %d: %s", r.status, r.stdout)
	}
	t.Setenv("FIRN_PUBLIC_KEYS", run(t, "", "public keygen").ok())
	public := strings.TrimSpace(run(t, "", "public encode --prefix ord", tweet).ok())
	run(t, "", "decode --json --scan", "https://shop.example/"+public+"?u="+uuidV7).mentions(`"id":"`+tweet, `"public_id":"`+public, uuidV7)
	run(t, "", "decode --scan nothing here").fails(1, "found no ID")
}

func TestPartitions(t *testing.T) {
	sandbox(t)
	t.Setenv("FIRN_LAYOUT", "default")
	run(t, "", "bounds --from 2026-01-15 --to 2026-03 --every month").prints(`FROM                      TO                        SQL
2026-01-01T00:00:00.000Z  2026-02-01T00:00:00.000Z  FOR VALUES FROM (0) TO (11234023833600000)
2026-02-01T00:00:00.000Z  2026-03-01T00:00:00.000Z  FOR VALUES FROM (11234023833600000) TO (21380884070400000)
`)
	run(t, "", "bounds --from 2026-03-01 --to 2026-03-02 --every week --json").mentions(`"from":"2026-02-23T00:00:00.000Z","to":"2026-03-02T`)
	run(t, "", "bounds --from 2026-06-01T00:00+02:00 --to 2026-06-02 --every quarter").mentions("2026-03-31T22:00:00.000Z  2026-06-30T22:00:00.000Z")
	if hours := run(t, "", "bounds --json --every hour --to 2026-03-29T22:00Z --from", "2026-03-29 00:10 Europe/Berlin").ok(); strings.Count(hours, "\n") != 23 {
		t.Errorf("the day on which summer time starts has the hours\n%s", hours)
	}
	run(t, "", "bounds --from 2095 --to 2096 --every year").mentions("TO (MAXVALUE)")
	run(t, "", "bounds --kind uuid7 --from 2022-02-22T19:22:22Z --to 2023").mentions("BETWEEN '017f22e2-79b0-7000-8000-000000000000' AND")
	run(t, "", "bounds --kind ulid --from 1970 --to 1971 --every year").mentions("FROM ('00000000000000000000000000')")
}

func TestServerVariable(t *testing.T) {
	sandbox(t)
	web := httptest.NewServer(http.NotFoundHandler())
	defer web.Close()
	t.Setenv("FIRN_SERVER", web.Listener.Addr().String())
	run(t, "", "gen").fails(1, "answers in HTTP, not gRPC")
	run(t, "", "gen --lanes 2").fails(2, "while FIRN_SERVER is set")
	run(t, "", "gen --store local:x").ok()
	t.Setenv("FIRN_STORE", "local:x")
	run(t, "", "gen").fails(2, "unset one")
}

func TestWarningsAboutTheEnvironment(t *testing.T) {
	sandbox(t)
	t.Setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
	t.Setenv("FIRN_SERVER_PORT", "set by Kubernetes")
	run(t, "", "gen --store local:").ok()
	if r := run(t, "", "gen --store local:"); r.stderr != "" {
		t.Errorf("with a store named: %s", r.stderr)
	}
	for _, typo := range []string{"FIRN_STROE", "FRIN_STORE", "FIRN_STORE_URL"} {
		t.Setenv(typo, "local:x")
		run(t, "", "version").fails(0, typo+" has no effect; did you mean FIRN_STORE?")
	}
}

// smallDisk is a file with room for so many bytes.
type smallDisk struct {
	*os.File
	room int
}

func (d *smallDisk) Write(p []byte) (int, error) {
	n, err := d.File.Write(p[:min(len(p), d.room)])
	if d.room -= n; n < len(p) {
		err = errors.New("no space left on device")
	}
	return n, err
}

func TestFullDiskLeavesWholeLines(t *testing.T) {
	sandbox(t)
	for _, line := range []string{"gen -n 9000 --kind ulid", "decode --json"} {
		f, err := os.Create("out")
		if err != nil {
			t.Fatal(err)
		}
		var stderr strings.Builder
		status := Main(strings.Fields(line), Options{Stdin: strings.NewReader(strings.Repeat(uuidV7+"\n", 9000)), Stdout: &smallDisk{f, 65540}, Stderr: &stderr})
		f.Close()
		if out, _ := os.ReadFile("out"); status != 1 || len(out) < 65000 || out[len(out)-1] != '\n' {
			t.Errorf("firn %s: status %d, %d bytes: %s", line, status, len(out), &stderr)
		}
	}
}

// lineEnds counts the writes, and those that end within a line.
type lineEnds struct{ writes, cut int }

func (w *lineEnds) Write(p []byte) (int, error) {
	w.writes++
	if !strings.HasSuffix(string(p), "\n") {
		w.cut++
	}
	return len(p), nil
}

// Ctrl-C may end the command between any two writes.
func TestEveryWriteEndsALine(t *testing.T) {
	sandbox(t)
	for line, row := range map[string]string{"backfill --kind uuid7": "2024-03-05 14:07Z\n", "decode": tweet + "\n"} {
		var out lineEnds
		status := Main(strings.Fields(line), Options{Stdin: strings.NewReader(strings.Repeat(row, 9000)), Stdout: &out})
		if status != 0 || out.writes < 3 || out.cut > 0 {
			t.Errorf("firn %s: status %d, %+v", line, status, out)
		}
	}
}
