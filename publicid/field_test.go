package publicid_test

import (
	"bytes"
	"encoding/gob"
	"encoding/json"
	"errors"
	"fmt"
	"testing"

	"github.com/firnid/firn/publicid"
)

type order struct {
	ID       publicid.ID[order]    `json:"id"`
	Customer publicid.ID[customer] `json:"customer,omitzero"`
}

type (
	customer struct{}
	unloaded struct{}
)

var fieldKeys = func() publicid.Keys {
	key, _ := publicid.GenerateKey(1)
	keys, _ := publicid.ParseKeys(key)
	return keys
}()

func codecOf(prefix string) *publicid.Codec {
	codec, _ := publicid.New(prefix, fieldKeys)
	return codec
}

func (order) Codec() *publicid.Codec    { return codecOf("ord") }
func (customer) Codec() *publicid.Codec { return codecOf("cus") }
func (unloaded) Codec() *publicid.Codec { return nil }

func TestFieldIsPublicInTextAndRawInSQL(t *testing.T) {
	public, err := codecOf("ord").Encode(42)
	if err != nil {
		t.Fatal(err)
	}
	want := order{ID: publicid.From[order](42)}
	text, err := json.Marshal(want)
	if err != nil || string(text) != `{"id":"`+public+`"}` || fmt.Sprint(want.ID) != public {
		t.Errorf("written as %s and %v, %v", text, want.ID, err)
	}
	var fromJSON, fromGob, fromSQL order
	var stored bytes.Buffer
	value, err := want.ID.Value()
	err = errors.Join(err, json.Unmarshal(text, &fromJSON), fromSQL.ID.Scan(value), gob.NewEncoder(&stored).Encode(want), gob.NewDecoder(&stored).Decode(&fromGob))
	if err != nil || value != int64(42) || fromJSON != want || fromGob != want || fromSQL.ID.Raw() != 42 {
		t.Errorf("came back as %v, %v and %v (from %v), %v", fromJSON, fromGob, fromSQL, value, err)
	}

	for input, cause := range map[string]error{`{"id":"42"}`: publicid.ErrInvalid, `{"customer":"` + public + `"}`: publicid.ErrPrefix, `{"id":42}`: nil} {
		got := want
		if err := json.Unmarshal([]byte(input), &got); err == nil || cause != nil && !errors.Is(err, cause) || got != want {
			t.Errorf("%s gave %v, %v", input, got, err)
		}
	}
}

func TestFieldWithoutACodecShowsNothing(t *testing.T) {
	for _, id := range []fmt.Stringer{publicid.From[unloaded](42), publicid.From[publicid.Kind](42)} {
		if text, err := json.Marshal(id); err == nil || id.String() != "invalid" {
			t.Errorf("written as %s and %v", text, id)
		}
	}
}
