package backfill

import (
	"bufio"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/firnid/firn"
	"github.com/firnid/firn/store/storeurl"
	"github.com/firnid/firn/ulid"
	"github.com/firnid/firn/uuid"
)

func execute(t *testing.T, input string, args ...string) (stdout, stderr string, err error) {
	t.Helper()
	var out, messages strings.Builder
	cmd := Command(func() *bufio.Writer { return bufio.NewWriter(&out) })
	cmd.SilenceErrors, cmd.SilenceUsage = true, true
	cmd.SetIn(strings.NewReader(input))
	cmd.SetErr(&messages)
	cmd.SetArgs(args)
	err = cmd.ExecuteContext(t.Context())
	return out.String(), messages.String(), err
}

func TestCommand(t *testing.T) {
	url := "local:" + t.TempDir()
	st, err := storeurl.Open(t.Context(), url)
	if err != nil {
		t.Fatal(err)
	}
	defer st.Close()
	l, _ := firn.ParseLayout("tsid")
	if _, err := firn.SetLayout(t.Context(), st, firn.LayoutChange{Layout: l}); err != nil {
		t.Fatal(err)
	}
	// asTimes writes each ID as its time.
	asTimes := func(text string) string {
		return regexp.MustCompile(`\d{17,}`).ReplaceAllStringFunc(text, func(digits string) string {
			var id firn.ID
			_ = id.UnmarshalText([]byte(digits))
			f, _ := l.Decode(id)
			return f.Time.Format("<2006-01-02 15:04>")
		})
	}
	spent := 0
	for name, c := range map[string]struct{ args, input, want, says string }{
		"list":      {"", "2024-03-01 09:30Z\n2021-01-01 01:00+01\n", "<2024-03-01 09:30>\n<2021-01-01 00:00>\n", ""},
		"saved":     {"--zone UTC", "\ufeffmade\r\n 2024-03-01 \r\n\r\n\"2021-01-01\"\r\n", "<2024-03-01 00:00>\n<2021-01-01 00:00>\n", "line 3 is no row"},
		"one":       {"--zone UTC --add id", "made\nMar 1, 2024\n", "made,id\n\"Mar 1, 2024\",<2024-03-01 00:00>\n", ""},
		"table":     {"--column made --add id --zone +01:00", "made;note\r\n01.03.2024 10:30;\"a;\r\nb\"\r\n", "made;note;id\n01.03.2024 10:30;\"a;\nb\";<2024-03-01 09:30>\n", ""},
		"no header": {"--column 2 --add id", "7\t2024-03-01 09:30Z\n", "7\t2024-03-01 09:30Z\t<2024-03-01 09:30>\n", ""},
		"psql":      {"--column made", " n |          made\n---+------------------------\n 1 | 2024-03-01 09:30:00+00\n(1 row)\n", "<2024-03-01 09:30>\n", ""},
		"JSON":      {"--column made --unit ms", `[{"made": 1709285400000}]`, "<2024-03-01 09:30>\n", ""},
		"second":    {"--zone Europe/Berlin --repeated-hour second", "2024-10-27 02:30\n", "<2024-10-27 01:30>\n", ""},
		"MongoDB":   {"--column createdAt", `{"_id":{"$oid":"65e7270d1c9d440000a1b2c3"},"createdAt":{"$date":"2024-03-05T14:07:09.123Z"}}`, "<2024-03-05 14:07>\n", ""},
		"serial":    {"--zone UTC --unit spreadsheet", "45356.588298611\n", "<2024-03-05 14:07>\n", ""},
		"full":      {"", strings.Repeat("2024-03-01 09:30Z\n", 5000), strings.Repeat("<2024-03-01 09:30>\n", 5000), "by at most 1ms"},

		"no zone":    {"", "2024-03-01 09:30Z\n2024-03-01 09:30\n", "", `line 2: "2024-03-01 09:30" has no zone`},
		"repeated":   {"--zone Europe/Berlin", "2024-10-27 02:30\n", "", "--repeated-hour"},
		"no unit":    {"--zone UTC", "45356.588298611\n", "", "--unit spreadsheet"},
		"too early":  {"--zone UTC", "2019-01-01\n2011-05-05\n2015-01-01\n", "", "epoch=2011-01-01T"},
		"future":     {"--zone UTC --add id", "made\n2024-03-01\n2088-01-01\n", "", "line 3: 2088-01-01T00:00:00.000Z is not in the past"},
		"null":       {"--column made", "n,made\n1,2024-03-01 09:30Z\n2,\n", "", "line 3: the row has no time"},
		"crowded":    {"--max-shift 0s --add id", "made\n" + strings.Repeat("2024-03-01 09:30Z\n", 5000), "", "--max-shift allows more"},
		"same name":  {"--column made --add ID", "id,made\n1,2024-03-01 09:30Z\n", "", "already"},
		"JSON added": {"--column made --add id", `[{"made": "2024-03-01 09:30Z"}]`, "", "cannot write JSON"},
		"namespace":  {"--namespace other", "", "", "firn namespace create"},
	} {
		stdout, stderr, err := execute(t, c.input, append(strings.Fields(c.args), "--store", url)...)
		if err != nil {
			stderr += err.Error()
		} else {
			spent++
		}
		if got := asTimes(stdout); got != c.want || (err != nil) != (c.want == "") || !strings.Contains(stderr, c.says) || c.says == "" && stderr != "" {
			t.Errorf("%s: got %.200q and %q; want %.200q and %q", name, got, stderr, c.want, c.says)
		}
	}
	if ns, err := firn.Inspect(t.Context(), st, ""); err != nil || len(ns.Workers) != spent {
		t.Errorf("%d good runs spent %d workers: %v", spent, len(ns.Workers), err)
	}
}

func TestUUIDsAndULIDs(t *testing.T) {
	at := time.Date(2011, 3, 1, 9, 30, 0, 0, time.UTC)
	lowUUID, highUUID, _ := uuid.BoundsV7(at, at.Add(time.Millisecond))
	lowULID, highULID, _ := ulid.Bounds(at, at.Add(time.Millisecond))
	const row = "1,2011-03-01 09:30Z"
	for kind, bounds := range map[string][2]string{"uuid7": {lowUUID.String(), highUUID.String()}, "ulid": {lowULID.String(), highULID.String()}} {
		for prefix, args := range map[string][]string{"": {"--column", "2"}, row + ",": {"--column", "2", "--add", "id"}} {
			stdout, _, err := execute(t, row+"\n"+row+"\n", append(args, "--kind", kind)...)
			lines := strings.Split(stdout, "\n")
			if err != nil || len(lines) != 3 || lines[0] == lines[1] || lines[1] < prefix+bounds[0] || lines[1] > prefix+bounds[1] || len(lines[1]) != len(prefix+bounds[0]) {
				t.Errorf("%s: got %q, %v", kind, stdout, err)
			}
		}
		if stdout, _, err := execute(t, "2011-03-01 09:30Z\n1969-01-01 00:00Z\n", "--kind", kind); err == nil || stdout != "" {
			t.Errorf("%s: got %q, %v for a time before 1970", kind, stdout, err)
		}
	}
}

func TestIDsOfOneInstantRiseInRowOrder(t *testing.T) {
	// The rows of two instants take turns, and are enough to carry into several bytes of the counter.
	input := strings.Repeat("2024-03-05 14:07:09\n2024-03-05 14:07:08\n", 3000)
	for _, kind := range []string{"uuid7", "ulid"} {
		stdout, _, err := execute(t, input, "--kind", kind, "--zone", "UTC")
		var later, earlier []string
		for pair := range slices.Chunk(strings.Fields(stdout), 2) {
			later, earlier = append(later, pair[0]), append(earlier, pair[1])
		}
		if all := slices.Concat(earlier, later); err != nil || !slices.IsSorted(all) || len(slices.Compact(all)) != 6000 {
			t.Errorf("%s: the IDs do not rise, or %v", kind, err)
		}
	}
}

func TestTheCounterCarriesAcrossTheVariant(t *testing.T) {
	at := time.Date(2024, 3, 5, 0, 0, 0, 0, time.UTC)
	var last string
	for _, counter := range []uint32{0, 1, 1<<20 - 1, 1 << 20, 1<<32 - 1} {
		text, _ := appendUUID7(nil, at, counter)
		id, err := uuid.Parse(string(text))
		if made, ok := id.Time(); err != nil || !ok || !made.Equal(at) || string(text) <= last {
			t.Errorf("the counter %d gives %s after %s: %v", counter, text, last, err)
		}
		last = string(text)
	}
}
