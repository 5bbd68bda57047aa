package callers

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/firnid/firn/internal/backend/secretfile"
	file "github.com/firnid/firn/internal/service/callers"
)

// addTo replaces the file in one step with one that also has c. It calls
// announce just before, so that no caller is added whose token was not seen.
func addTo(path string, c *file.Caller, announce func() error) (err error) {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	// The new file is also the lock, which keeps two commands from losing a caller.
	next, err := create(path + ".new")
	if err != nil {
		return err
	}
	defer func() {
		if err != nil {
			next.Close()
			os.Remove(next.Name())
		}
	}()
	text, err := secretfile.Read(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if text, err = withCaller(text, c); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	if info, err := os.Stat(path); err == nil {
		if err := next.Chmod(info.Mode().Perm()); err != nil {
			return err
		}
	}
	_, err = next.WriteString(text)
	if err = cmp.Or(err, next.Sync(), next.Close()); err != nil {
		return err
	}
	if err := announce(); err != nil {
		return err
	}
	return os.Rename(next.Name(), path)
}

func create(path string) (*os.File, error) {
	for deadline := time.Now().Add(5 * time.Second); ; time.Sleep(20 * time.Millisecond) {
		f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644) // digests are no secret
		if !errors.Is(err, fs.ErrExist) {
			return f, err
		}
		if time.Now().After(deadline) {
			return nil, fmt.Errorf("%s is in the way; remove it unless another `firn callers add` is running", path)
		}
	}
}

var (
	content   = regexp.MustCompile(`(?m)^[ \t]*[^#\s]`)
	emptyList = regexp.MustCompile(`(?m)^callers:([ \t]*\[[ \t]*\])?`)
	firstItem = regexp.MustCompile(`(?m)^( *)-\s`)
)

// withCaller appends to the text, which keeps its comments and its layout.
func withCaller(text string, c *file.Caller) (string, error) {
	crlf := strings.Contains(text, "\r\n")
	text = strings.ReplaceAll(text, "\r\n", "\n")
	if text != "" && !strings.HasSuffix(text, "\n") {
		text += "\n"
	}
	if !content.MatchString(text) {
		text += "callers:\n"
	} else if content.MatchString(emptyList.ReplaceAllString(text, "")) {
		before, err := file.Parse(text, nil)
		if err != nil {
			return "", err
		}
		if before.ByName(c.Name) != nil {
			return "", fmt.Errorf("there is already a caller named %s; edit its entry, or choose another name", c.Name)
		}
	}
	indent := "  "
	if m := firstItem.FindStringSubmatch(text); m != nil {
		indent = m[1]
	}
	text = emptyList.ReplaceAllString(text, "callers:")
	for _, line := range entry(c) {
		text += indent + line + "\n"
	}
	after, err := file.Parse(text, nil)
	if err == nil && after.ByName(c.Name) == nil {
		err = errors.New("the list must end the file")
	}
	if err != nil {
		return "", fmt.Errorf("cannot add to the end of its list of callers: %w", err)
	}
	if crlf {
		text = strings.ReplaceAll(text, "\n", "\r\n")
	}
	if len(text) > secretfile.MaxSize {
		return "", fmt.Errorf("it would pass the limit of %d bytes", secretfile.MaxSize)
	}
	return text, nil
}

// entry writes each value as JSON, which YAML never takes for anything else.
func entry(c *file.Caller) []string {
	g := c.Allow[0]
	lines := []string{"- name: " + strconv.Quote(c.Name)}
	lines = appendList(lines, "  token_sha256", c.TokenSHA256)
	lines = appendList(lines, "  certificate_names", c.CertificateNames)
	lines = append(lines, "  allow:", "    - namespace: "+strconv.Quote(g.Namespace))
	lines = appendList(lines, "      actions", g.Actions)
	lines = appendList(lines, "      counters", g.Counters)
	if c.IDsPerSecond > 0 {
		lines = append(lines, "  ids_per_second: "+strconv.Itoa(c.IDsPerSecond))
	}
	if c.KeysPerDay != file.DefaultKeysPerDay {
		lines = append(lines, "  keys_per_day: "+strconv.Itoa(c.KeysPerDay))
	}
	return append(lines, "  max_block: "+strconv.Itoa(c.MaxBlock))
}

func appendList[T ~string](lines []string, key string, items []T) []string {
	if len(items) == 0 {
		return lines
	}
	value, _ := json.Marshal(items) // strings cannot fail
	return append(lines, key+": "+string(value))
}
