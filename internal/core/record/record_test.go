package record

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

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
	wide, _ := layout.Parse("wide")
	stores := []string{"9b1f3c5d7e2a4860", "2c1b39570d8e6f4a"}
	for name, want := range map[string]Namespace{
		"namespace-v1":          {Settings: Settings{Identity: identity, Eras: []Era{{Layout: layout.Default, Floor: 1<<53 + 1}}}},
		"namespace-changing-v1": {Settings: Settings{Identity: identity, Eras: []Era{{Layout: sonyflake}}, Change: "c41d9b0e7a3f5682"}},
		"namespace-notes-v1": {
			Settings{Identity: identity, Revision: 3, Stores: stores, Eras: []Era{{Layout: layout.Default}, {Layout: wide, Above: 1 << 55, Floor: 1 << 56, Start: 1780000000000}}},
			Notes{stores[0], "7301/2/16401", 30 * time.Second, Break{1780000005000, 1780000035001, "the store was restored", true}, Break{1770000005000, 1770000035001, "a replica was promoted", false}, Crowd{1780000006000, 900}},
		},
		"namespace-v2": {Settings: Settings{
			Identity: identity, Revision: 9, Stores: stores, Required: true, Native: true, Dropping: stores[1], Dropped: []string{"77aa01c3d9e4f582"}, Retired: true,
			Proposal: Proposal{"c41d9b0e7a3f5682", 1790000000000, layout.Default},
			Eras: []Era{
				{Layout: layout.Default, Reservations: []Reservation{{Workers: layout.Range{Last: 511}, For: "old fleet", Above: 1770000000000, Ended: 1775000000000}}},
				{Layout: wide, Above: 1 << 55, Floor: 1 << 55, Start: 1780000000000, Live: true, Reservations: []Reservation{
					{Workers: layout.Range{First: 4095, Last: 4095}, For: "orders", Above: 1780000000001, Database: true, Stop: 1790000000000},
					{Workers: layout.Range{First: 8, Last: 15}, For: "eu", Token: "0d8e6f4a2c1b3957"},
				}},
			},
		}},
	} {
		if got, err := DecodeNamespace(name, fixture(t, name)); !reflect.DeepEqual(got, want) || !bytes.Equal(want.Encode(), fixture(t, name)) {
			t.Errorf("%s: read %+v, %v; wrote %s", name, got, err, want.Encode())
		}
	}
	for name, want := range map[string]Worker{
		"worker-v1":          {Holder: "9b1f3c5d7e2a4860-0d8e6f4a2c1b3957", Node: "pod-a", Start: 1780000000000, Ceiling: 1780000030001, Written: 1780000000001},
		"worker-released-v1": {Node: "pod-a", Start: 1780000000000, Ceiling: 1780000004321, Written: 1780000004400},
		"worker-traits-v1": {
			Holder: "9b1f3c5d7e2a4860-0d8e6f4a2c1b3957", Node: "pod-b", Start: 1780000004321, Ceiling: 1780000034400, Written: 1780000004400,
			Traits: Traits{2, true, true, &layout.Range{Last: 511}, true}, Past: []Tenure{{"pod-a", 1780000000000, 1780000004321}},
		},
		"worker-frozen-v2": {Node: "pod-a", Start: 1780000000000, Ceiling: 1780000004321, Written: 1780000004400, Frozen: true},
	} {
		if got, err := DecodeWorker(name, fixture(t, name)); !reflect.DeepEqual(got, want) || !bytes.Equal(want.Encode(), fixture(t, name)) {
			t.Errorf("%s: read %+v, %v; wrote %s", name, got, err, want.Encode())
		}
	}
	for name, want := range map[string]Counter{
		"counter-usage-v1": {Ceiling: 20000, Stamp: "5f0c2a91d47be308-1780000005000", Copied: true, Usage: Usage{1780000006000, 10000, 166.667}, Lineage: "7301/2/16401"},
		"counter-family-v2": {
			Stamp: "5f0c2a91d47be308", Name: "invoices:*", Strict: true, Keys: 3, MaxKeys: 10000, Retired: RetiredFamily, Witness: true, Frozen: true,
		},
	} {
		if got, err := DecodeCounter(name, fixture(t, name)); got != want || !bytes.Equal(want.Encode(), fixture(t, name)) {
			t.Errorf("%s: read %+v, %v; wrote %s", name, got, err, want.Encode())
		}
	}
	plain, _ := CounterKey("a", "orders")
	hashed, _ := CounterKey("a", "invoices:*")
	if keys := strings.Join([]string{NamespaceKey("a"), WorkerKey("a", 17), plain, hashed}, " "); keys != "a/namespace a/workers/17 a/counters/orders a/named/243bb2a09b01544eef73018bb7599c4f" {
		t.Errorf("the keys are %s", keys)
	}
}

func TestDamageIsRefused(t *testing.T) {
	worker := string(fixture(t, "worker-v1"))
	for value, word := range map[string]string{
		strings.Replace(worker, `"format":1`, `"format":3`, 1):   "upgrade",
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
	if again, _ := DecodeWorker("key", w.Encode()); errWorker == nil && !bytes.Equal(again.Encode(), w.Encode()) {
		t.Fatalf("%s gave %+v, then %+v", value, w, again)
	}
	n, errNamespace := DecodeNamespace("key", value)
	if errNamespace == nil {
		if again, _ := DecodeNamespace("key", n.Encode()); !reflect.DeepEqual(again, n) {
			t.Fatalf("%s gave %+v, then %+v", value, n, again)
		}
	}
	for _, err := range []error{errWorker, errNamespace} {
		if err != nil && !errors.Is(err, errs.ErrBadRecord) {
			t.Fatalf("%s gave %v", value, err)
		}
	}
}

func TestMutatedRecords(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for _, name := range []string{"worker-v1", "worker-traits-v1", "namespace-changing-v1", "namespace-v2"} {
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

func TestUnknownFieldsAreKept(t *testing.T) {
	const later = `,"later":{"a":[1,2]}}`
	with := func(name string) []byte { return append(bytes.TrimSuffix(fixture(t, name), []byte("}")), later...) }
	n, errN := DecodeNamespace("key", with("namespace-v1"))
	w, errW := DecodeWorker("key", with("worker-v1"))
	c, errC := DecodeCounter("key", with("counter"))
	if err := errors.Join(errN, errW, errC); err != nil {
		t.Fatal(err)
	}
	for _, value := range [][]byte{Namespace{Settings: n.Clone()}.Encode(), w.Next(w.Ceiling).Encode(), c.Merge(c).Encode()} {
		if !bytes.HasSuffix(value, []byte(later)) {
			t.Errorf("wrote %s", value)
		}
	}
}

func TestHistoryIsBounded(t *testing.T) {
	w := Worker{}
	for i := range layout.Millis(100) {
		w = w.Next(10 * i)
		w.Node, w.Ceiling = strings.Repeat("<", 252)+string(rune('a'+i/2%26)), 10*i+5
	}
	if last := w.Past[len(w.Past)-2]; len(w.Past) != maxPast || last.Start != 960 || last.Ceiling != 975 || len(w.Encode()) > maxLen {
		t.Errorf("%d bytes, with %d earlier nodes, and %+v", len(w.Encode()), len(w.Past), last)
	}
}

func TestCounterNames(t *testing.T) {
	for text, want := range map[string]string{
		" Orders\r\n": "orders", "Invoices:2026-12-25": "invoices:2026-12-25", "a.b:*": "a.b:*",
		":1:orders": ":1:orders", "{shop}:INV/2026": "{shop}:inv/2026", "a@b": "a@b", "{}": "",
		"a*": "", "a:*:b": "", ":*": "", "..": "", "a:b c": "", "a:\u212a": "", "a" + strings.Repeat(":b", 8): "", "a:" + strings.Repeat("b", 199): "",
	} {
		if got, err := CounterName(text); got != want || (err == nil) != (want != "") {
			t.Errorf("%q gave %q, %v", text, got, err)
		}
	}
	if got := Families("a:b:c"); !slices.Equal(got, []string{"a:b:*", "a:*"}) {
		t.Errorf("the families are %q", got)
	}
}
