package firn_test

import (
	"context"
	"encoding/json"
	"fmt"
	"testing"

	"github.com/firnid/firn"
	"github.com/firnid/firn/firntest"
)

type PaymentID struct{ firn.ID }

func ExampleTyped() {
	id, err := firn.NextAs[PaymentID](context.Background(), firntest.After(9007199254740992))
	text, _ := json.Marshal(map[string]PaymentID{"id": id})
	fmt.Println(id, string(text), err)
	// Output: 9007199254740993 {"id":"9007199254740993"} <nil>
}

func TestTypedIDsKeepTheirForms(t *testing.T) {
	type RefundID PaymentID // unlike a type made from firn.ID, this keeps the methods
	want := must(firn.ParseAs[RefundID]("9007199254740993"))
	var got map[RefundID]RefundID
	text := must(json.Marshal(map[RefundID]RefundID{want: want}))
	if must(0, json.Unmarshal(text, &got)); got[want] != want || string(text) != `{"9007199254740993":"9007199254740993"}` {
		t.Errorf("%s came back as %v", text, got)
	}
	var scanned RefundID
	if must(0, scanned.Scan(must(want.Value()))); scanned != want {
		t.Errorf("scanned %v", scanned)
	}
	_, err := firn.ParseAs[RefundID]("x")
	wantError(t, err, firn.ErrInvalidID, "not a digit")
	_, err = firn.NextAs[RefundID](t.Context(), nil)
	wantError(t, err, nil, "nil")
}
