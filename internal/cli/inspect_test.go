package cli

import (
	"bufio"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/firnid/firn"
	"github.com/firnid/firn/internal/testkit/idserver"
	"github.com/firnid/firn/server"
	"github.com/firnid/firn/store/memstore"
)

const (
	tweet  = "1541815603606036480"
	uuidV7 = "017f22e2-79b0-7cc3-98c4-dc0c0c07398f"
)

func TestDecode(t *testing.T) {
	sandbox(t)
	run(t, "", "decode --layout twitter", tweet, uuidV7).prints(`ID                                    KIND       TIME                      WORKER  SEQUENCE  LAYOUT
1541815603606036480                   snowflake  2022-06-28T16:07:40.105Z  378     0         twitter
017f22e2-79b0-7cc3-98c4-dc0c0c07398f  uuid7      2022-02-22T19:22:22.000Z  -       -         -
`)
	const object = `{"id":"` + tweet + `","kind":"snowflake","time":"2022-06-28T16:07:40.105Z","worker":378,"sequence":0,"layout":"twitter"}` + "\n"
	run(t, "\ufeffname;id\r\na;\""+tweet+"\"\r\n", "decode --json --layout twitter --column id").prints(object)
	run(t, "", "decode 5000000000000000000").mentions("default  (a guess; implausible time")

	r := run(t, tweet+"\n1.54182E+18\n"+tweet, "decode --json --layout twitter").fails(1, `stdin: line 2: "1.54182E+18" is in scientific notation`)
	if r.stdout != object+object {
		t.Errorf("the lines round a bad one gave %q", r.stdout)
	}
	run(t, "5\n"+tweet+"\n", "decode --layout js53").fails(1, "stdin: line 2: ID "+tweet+" is outside")
	writeFile(t, "ids.txt", tweet)
	run(t, "", "decode ids.txt").fails(1, "give it on standard input")
}

func TestDecodeAnswersEachLineAtOnce(t *testing.T) {
	sandbox(t)
	stdin, typed := io.Pipe()
	printed, stdout := io.Pipe()
	done := make(chan int)
	go func() { done <- Main([]string{"decode", "--json"}, Options{Stdin: stdin, Stdout: stdout}) }()
	answers := bufio.NewReader(printed)
	for _, id := range []string{"17", uuidV7} {
		go io.WriteString(typed, id+"\n") //nolint:errcheck // a lost line fails the read below
		if line, err := answers.ReadString('\n'); !strings.HasPrefix(line, `{"id":"`+id+`"`) {
			t.Fatalf("got %q, %v", line, err)
		}
	}
	typed.Close()
	if status := <-done; status != 0 {
		t.Errorf("status %d", status)
	}
}

func TestDecodeWithStore(t *testing.T) {
	sandbox(t)
	id := run(t, "", "gen --layout twitter --worker-range 5 --node pod-7").ok()
	run(t, id, "decode --json --store local:").mentions(`"worker":5,`, `"layout":"twitter","node":"pod-7"}`)
	run(t, id, "decode --store local:").mentions("NODE   LAYOUT", "pod-7  twitter")
	run(t, id, "decode --json --layout default").mentions(`"implausible":true,"plausible_layouts":["twitter"`)
	run(t, id, "decode --store local: --layout wide").fails(1, "twitter, not wide")

	t.Setenv("FIRN_LAYOUT", "wide")
	run(t, id, "decode --json --store local:").mentions(`"layout":"twitter"`)
	t.Setenv("FIRN_STORE", "local:absent")
	run(t, id, "decode --json --layout discord").mentions(`"layout":"discord"`)
}

func TestWithNothingNamedTheLayoutIsThatOfGen(t *testing.T) {
	dir := sandbox(t)
	const bounds = "bounds --json --from 2026-01-02 --to 2026-01-03"
	const foreign = "129791953081090705"
	run(t, "", bounds).fails(2, "give --store, --server or --layout")
	run(t, foreign, "decode --namespace orders").fails(1, "no such namespace")
	run(t, foreign, "decode").mentions("default  (a guess; also fits wide, twitter")
	run(t, foreign, "decode --json").mentions(`"guessed":true,"plausible_layouts":["wide",`)
	run(t, foreign, "check").mentions("(layout default: a guess")
	if files, _ := os.ReadDir(dir); len(files) > 0 {
		t.Errorf("reading created %v", files)
	}

	id := run(t, "", "gen --layout wide --worker-range 3001 --node pod-7").ok()
	run(t, id, "decode --json").mentions(`"worker":3001,`, `"layout":"wide","node":"pod-7"}`)
	run(t, foreign, "decode --json").mentions(`"layout":"wide","guessed":true,"plausible_layouts":["default",`)
	run(t, "", bounds).fails(0, "local store").mentions(`"layout":"wide"`)

	// With FIRN_SERVER, gen does not use the local store.
	layout, _ := firn.ParseLayout("twitter")
	s := idserver.StartReady(t, memstore.New(), server.Config{Generator: firn.Config{Layout: layout}})
	t.Setenv("FIRN_SERVER", s.GRPC)
	run(t, run(t, "", "gen").ok(), "decode --json").mentions(`"layout":"twitter"`)
	run(t, "", bounds).mentions(`"layout":"twitter"`)
	run(t, "", bounds+" --layout js53").mentions(`"layout":"js53"`)
}

func TestBounds(t *testing.T) {
	sandbox(t)
	t.Setenv("FIRN_LAYOUT", "default")
	run(t, "", "bounds --from 2026-01-02 --to 2026-01-03T01:00:00+01:00").prints(`lowest   362387865600000
highest  724775731199999
from     2026-01-02T00:00:00.000Z (included; no zone given, so UTC)
to       2026-01-03T00:00:00.000Z (not included)
layout   default
sql      id BETWEEN 362387865600000 AND 724775731199999
`)
	for _, from := range []string{
		"2026-01-02T00:00:00Z", "2026-01-02t00:00:00z", " 2026-01-02 00:00 ", "2026-01-02 0:00:00.000 UTC", "'2026-01-02'",
		"2026-01-02 05:30:00+0530", "2026-01-01 19:00:00-05", "2026-01-02 01:00:00 +0100 CET",
	} {
		run(t, "", "bounds --json --to 2026-01-03 --from", from).prints(
			`{"lowest":"362387865600000","highest":"724775731199999","from":"2026-01-02T00:00:00.000Z","to":"2026-01-03T00:00:00.000Z","layout":"default"}` + "\n")
	}
	run(t, "", "bounds --to now --from", "2026-01-02 00:00 CST").fails(2, "as an offset")
	run(t, "", "bounds --from 2020-01-01 --to 2021-01-01").fails(2, "outside the layout")
}

func TestCheck(t *testing.T) {
	sandbox(t)
	writeFile(t, "a.txt", "id\r\n"+tweet+"\r\n\r\n"+uuidV7+"\r\n")
	run(t, "", "check --layout twitter a.txt").prints(`checked     2 IDs
duplicates  none
64-bit      1 ID, from 1541815603606036480 to 1541815603606036480
time span   2022-06-28T16:07:40.105Z to 2022-06-28T16:07:40.105Z (layout twitter)
128-bit     1 ID
time span   2022-02-22T19:22:22.000Z to 2022-02-22T19:22:22.000Z
`)
	r := run(t, "01fwhe4ydgfk1shh6w1g60eecf\n"+strings.Repeat(tweet+"\n", 11), "check a.txt -")
	want := tweet + " stands 12 times: a.txt:2 stdin:2 stdin:3 stdin:4 stdin:5 stdin:6 stdin:7 stdin:8 stdin:9 stdin:10 and 2 more\n" +
		uuidV7 + " stands 2 times: a.txt:4 stdin:1\n\nchecked     14 IDs\nduplicates  2 IDs, with 12 repeats\n"
	if r.status != 1 || r.stderr != "" || !strings.HasPrefix(r.stdout, want) {
		t.Errorf("status %d:\n%s%s", r.status, r.stdout, r.stderr)
	}
	if r := run(t, "1\n2x\n3\n", "check").fails(1, "stdin: line 2"); !strings.Contains(r.stdout, "not checked  1 bad line") {
		t.Errorf("the summary hides the bad line:\n%s", r.stdout)
	}
	run(t, "", "check a.txt absent.txt").fails(1, "absent.txt")
	run(t, "", "check a.txt .").fails(1, "firn: .: ")
}

func TestPublic(t *testing.T) {
	sandbox(t)
	old, fresh := run(t, "", "public keygen").ok(), run(t, "", "public keygen --number 2").ok()
	t.Setenv("FIRN_PUBLIC_KEYS", old)
	order := run(t, "", "public encode --prefix ord", tweet).ok()

	writeFile(t, "keys", "\ufeff"+strings.ReplaceAll(fresh+old, "\n", "\r\n"))
	user := run(t, "name,id\na,42\n", "public encode --key-file keys --prefix usr --column id").ok()
	run(t, "public id\n"+order+user, "public decode --key-file keys").prints(tweet + "\n42\n")
	run(t, strings.ToUpper(order), "public decode --prefix ord").prints(tweet + "\n")
	run(t, strings.ToUpper(order), "decode --layout twitter").mentions(tweet)
	run(t, user, "public decode").fails(1, "key 2")
	writeFile(t, "published", "5:e62593f9a7ddd5a5bb102a2fe7d0c9e742f799d40e49b5a4b8e6677ff2346024")
	run(t, "", "public encode --key-file published --prefix ord 1").fails(1, "key 5 is a test key")
	run(t, user+order, "public decode --key-file keys --prefix ord").fails(1, "stdin: line 1")
	run(t, "", "public encode --prefix ord", uuidV7).fails(1, "not a 64-bit ID")
	run(t, "", "public encode --prefix Bad! 1").fails(2, "prefix")
	t.Setenv("FIRN_PUBLIC_KEY_FILE", "keys")
	run(t, order, "public decode").fails(2, "unset one")
}
