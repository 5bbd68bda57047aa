//go:build unix

package clients_test

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"
)

func TestTimeInAnID(t *testing.T) {
	t.Parallel()
	const (
		twitter   = "time=41,worker=10,sequence=12,tick=1ms,epoch=2010-11-04T01:42:54.657Z"
		sonyflake = "time=39,sequence=8,worker=16,tick=10ms,epoch=2014-09-01T00:00:00Z"
		js53      = "time=41,worker=6,sequence=6,tick=1ms,epoch=2026-01-01T00:00:00Z"
		tweet     = "1541815603606036480"
	)
	changed := impostor(t, func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `{"identity":"a1","spec":%[3]q,"floor":%[2]q,"eras":[{"floor":"0","layout":%[1]q},{"floor":%[2]q,"layout":%[3]q}]}`, twitter, tweet, sonyflake)
	})
	startDrivers(t, overHTTP...).each("follows the eras", func(d *driver) {
		d.open(patient, []*server{changed})
		for _, c := range []struct {
			want string
			args []string
		}{
			{"1656432460105", []string{tweet}},
			{"1656432460105", []string{tweet, "0", twitter}},
			{"1656432460105", []string{tweet, "0", twitter, tweet, sonyflake}},
			{fmt.Sprint(1409529600000 + 1541815603606036481>>24*10), []string{"1541815603606036481", "0", twitter, tweet, sonyflake}},
		} {
			if got := d.value(append([]string{"time"}, c.args...)...); got != c.want {
				d.Errorf("%q: got %s, want %s", c.args, got, c.want)
			}
		}
		for _, args := range [][]string{
			{tweet, tweet, twitter}, {tweet, "0", js53}, {tweet, "0", "twitter"}, {tweet, "9", twitter, "8", twitter},
			{tweet, "0", "time=63,worker=0,sequence=0,tick=86400000ms,epoch=2026-01-01T00:00:00Z"},
		} {
			d.expect("bad_argument", once, append([]string{"time"}, args...)...)
		}
	})
}

func TestTimeByTheServersLayout(t *testing.T) {
	t.Parallel()
	ds, store := startDrivers(t, overHTTP...), newStore(t)
	s := serve(t, store, "--layout", "sonyflake")
	ds.each("is now", func(d *driver) {
		d.open(patient, []*server{s}, "identity="+identity(d, store))
		before := time.Now().Add(-time.Second)
		made := time.UnixMilli(number(d.value("time", d.value("next"))))
		if made.Before(before) || made.After(time.Now()) {
			d.Errorf("the ID was made at %v", made)
		}
	})
}

func TestPublicIDs(t *testing.T) {
	t.Parallel()
	var vectors struct {
		Keys []struct {
			Number int
			Secret string
		}
		Valid, Invalid []struct {
			Key                int
			Prefix, ID, Public string
		}
	}
	data, err := os.ReadFile("../publicid/testdata/vectors.json")
	check(t, err)
	check(t, json.Unmarshal(data, &vectors))
	keys, all := map[int]string{}, ""
	for _, key := range vectors.Keys {
		keys[key.Number] = fmt.Sprintf("%d:%s", key.Number, key.Secret)
		all += keys[key.Number] + "\n"
	}
	ds, allKeys := startDrivers(t), writeFile(t, all)

	ds.each("vectors", func(d *driver) {
		for _, v := range vectors.Valid {
			public, id := d.value("encode", writeFile(d, keys[v.Key]), v.Prefix, v.ID), d.value("decode", allKeys, v.Prefix, v.Public)
			if public != v.Public || id != v.ID {
				d.Errorf("%+v: got %s and %s", v, public, id)
			}
		}
		for _, v := range vectors.Invalid {
			d.expect("invalid_public_id", once, "decode", allKeys, v.Prefix, v.Public)
		}
		d.expect("invalid_public_id", once, "decode", allKeys, "ord", "")
		d.expect("bad_argument", once, "encode", allKeys, "Ord", "1")
		d.expect("bad_argument", once, "encode", allKeys, "ord", "-1")
	})

	ds.each("key files", func(d *driver) {
		messy := "# keys, newest first\r\n\r\n  \"" + strings.ToUpper(keys[1]) + "\" , " + keys[2] + " # old\r\n"
		for _, content := range []string{
			messy, "\ufeff" + messy, utf16(binary.LittleEndian, "\ufeff"+messy), utf16(binary.BigEndian, "\ufeff"+messy),
			"\ufeff" + keys[1] + "\n\ufeff" + keys[2],
		} {
			if got := d.value("encode", writeFile(d, content), "ord_", "1"); got != "ord_144cfymxm0hgerj13ftgwa3b05n" {
				d.Errorf("%q: got %s", content, got)
			}
		}
		secret := keys[1][2:]
		for _, content := range []string{
			"# none", secret, "32:" + secret, "1:" + secret[2:], keys[1] + ",1" + keys[2][1:], keys[1] + ",2:" + secret,
			"1:" + strings.Repeat("a7", 32), fmt.Sprintf("1:%x", "Pack my box with five dozen jugs"),
		} {
			if r := d.expect("bad_key", once, "encode", writeFile(d, content), "ord", "1")[0]; strings.Contains(r.text, secret[2:20]) {
				d.Errorf("the error shows the secret: %s", r.text)
			}
		}
		d.expect("bad_key", once, "encode", keys[1], "ord", "1")
		if d.name != "go" {
			r := d.expect("bad_key", once, "encode", writeFile(d, utf16(binary.LittleEndian, messy)), "ord", "1")[0]
			if !strings.Contains(r.text, "save it as UTF-8") {
				d.Errorf("UTF-16 with no byte order mark: %s", r.text)
			}
		}
	})
}

func utf16(order binary.AppendByteOrder, text string) string {
	var data []byte
	for _, r := range text {
		data = order.AppendUint16(data, uint16(r))
	}
	return string(data)
}
