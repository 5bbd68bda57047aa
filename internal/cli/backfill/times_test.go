package backfill

import (
	"errors"
	"testing"
	"time"
)

func TestReadingTimes(t *testing.T) {
	zone := func(name string) *time.Location {
		z, err := parseZone(name)
		if err != nil {
			t.Fatal(err)
		}
		return z
	}
	var (
		bare   timeReader
		utc    = timeReader{zone: zone("utc")}
		berlin = timeReader{zone: zone("Europe/Berlin")}
	)
	for _, c := range []struct {
		r          timeReader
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
		{r: timeReader{zone: zone("-05:00"), order: "mdy"}, text: "3/1/2024 12:05:00 PM", want: "2024-03-01T17:05:00Z"},
		{r: timeReader{zone: time.UTC, order: "dmy"}, text: "3/1/2024 1:05 pm", want: "2024-01-03T13:05:00Z"},
		{r: timeReader{unit: time.Second}, text: "1709285400.25", want: "2024-03-01T09:30:00.25Z"},
		{r: timeReader{unit: time.Millisecond}, text: "1709285400123.0", want: "2024-03-01T09:30:00.123Z"},
		{r: timeReader{unit: time.Nanosecond}, text: "1709285400000000001", want: "2024-03-01T09:30:00.000000001Z"},
		{r: berlin, text: "2024-07-01 12:00", want: "2024-07-01T10:00:00Z"},
		{r: berlin, text: "2024-03-31 03:00", want: "2024-03-31T01:00:00Z"},
		{r: berlin, text: "2024-10-27 02:30", want: "2024-10-27T00:30:00Z"},
		{r: berlin, text: "2024-10-27 03:00", want: "2024-10-27T02:00:00Z"},
		{r: timeReader{zone: zone("America/Sao_Paulo")}, text: "2018-11-04", want: "2018-11-04T03:00:00Z"},

		{r: berlin, text: "2024-03-31 02:30", err: errLeapt},
		{r: bare, text: "2024-03-01 09:30:00", err: errNoZone},
		{r: utc, text: "01/03/2024", err: errOrder},
		{r: utc, text: "1709285400", err: errUnit},
		{r: timeReader{unit: time.Millisecond}, text: "1709285400", err: errScale},
		{r: timeReader{unit: time.Second}, text: "1709285400000", err: errScale},
		{r: utc, text: "2023-02-29", err: errNoSuch},
		{r: utc, text: "0000-00-00 00:00:00", err: errNoSuch},
		{r: utc, text: "2024-03-01 13:00 PM", err: errNoSuch},
		{r: utc, text: "2024-03-01 09:30 IST", err: errNoTime},
		{r: utc, text: "2024-03-01 09:30:00+01 BC", err: errNoTime},
		{r: utc, text: "1/3/24", err: errNoTime},
		{r: utc, text: "1.70929E+12", err: errNoTime},
		{r: utc, text: "infinity", err: errNoTime},
	} {
		got, err := c.r.read([]byte(c.text))
		if !errors.Is(err, c.err) || err == nil && got.UTC().Format(time.RFC3339Nano) != c.want {
			t.Errorf("%q is %v, %v; want %s, %v", c.text, got.UTC(), err, c.want, c.err)
		}
	}
}
