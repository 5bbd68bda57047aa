package secretfile

import (
	"encoding/binary"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"
)

func write(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func wide(order binary.AppendByteOrder, s string) string {
	var b []byte
	for _, unit := range utf16.Encode([]rune(s)) {
		b = order.AppendUint16(b, unit)
	}
	return string(b)
}

func TestEveryWayOfSavingGivesTheSameLines(t *testing.T) {
	want := []string{"first secret", "sécond🔑"}
	const windows = "first secret\r\nsécond🔑\r\n"
	for name, content := range map[string]string{
		"clean":            "first secret\nsécond🔑",
		"CRLF":             windows,
		"CR":               "first secret\rsécond🔑\r",
		"BOM":              "\ufeff" + windows,
		"joined":           "\ufefffirst secret\n\ufeffsécond🔑\n",
		"blank and padded": "\n  first secret\t\n \n\nsécond🔑 \n\n",
		"UTF-16LE":         wide(binary.LittleEndian, "\ufeff"+windows),
		"UTF-16BE":         wide(binary.BigEndian, "\ufeff"+windows),
	} {
		path := write(t, content)
		if got, err := Lines(path); err != nil || !slices.Equal(got, want) {
			t.Errorf("%s: Lines = %q, %v", name, got, err)
		}
		if got, err := Text(path); err != nil || got != strings.Join(want, "\n") {
			t.Errorf("%s: Text = %q, %v", name, got, err)
		}
	}
}

func TestRefusalsNameTheCauseAndNotTheContent(t *testing.T) {
	for _, c := range []struct{ content, cause string }{
		{"", "is empty"},
		{"\ufeff \r\n", "is empty"},
		{"hunter2\xe9", "not UTF-8"},
		{"hunter2\x00", "not UTF-8"},
		{wide(binary.LittleEndian, "hunter2"), "byte order mark"},
		{wide(binary.LittleEndian, "\ufeffhunter2") + "x", "not UTF-8"},
		{wide(binary.LittleEndian, "\ufeffhunter2") + "\x00\xd8", "not UTF-8"},
		{strings.Repeat("hunter2\n", MaxSize/8+1), "larger than 1048576 bytes"},
	} {
		path := write(t, c.content)
		_, err := Text(path)
		if err == nil || !strings.Contains(err.Error(), c.cause) || !strings.Contains(err.Error(), path) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%.20q: error %v, want %q", c.content, err, c.cause)
		}
	}
	if _, err := Lines(filepath.Join(t.TempDir(), "absent")); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("absent file: %v", err)
	}
	if _, err := Lines(t.TempDir()); err == nil {
		t.Error("a directory was read")
	}
}
