package decode

import (
	"testing"
	"time"

	"github.com/firnid/firn"
)

func TestErasWithoutANamespace(t *testing.T) {
	tsid, err := firn.ParseLayout("tsid")
	if err != nil {
		t.Fatal(err)
	}
	cut := time.Date(2026, 6, 1, 0, 0, 0, 0, time.UTC)
	_, above, _ := firn.Layout{}.Bounds(cut, cut.Add(time.Millisecond))
	d := Decoder{Layout: tsid, Eras: firn.Eras{{}, {Layout: tsid, Floor: above, Start: cut}}, Now: cut}
	for made, want := range map[time.Time]firn.Layout{cut: {}, cut.Add(time.Millisecond): tsid} {
		id, _ := want.Compose(firn.Fields{Time: made})
		if r, err := d.Decode(FromInt64(id)); err != nil || !r.Time.Equal(made) || d.LayoutAt(made) != want {
			t.Errorf("the ID of %v decodes to %+v, %v, and the layout then was %v", made, r, err, d.LayoutAt(made))
		}
	}
}
