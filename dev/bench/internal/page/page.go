// Package page rewrites the marked blocks of a Markdown page, so that its
// figures come from a benchmark and not from a keyboard.
package page

import (
	"fmt"
	"os"
	"strings"
)

// Replace puts markdown between <!-- bench:name --> and <!-- /bench:name -->.
func Replace(path, name, markdown string) error {
	before, after, err := cut(path, name)
	if err != nil {
		return err
	}
	return os.WriteFile(path, []byte(before+"\n"+strings.TrimSpace(markdown)+"\n"+after), 0o644)
}

// Check reports why [Replace] would fail, before a long run is spent on it.
func Check(path, name string) error {
	_, _, err := cut(path, name)
	return err
}

// cut returns the text on either side of a block's content.
func cut(path, name string) (before, after string, err error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return "", "", err
	}
	text, opening, closing := string(data), "<!-- bench:"+name+" -->", "<!-- /bench:"+name+" -->"
	start, end := strings.Index(text, opening), strings.Index(text, closing)
	if strings.Count(text, opening) != 1 || strings.Count(text, closing) != 1 || end < start {
		return "", "", fmt.Errorf("%s must have %s once, and after it %s once", path, opening, closing)
	}
	return text[:start+len(opening)], text[end:], nil
}
