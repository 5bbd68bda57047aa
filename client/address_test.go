package client

import (
	"fmt"
	"strings"
	"testing"
)

func TestParseAddresses(t *testing.T) {
	got, err := parseAddresses([]string{" Firn.Example ", "firn.example:8471", "", "10.0.0.1:9", "::1", "[::2]", "[fe80::1%Eth0]:7"})
	if want := "[firn.example:8471 10.0.0.1:9 [::1]:8471 [::2]:8471 [fe80::1%Eth0]:7]"; err != nil || fmt.Sprint(got) != want {
		t.Errorf("got %v, %v; want %s", got, err, want)
	}
	for text, says := range map[string]string{
		" ": "no server address", "http://a:8470": "not a URL", "user:hunter2@a": "not a URL",
		"a:0": "port", "a:65536": "port", "a:grpc": "port", "a:": "port", ":8471": "not one", "a:1,b:2": "not one", "a b": "not one",
	} {
		if _, err := parseAddresses([]string{text}); err == nil || !strings.Contains(err.Error(), says) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: got %v, want %q", text, err, says)
		}
	}
	if _, err := parseAddresses(make([]string, 1001)); err == nil || !strings.Contains(err.Error(), "limit is 1000") {
		t.Errorf("1,001 addresses: %v", err)
	}
}
