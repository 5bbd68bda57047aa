//go:build unix

package clients_test

import (
	"io"
	"net/http"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/firnid/firn/internal/testkit/idserver"
	"github.com/firnid/firn/internal/testkit/need"
)

// A restored process sees its wall clock leap while its monotonic clock does
// not. libfaketime shows the drivers that, and leaves the machine's clock alone.
func TestResumeFromASnapshot(t *testing.T) {
	t.Parallel()
	libraries, err := filepath.Glob("/usr/lib/*/faketime/libfaketimeMT.so.1")
	check(t, err)
	if len(libraries) == 0 {
		need.Missing(t, "libfaketime", "run clients/install")
	}
	offset, store := writeFile(t, "+0"), newStore(t)
	ds := startDriversWith(t, overHTTP, []string{
		"LD_PRELOAD=" + libraries[0], "FAKETIME_TIMESTAMP_FILE=" + offset, "FAKETIME_NO_CACHE=1",
		"FAKETIME_DONT_FAKE_MONOTONIC=1", "FAKETIME_FORCE_MONOTONIC_FIX=0",
	})
	s := serve(t, store)
	createCounter(t, store, "orders")
	ds.each("fills its buffers", func(d *driver) {
		d.open(patient, []*server{s})
		// A busy machine can look like a leap too, so this may take another try.
		idserver.Eventually(d, "a number comes from the buffer", func() bool {
			d.ids(series, "buffered", "orders")
			fresh := d.ids(once, "next", "orders")[0]
			return d.ids(once, "buffered", "orders")[0] < fresh
		})
		d.ids(series, "next")
	})

	// One server's IDs and numbers rise, so whatever is in a buffer now is below these.
	var lastID, lastNumber int64
	drivers{t, ds.all[:1]}.each("notes where the server stands", func(d *driver) {
		lastID, lastNumber = d.ids(once, "batch", "1")[0], d.ids(once, "next", "orders")[0]
	})
	idserver.Replace(t, offset, "+1h")
	ds.each("drops them", func(d *driver) {
		if id := d.ids(once, "next")[0]; id < lastID {
			d.Errorf("ID %d is from before the resume", id)
		}
		if number := d.ids(once, "buffered", "orders")[0]; number < lastNumber {
			d.Errorf("number %d is from before the resume", number)
		}
	})
}

// holdRefill opens a client and empties its buffer. It returns once the refill
// has reached a proxy, which holds it until release and then refuses it.
func holdRefill(d *driver, s *server, timeout time.Duration) (release func()) {
	var requests atomic.Int32
	held, released := make(chan struct{}), make(chan struct{})
	front := impostor(d, func(w http.ResponseWriter, r *http.Request) {
		if requests.Add(1) != 2 {
			proxyTo(s).ServeHTTP(w, r)
			return
		}
		_, _ = io.Copy(io.Discard, r.Body) // Until then, the context does not end with the connection.
		close(held)
		select {
		case <-released:
		case <-r.Context().Done():
		}
		w.WriteHeader(http.StatusForbidden)
	})
	d.open(timeout, []*server{front})
	d.ids(once, "next") // The first batch has one ID.
	<-held
	return func() { close(released) }
}

func TestACallOutlivesAnEarlierRefill(t *testing.T) {
	t.Parallel()
	ds, s := startDrivers(t, overHTTP...), serve(t, newStore(t))
	ds.each("that is refused", func(d *driver) {
		release := holdRefill(d, s, 4*patient)
		time.AfterFunc(300*time.Millisecond, release)
		d.ids(once, "next")
	})
	ds.each("that ran out of time in a freeze", func(d *driver) {
		const timeout = hasty + slack
		defer holdRefill(d, s, timeout)()
		check(d, d.process.Pause())
		// The call waits in the driver's input, so its own time begins with the thaw.
		thawed := make(chan error, 1)
		time.AfterFunc(timeout, func() { thawed <- d.process.Resume() })
		d.ids(once, "next")
		check(d, <-thawed)
	})
}
