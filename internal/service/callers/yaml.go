package callers

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"strings"

	"sigs.k8s.io/yaml"
)

// splitEntries returns each caller of a file, undecoded, so that a fault in one spares the others.
func splitEntries(text string) ([]json.RawMessage, error) {
	// YAML takes a no-break space for a letter, and may then read the file as something else.
	if err := findPastingFault(text, noBreakSpace); err != nil {
		return nil, err
	}
	var file struct {
		Callers []json.RawMessage `json:"callers"`
	}
	if err := yaml.UnmarshalStrict([]byte(text), &file); err != nil {
		return nil, cmp.Or(findPastingFault(text, fence, tab), plain(err))
	}
	if file.Callers == nil {
		return nil, errors.New("there is no list of callers; " +
			"`firn callers add` starts one, and `callers: []` admits nobody")
	}
	return file.Callers, nil
}

// pastingFault is what copying from a web page or a chat leaves in a line, unseen or unnoticed.
type pastingFault struct {
	pattern *regexp.Regexp
	advice  string
}

var (
	fence = pastingFault{regexp.MustCompile("^\\s*(```|~~~)"), "is a Markdown fence, which is not YAML; delete it"}
	tab   = pastingFault{regexp.MustCompile(`^[ -]*\t`), "is indented with a tab; YAML takes only spaces"}

	// At the edge of a quoted value it does no harm, since values are trimmed.
	noBreakSpace = pastingFault{
		regexp.MustCompile(`(^[ \t-]*|^[^"'#]*[:,])[\x{a0}\x{2007}\x{202f}]`),
		"has a no-break space, which only looks like a space; type the line's spaces again",
	}
)

// findPastingFault never quotes the line, which could hold a misplaced token.
func findPastingFault(text string, faults ...pastingFault) error {
	for i, line := range strings.Split(text, "\n") {
		for _, fault := range faults {
			if fault.pattern.MatchString(line) {
				return fmt.Errorf("line %d %s", i+1, fault.advice)
			}
		}
	}
	return nil
}

var decoderNoise = regexp.MustCompile(`(error (converting YAML to|unmarshaling) JSON|while decoding JSON|json|yaml): `)

// plain words a decoder's error for someone who wrote YAML, not JSON or Go.
func plain(err error) error {
	if err == nil {
		return nil
	}
	wrong, ok := errors.AsType[*json.UnmarshalTypeError](err)
	if !ok {
		return errors.New(decoderNoise.ReplaceAllString(err.Error(), ""))
	}
	want := "made of `key: value` lines"
	switch wrong.Type.Kind() {
	case reflect.Slice:
		want = "a list, as in [a, b]"
	case reflect.String:
		want = "text; put it in quotes"
	case reflect.Int:
		want = "a whole number"
	}
	return fmt.Errorf("%s must be %s", cmp.Or(wrong.Field, "it"), want)
}
