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

const identity = "5f0c2a9e41d7b3868c1e07d4a2b9f635"

var (
	sonyflake, _ = layout.Parse("sonyflake")
	wide, _      = layout.Parse("wide")
	members      = []Member{{ID: "9b1f3c5d7e2a4860"}, {ID: "2c1b39570d8e6f4a"}}
	twoEras      = []Era{
		{Layout: layout.Default, Reservations: []Reservation{{Workers: layout.Range{Last: 511}, For: "old fleet", Above: 1770000000000, Ended: 1775000000000}}},
		{Layout: wide, Above: 1 << 55, Floor: 1 << 55, Start: 1780000000000, Live: true, Reservations: []Reservation{
			{Workers: layout.Range{First: 4095, Last: 4095}, For: "orders", Above: 1780000000001, Database: true, Stop: 1790000000000},
		}},
	}
)

// Never edit a fixture: stores hold these for good.
func TestEarlierFormatsAreRead(t *testing.T) {
	alone := func(eras ...Era) Namespace {
		id := "first-" + identity
		return Namespace{Store: id, Settings: Settings{Identity: identity, Members: []Member{{ID: id}}, Pending: Change{Kind: Upgrade}, Eras: eras}}
	}
	for name, want := range map[string]Namespace{
		"namespace-v1":          alone(Era{Layout: layout.Default, Floor: 1<<53 + 1}),
		"namespace-changing-v1": alone(Era{Layout: sonyflake}),
		"namespace-notes-v1": {Store: members[0].ID, Lineage: "7301/2/16401", Settings: Settings{
			Identity: identity, Revision: 3, Membership: 1, LongestTTL: 30 * time.Second,
			Members: []Member{{members[0].ID, true}, members[1]}, Pending: Change{Kind: AddStore, Store: members[0].ID},
			Eras:  []Era{{Layout: layout.Default}, {Layout: wide, Above: 1 << 55, Floor: 1 << 56, Start: 1780000000000}},
			Break: Break{At: 1770000005000, Until: 1770000035001, Cause: "a replica was promoted"},
		}},
		"namespace-v2": {Store: "first-" + identity, Settings: Settings{
			Identity: identity, Revision: 9, Members: members, Membership: 3, Former: []FormerMember{{ID: "77aa01c3d9e4f582"}},
			Pending: Change{Kind: DropStore, Store: members[1].ID}, Retired: true, Eras: twoEras,
		}},
	} {
		if got, err := DecodeNamespace(name, fixture(t, name)); !reflect.DeepEqual(got, want) || !got.Legacy() {
			t.Errorf("%s: read %+v, %v", name, got, err)
		}
	}
	released := Worker{Node: "pod-a", Start: 1780000000000, Ceiling: 1780000004321, Written: 1780000004400}
	for name, want := range map[string]Worker{
		"worker-v1":          {Holder: "9b1f3c5d7e2a4860-0d8e6f4a2c1b3957", Node: "pod-a", Start: 1780000000000, Ceiling: 1780000030001, Written: 1780000000001},
		"worker-released-v1": released,
		"worker-frozen-v2":   released,
		"worker-traits-v1": {
			Holder: "9b1f3c5d7e2a4860-0d8e6f4a2c1b3957", Node: "pod-b", Start: 1780000004321, Ceiling: 1780000034400, Written: 1780000004400,
			Traits: Traits{true, true, &layout.Range{Last: 511}, true}, Past: []Tenure{{"pod-a", 1780000000000, 1780000004321}},
		},
	} {
		want.Legacy = true
		if got, err := DecodeWorker(name, fixture(t, name)); !reflect.DeepEqual(got, want) {
			t.Errorf("%s: read %+v, %v", name, got, err)
		}
	}
	for name, want := range map[string]Counter{
		"counter":           {Ceiling: 1<<53 + 1, Stamp: "5f0c2a91d47be3086c1e9a7740b2d5f3"},
		"counter-usage-v1":  {Ceiling: 20000, Stamp: "5f0c2a91d47be308", After: 1780000005000, Usage: Usage{Written: 1780000006000, Block: 10000, Pace: 166.667}},
		"counter-family-v2": {Stamp: "5f0c2a91d47be308", Name: "invoices:*", Strict: true, Keys: 3, MaxKeys: 10000, Retired: RetiredFamily},
	} {
		want.Legacy = true
		if got, err := DecodeCounter(name, fixture(t, name)); got != want {
			t.Errorf("%s: read %+v, %v", name, got, err)
		}
	}
	for lineage, want := range map[string]bool{"7301/2/16401": false, "7301/3/16401": true} {
		if got := LegacyDoubt(fixture(t, "counter-usage-v1"), fixture(t, "namespace-v1"), lineage); got != want {
			t.Errorf("in the lineage %s the doubt is %t", lineage, got)
		}
	}
	// The namespace has a witness and a break that this made up for, but not for a counter that was never copied.
	for counter, want := range map[string]bool{"counter-usage-v1": false, "counter": true} {
		if got := LegacyDoubt(fixture(t, counter), fixture(t, "namespace-notes-v1"), "restored"); got != want {
			t.Errorf("the doubt of %s is %t", counter, got)
		}
	}
}

func TestFormat3IsReadAndWrittenUnchanged(t *testing.T) {
	ns := Namespace{Store: members[1].ID, Lineage: "7301/2/16401", Settings: Settings{
		Identity: identity, Revision: 9, Edits: []Edit{{8, "c41d9b0e7a3f5682"}, {9, "0d8e6f4a2c1b3957"}},
		Members: []Member{members[0], {members[1].ID, true}}, Membership: 3, Former: []FormerMember{{"77aa01c3d9e4f582", true}},
		Pending: Change{Kind: AddStore, Revision: 9, Store: members[1].ID}, Eras: twoEras, Readers: []string{"reports"}, Retired: true,
		Break: Break{1780000005000, 1780000035001, 7, "the store was restored", CertainLoss{At: 1770000005000, Revision: 4}, true}, LongestTTL: 30 * time.Second,
	}}
	live, reserving := ns, ns
	live.Members, live.Pending = members, Change{Kind: LiveLayout, Revision: 9, Layout: layout.Default, At: 1790000000000}
	reserving.Members, reserving.SetBack = members, true
	reserving.Pending = Change{Kind: Reserve, Revision: 9, Reservation: Reservation{Workers: layout.Range{First: 8, Last: 15}, For: "eu"}}
	for name, want := range map[string]Namespace{"namespace-v3": ns, "namespace-live-v3": live, "namespace-reserving-v3": reserving} {
		wantFixture(t, name, want, want.Encode(), DecodeNamespace)
	}
	worker := Worker{
		Holder: "9b1f3c5d7e2a4860-0d8e6f4a2c1b3957", Node: "pod-b", Start: 1780000004321, Ceiling: 1780000034400, Written: 1780000004400,
		Write: Write{4, "c41d9b0e7a3f5682"}, Traits: Traits{true, true, &layout.Range{Last: 511}, true}, Past: []Tenure{{"pod-a", 1780000000000, 1780000004321}},
	}
	wantFixture(t, "worker-v3", worker, worker.Encode(), DecodeWorker)
	counter := Counter{
		Ceiling: 1<<53 + 1, After: 1780000005000, Lease: Lease{"c41d9b0e7a3f5682", 1 << 53}, Turns: "9b1f3c5d 2c1b3957",
		Usage: Usage{Written: 1780000006000, Block: 1, Pace: 0.5}, Stamp: "5f0c2a91d47be308", Name: "orders:*", Strict: true, Format: "{scope}-{N}",
		Keys: 3, MaxKeys: 10000, Retired: RetiredFamily, Retirements: 3,
	}
	wantFixture(t, "counter-v3", counter, counter.Encode(), DecodeCounter)
	hints := Hints{1780000006000, 900}
	wantFixture(t, "hints-v3", hints, hints.Encode(), func(_ string, value []byte) (Hints, error) { return DecodeHints(value), nil })
}

func wantFixture[T any](t *testing.T, name string, want T, encoded []byte, decode func(string, []byte) (T, error)) {
	t.Helper()
	if got, err := decode(name, fixture(t, name)); !reflect.DeepEqual(got, want) || !bytes.Equal(encoded, fixture(t, name)) {
		t.Errorf("%s: read %+v, %v; wrote %s", name, got, err, encoded)
	}
}

func TestKeys(t *testing.T) {
	plain, _ := CounterKey("a", "orders")
	hashed, _ := CounterKey("a", "invoices:*")
	if keys := strings.Join([]string{NamespaceKey("a"), WorkerKey("a", 17), plain, hashed}, " "); keys != "a/namespace a/workers/17 a/counters/orders a/named/243bb2a09b01544eef73018bb7599c4f" {
		t.Errorf("the keys are %s", keys)
	}
}

func TestDamageIsRefused(t *testing.T) {
	worker := string(fixture(t, "worker-v1"))
	for value, word := range map[string]string{
		strings.Replace(worker, `"format":1`, `"format":4`, 1):   "upgrade",
		strings.Replace(worker, `"format":1,`, ``, 1):            "no format",
		strings.Replace(worker, `ceiling_ms`, `other`, 1):        "missing",
		strings.Replace(worker, `1780000030001`, `null`, 1):      "missing",
		strings.Replace(worker, `1780000030001`, `1.78e12`, 1):   "ceiling_ms",
		strings.Replace(worker, `030001`, `030001000000`, 1):     "not a time",
		worker[:len(worker)-1]:                                   "unexpected end",
		`{"format":4,"ceiling_ms":{"seconds":1},"holder":["a"]}`: "upgrade",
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
		if n.Legacy() {
			n.Edits = []Edit{{n.Revision, "upgrade"}}
		}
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
	for _, name := range []string{"worker-v1", "worker-traits-v1", "worker-v3", "namespace-changing-v1", "namespace-v2", "namespace-v3"} {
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
