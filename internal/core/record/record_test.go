package record

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/firnid/firn/internal/core/errs"
	"github.com/firnid/firn/internal/core/layout"
)

func fixture(tb testing.TB, name string) []byte {
	tb.Helper()
	value, err := os.ReadFile(filepath.Join("testdata", name+".json"))
	if err != nil {
		tb.Fatal(err)
	}
	return bytes.TrimSpace(value)
}

// Never edit a fixture: stores hold these for good.
func TestFixtures(t *testing.T) {
	const identity = "5f0c2a9e41d7b3868c1e07d4a2b9f635"
	sonyflake, _ := layout.Parse("sonyflake")
	for name, want := range map[string]Namespace{
		"namespace-v1":          {Identity: identity, Layout: layout.Default, Floor: 1<<53 + 1},
		"namespace-changing-v1": {Identity: identity, Layout: sonyflake, Change: "c41d9b0e7a3f5682"},
	} {
		if got, err := DecodeNamespace(name, fixture(t, name)); got != want || !bytes.Equal(want.Encode(), fixture(t, name)) {
			t.Errorf("%s: read %+v, %v; wrote %s", name, got, err, want.Encode())
		}
	}
	for name, want := range map[string]Worker{
		"worker-v1":          {"9b1f3c5d7e2a4860-0d8e6f4a2c1b3957", "pod-a", 1780000000000, 1780000030001, 1780000000001},
		"worker-released-v1": {"", "pod-a", 1780000000000, 1780000004321, 1780000004400},
	} {
		if got, err := DecodeWorker(name, fixture(t, name)); got != want || !bytes.Equal(want.Encode(), fixture(t, name)) {
			t.Errorf("%s: read %+v, %v; wrote %s", name, got, err, want.Encode())
		}
	}
	if keys := NamespaceKey("a") + " " + WorkerKey("a", 17); keys != "a/namespace a/workers/17" {
		t.Errorf("the keys are %s", keys)
	}
}

func TestDamageIsRefused(t *testing.T) {
	worker := string(fixture(t, "worker-v1"))
	for value, word := range map[string]string{
		strings.Replace(worker, `"format":1`, `"format":2`, 1):   "upgrade",
		strings.Replace(worker, `"format":1,`, ``, 1):            "no format",
		strings.Replace(worker, `ceiling_ms`, `other`, 1):        "missing",
		strings.Replace(worker, `1780000030001`, `null`, 1):      "missing",
		strings.Replace(worker, `1780000030001`, `1.78e12`, 1):   "ceiling_ms",
		strings.Replace(worker, `030001`, `030001000000`, 1):     "not a time",
		worker[:len(worker)-1]:                                   "unexpected end",
		`{"format":3,"ceiling_ms":{"seconds":1},"holder":["a"]}`: "upgrade",
	} {
		if _, err := DecodeWorker("key", []byte(value)); !errors.Is(err, errs.ErrBadRecord) || !strings.Contains(err.Error(), word) {
			t.Errorf("%s: got %v, want %q", value, err, word)
		}
	}
}

func TestStrayKeysAreNoWorkers(t *testing.T) {
	for _, name := range []string{"007", "-1", "x", "", "99999999999999999999"} {
		if n, ok := WorkerNumber(WorkerPrefix("a") + name); ok {
			t.Errorf("%q is worker %d", name, n)
		}
	}
}

// checkDecode checks that a value is refused as a bad record, or survives being written again.
func checkDecode(t *testing.T, value []byte) {
	t.Helper()
	w, errWorker := DecodeWorker("key", value)
	if again, _ := DecodeWorker("key", w.Encode()); errWorker == nil && again != w {
		t.Fatalf("%s gave %+v, then %+v", value, w, again)
	}
	n, errNamespace := DecodeNamespace("key", value)
	if again, _ := DecodeNamespace("key", n.Encode()); errNamespace == nil && again != n {
		t.Fatalf("%s gave %+v, then %+v", value, n, again)
	}
	for _, err := range []error{errWorker, errNamespace} {
		if err != nil && !errors.Is(err, errs.ErrBadRecord) {
			t.Fatalf("%s gave %v", value, err)
		}
	}
}

func TestMutatedRecords(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for _, name := range []string{"worker-v1", "namespace-changing-v1"} {
		sound := fixture(t, name)
		for range 2000 {
			value := bytes.Clone(sound)
			value[rng.IntN(len(value))] = byte(rng.IntN(256))
			checkDecode(t, value)
		}
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(fixture(f, "worker-v1"))
	f.Add(fixture(f, "namespace-changing-v1"))
	f.Fuzz(checkDecode)
}
