package publicid_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/firnid/firn/publicid"
)

const (
	goodSecret = "e62593f9a7ddd5a5bb102a2fe7d0c9e742f799d40e49b5a4b8e6677ff2346024"
	goodKey    = "1:" + goodSecret
	otherKey   = "2:e6f55eabe686fae8aef15f2f0599188b6b6f1004daceb4aa65bb9b50e4677ea2"
)

func TestKeysAsPeopleSaveThem(t *testing.T) {
	path := filepath.Join(t.TempDir(), "keys")
	for _, text := range []string{
		goodKey + "\n" + otherKey,
		"\ufeff# rotated in May, by ops\r\n\r\n " + strings.ToUpper(goodKey) + " # new\r\n" + otherKey + "\r\n",
		`"` + goodKey + ", " + otherKey + `"`,
		"1 : " + goodSecret + "," + otherKey + ",",
	} {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		t.Setenv("TEST_KEYS", text)
		fromFile, fileErr := publicid.LoadKeys(path)
		fromEnv, envErr := publicid.KeysFromEnv("TEST_KEYS")
		for _, keys := range []publicid.Keys{fromFile, fromEnv} {
			c, err := publicid.New("ord", keys)
			got, _ := c.Encode(1)
			if got != "ord_144cfymxm0hgerj13ftgwa3b05n" || keys.String() != "keys [1 2]" {
				t.Errorf("%q gave %v and %q: %v", text, keys, got, errors.Join(fileErr, envErr, err))
			}
		}
	}
}

func TestBadKeysAreRefusedWithoutQuotingThem(t *testing.T) {
	var run string
	for i := range 32 {
		run += fmt.Sprintf("%02x", 128+3*i)
	}
	for text, cause := range map[string]string{
		"# nothing":                    "there is no key",
		goodSecret:                     "does not start with a number",
		"32:" + goodSecret:             "does not start with a number",
		"-1:" + goodSecret:             "does not start with a number",
		goodSecret + ":1":              "does not start with a number",
		goodKey[:34]:                   "64 hexadecimal digits",
		goodKey + "zz":                 "64 hexadecimal digits",
		"1:" + strings.Repeat("0", 64): "weak",
		"1:" + run:                     "weak",
		"1:" + strings.Repeat(goodSecret[:32], 2):               "weak",
		fmt.Sprintf("1:%x", "The quick brown fox jumps over a"): "weak",
		goodKey + ",1" + otherKey[1:]:                           "entry 2 repeats the number 1",
		goodKey + ",2:" + goodSecret:                            "entry 2 repeats the secret of key 1",
		strings.Repeat(goodKey, 20_000):                         "more than the limit",
	} {
		_, err := publicid.ParseKeys(text)
		if !errors.Is(err, publicid.ErrBadKey) || !strings.Contains(err.Error(), cause) || strings.Contains(err.Error(), goodSecret[:6]) {
			t.Errorf("%.80q: error %v, want %q", text, err, cause)
		}
	}
	for _, load := range []func(string) (publicid.Keys, error){publicid.LoadKeys, publicid.KeysFromEnv} {
		for _, name := range []string{goodKey, goodSecret, goodKey[:60], "ABSENT_KEYS"} {
			if _, err := load(name); err == nil || strings.Contains(err.Error(), goodSecret[:6]) {
				t.Errorf("%s as a name: %v", name, err)
			}
		}
	}
}

func TestPrintingShowsNoSecret(t *testing.T) {
	keys, _ := publicid.ParseKeys(goodKey)
	c, _ := publicid.New("ord", keys)
	nested := struct {
		keys  publicid.Keys
		codec publicid.Codec
	}{keys, *c}
	got := fmt.Sprintf("%v %+[1]v %#[1]v", nested)
	for _, leak := range []string{"e62593f9", "230 37 147", "0xe6, 0x25"} {
		if strings.Contains(got, leak) {
			t.Errorf("printed %s", got)
		}
	}
}

func TestGeneratedKeysLoad(t *testing.T) {
	var lines []string
	for number := -1; number <= 32; number++ {
		line, err := publicid.GenerateKey(number)
		if errors.Is(err, publicid.ErrBadKey) != (number < 0 || number > 31) {
			t.Errorf("number %d: %v", number, err)
		}
		lines = append(lines, line)
	}
	if keys, err := publicid.ParseKeys(strings.Join(lines, "\n")); err != nil || !strings.HasSuffix(keys.String(), "30 31]") {
		t.Errorf("ParseKeys = %v, %v", keys, err)
	}
}

func FuzzParseKeys(f *testing.F) {
	f.Add(goodKey + "," + otherKey)
	f.Add(goodKey + "x")
	f.Fuzz(func(t *testing.T, text string) {
		keys, err := publicid.ParseKeys(text)
		if err != nil {
			if !errors.Is(err, publicid.ErrBadKey) || strings.Contains(err.Error(), goodSecret[:6]) {
				t.Fatal(err)
			}
			return
		}
		c, _ := publicid.New("ord", keys)
		s, _ := c.Encode(7)
		if id, err := c.Decode(s); id != 7 || err != nil {
			t.Fatalf("7 came back as %v, %v", id, err)
		}
	})
}

func TestPublishedKeysAreKnownUnderAnyNumber(t *testing.T) {
	own, _ := publicid.GenerateKey(7)
	if keys, err := publicid.ParseKeys(own); err != nil || keys.RefusePublished() != nil {
		t.Errorf("a new key: %v, %v", err, keys.RefusePublished())
	}
	for _, key := range loadVectors(t).Keys {
		keys, err := publicid.ParseKeys(own + "\n9:" + strings.ToUpper(key.Secret))
		if err != nil {
			t.Fatal(err)
		}
		if err := keys.RefusePublished(); !errors.Is(err, publicid.ErrBadKey) || !strings.Contains(err.Error(), "key 9") {
			t.Errorf("the secret of vector %d: %v", key.Number, err)
		}
	}
}
