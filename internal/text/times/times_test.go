package times

import (
	"errors"
	"testing"
	"time"
)

func TestReadingTimes(t *testing.T) {
	zone := func(name string) *time.Location {
		z, err := ParseZone(name)
		if err != nil {
			t.Fatal(err)
		}
		return z
	}
	var (
		bare   Reader
		utc    = Reader{Zone: zone("utc")}
		berlin = Reader{Zone: zone("Europe/Berlin")}
	)
	for _, c := range []struct {
		r          Reader
		text, want string
		err        error
	}{
		{r: bare, text: "2024-03-01T09:30:00Z", want: "2024-03-01T09:30:00Z"},
		{r: bare, text: "2024-03-01 09:30:00.123456+01", want: "2024-03-01T08:30:00.123456Z"},
		{r: bare, text: "2024-03-01 09:30:00,5 -03:30", want: "2024-03-01T13:00:00.5Z"},
		{r: bare, text: "2024-03-01 09:30:00 +0100 CET", want: "2024-03-01T08:30:00Z"},
		{r: bare, text: "1890-03-01 00:53:28+00:53:28", want: "1890-03-01T00:00:00Z"},
		{r: berlin, text: "2024-03-01 9:30 utc", want: "2024-03-01T09:30:00Z"},
		{r: utc, text: "2024/3/1", want: "2024-03-01T00:00:00Z"},
		{r: utc, text: "01.03.2024 09:30", want: "2024-03-01T09:30:00Z"},
		{r: utc, text: "01-MAR-2024", want: "2024-03-01T00:00:00Z"},
		{r: utc, text: "March 1, 2024, 12:05\u202fAM", want: "2024-03-01T00:05:00Z"},
		{r: Reader{Zone: zone("-05:00"), Order: "mdy"}, text: "3/1/2024 12:05:00 PM", want: "2024-03-01T17:05:00Z"},
		{r: Reader{Zone: time.UTC, Order: "dmy"}, text: "3/1/2024 1:05 pm", want: "2024-01-03T13:05:00Z"},
		{r: Reader{Unit: "s"}, text: "1709285400.25", want: "2024-03-01T09:30:00.25Z"},
		{r: Reader{Unit: "ms"}, text: "1709285400123.0", want: "2024-03-01T09:30:00.123Z"},
		{r: Reader{Unit: "ns"}, text: "1709285400000000001", want: "2024-03-01T09:30:00.000000001Z"},
		{r: berlin, text: "2024-07-01 12:00", want: "2024-07-01T10:00:00Z"},
		{r: berlin, text: "2024-03-31 03:00", want: "2024-03-31T01:00:00Z"},
		{r: Reader{Zone: berlin.Zone, Repeated: First}, text: "2024-10-27 02:30", want: "2024-10-27T00:30:00Z"},
		{r: Reader{Zone: berlin.Zone, Repeated: Second}, text: "2024-10-27 02:30", want: "2024-10-27T01:30:00Z"},
		{r: Reader{Zone: zone("America/Havana")}, text: "2024-11-03", want: "2024-11-03T04:00:00Z"},
		{r: utc, text: "05-MAR-24 02.07.09.123000000 PM", want: "2024-03-05T14:07:09.123Z"},
		{r: bare, text: "05-MAR-24 02.07.09.123000000 PM +01:00", want: "2024-03-05T13:07:09.123Z"},
		{r: bare, text: "05-MAR-24 02.07.09 AM AMERICA/NEW_YORK", want: "2024-03-05T07:07:09Z"},
		{r: bare, text: "2024-03-05 14:07:09.123 America/New_York", want: "2024-03-05T19:07:09.123Z"},
		{r: bare, text: "2024-03-05T14:07:09+01:00[Europe/Paris]", want: "2024-03-05T13:07:09Z"},
		{r: bare, text: "Tue Mar 05 2024 14:07:09 GMT+0100 (Central European Standard Time)", want: "2024-03-05T13:07:09Z"},
		{r: bare, text: "Tue, 05 Mar 2024 14:07:09 GMT", want: "2024-03-05T14:07:09Z"},
		{r: bare, text: "2024-03-05 14:07 GMT +01:00", want: "2024-03-05T13:07:00Z"},
		{r: bare, text: "20240305T140709Z", want: "2024-03-05T14:07:09Z"},
		{r: utc, text: "20240305", want: "2024-03-05T00:00:00Z"},
		{r: Reader{Zone: time.UTC, Unit: Spreadsheet}, text: "20240305", want: "2024-03-05T00:00:00Z"},
		{r: utc, text: "20240305140709", want: "2024-03-05T14:07:09Z"},
		{r: utc, text: "Mar  5 2024  2:07PM", want: "2024-03-05T14:07:00Z"},
		{r: utc, text: "5. 3. 2024", want: "2024-03-05T00:00:00Z"},
		{r: Reader{Zone: time.UTC, Order: MonthFirst}, text: "3/5/24 14:07", want: "2024-03-05T14:07:00Z"},
		{r: Reader{Zone: berlin.Zone, Unit: Spreadsheet}, text: "45356.588298611", want: "2024-03-05T13:07:09Z"},
		{r: Reader{Zone: time.UTC, Unit: Spreadsheet}, text: "45356,5", want: "2024-03-05T12:00:00Z"},
		{r: berlin, text: "2024-10-27 03:00", want: "2024-10-27T02:00:00Z"},
		{r: Reader{Zone: zone("America/Sao_Paulo")}, text: "2018-11-04", want: "2018-11-04T03:00:00Z"},

		{r: berlin, text: "2024-03-31 02:30", err: ErrSkipped},
		{r: bare, text: "2024-03-01 09:30:00", err: ErrNoZone},
		{r: utc, text: "01/03/2024", err: ErrOrder},
		{r: utc, text: "1709285400", err: ErrNumber},
		{r: Reader{Unit: "ms"}, text: "1709285400", err: ErrScale},
		{r: Reader{Unit: "s"}, text: "1709285400000", err: ErrScale},
		{r: utc, text: "2023-02-29", err: ErrNoSuch},
		{r: utc, text: "0000-00-00 00:00:00", err: ErrNoSuch},
		{r: utc, text: "2024-03-01 13:00 PM", err: ErrNoSuch},
		{r: utc, text: "2024-03-01 09:30 IST", err: ErrZoneName},
		{r: utc, text: "2024-03-01 09:30:00+01 BC", err: ErrZoneName},
		{r: utc, text: "1/3/24", err: ErrOrder},
		{r: utc, text: "25/03/2024", err: ErrOrder},
		{r: Reader{Zone: time.UTC, Order: MonthFirst}, text: "25/03/2024", err: ErrNoSuch},
		{r: berlin, text: "2024-10-27 02:30", err: ErrRepeated},
		{r: bare, text: "2024-11-03 01:30 America/New_York", err: ErrRepeated},
		{r: utc, text: "45356.588298611", err: ErrSerial},
		{r: Reader{Unit: Spreadsheet}, text: "45356", err: ErrNoZone},
		{r: Reader{Zone: time.UTC, Unit: Spreadsheet}, text: "1709285400", err: ErrScale},
		{r: utc, text: "2024-03-01 09:30 UTC 2", err: ErrZoneName},
		{r: utc, text: "1.70929E+12", err: ErrNoTime},
		{r: utc, text: "infinity", err: ErrNoTime},
	} {
		got, err := c.r.Read(c.text)
		if !errors.Is(err, c.err) || err == nil && got.UTC().Format(time.RFC3339Nano) != c.want {
			t.Errorf("%q is %v, %v; want %s, %v", c.text, got.UTC(), err, c.want, c.err)
		}
	}
}

// Whatever is read must come out the same when it is written as RFC 3339 and read again.
func FuzzRead(f *testing.F) {
	for _, seed := range []string{"2024-03-05T14:07:09.1+01:00", "05-MAR-24 02.07.09 PM", "3/5/24 1:07pm UTC", "45356.5"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		r := Reader{Zone: time.UTC, Order: MonthFirst, Unit: Spreadsheet}
		first, err := r.Read(text)
		if year := first.UTC().Year(); err != nil || year < 0 || year > 9999 {
			return
		}
		if again, err := r.Read(first.UTC().Format(time.RFC3339Nano)); err != nil || !again.Equal(first) {
			t.Errorf("%q is %v, which reads back as %v, %v", text, first, again, err)
		}
	})
}
