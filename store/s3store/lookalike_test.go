package s3store

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/firnid/firn/internal/testkit/bucket"
	"github.com/firnid/firn/store"
)

// through opens a store whose requests go to handle.
func through(t *testing.T, server *bucket.Server, handle func(w http.ResponseWriter, r *http.Request, relay relay)) *Store {
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		handle(w, r, func(w http.ResponseWriter) {
			out, _ := http.NewRequestWithContext(r.Context(), r.Method, "http://"+server.Addr()+r.RequestURI, bytes.NewReader(body))
			out.Host, out.Header, out.Close = r.Host, r.Header, true // The signature covers the host.
			reply, err := http.DefaultTransport.RoundTrip(out)
			if err != nil {
				http.Error(w, err.Error(), http.StatusBadGateway)
				return
			}
			defer reply.Body.Close()
			for name, values := range reply.Header {
				if _, set := w.Header()[name]; !set {
					w.Header()[name] = values
				}
			}
			w.WriteHeader(reply.StatusCode)
			_, _ = io.Copy(w, reply.Body)
		})
	}))
	t.Cleanup(front.Close)
	return open(t, bucket.URL(front.Listener.Addr().String(), strings.ToLower(t.Name())))
}

// relay passes a request on to the real server, and writes its reply.
type relay func(http.ResponseWriter)

func refuse(w http.ResponseWriter, status int, code string) {
	w.Header().Set("Content-Type", "application/xml")
	w.WriteHeader(status)
	_, _ = io.WriteString(w, "<Error><Code>"+code+"</Code><Message>"+code+"</Message></Error>")
}

// TestOddServers makes MinIO answer as Amazon S3 may, and as faulty servers and proxies do.
func TestOddServers(t *testing.T) {
	t.Parallel()
	server := bucket.MinIO.New(t)

	t.Run("OneRaceIsLost", func(t *testing.T) {
		var once sync.Once
		st := through(t, server, func(w http.ResponseWriter, r *http.Request, relay relay) {
			reply := httptest.NewRecorder()
			relay(reply)
			if reply.Code == http.StatusPreconditionFailed && r.Header.Get("If-Match") != "" {
				once.Do(func() { reply.Code = http.StatusOK })
				reply.Header().Set("ETag", `"another"`)
			}
			for name, values := range reply.Header() {
				w.Header()[name] = values
			}
			w.WriteHeader(reply.Code)
			_, _ = reply.Body.WriteTo(w)
		})
		wantUnusable(t, st.Probe(t.Context()), "2 racing writes of one version succeeded")
	})

	t.Run("ReadsAreStale", func(t *testing.T) {
		st := through(t, server, func(w http.ResponseWriter, r *http.Request, relay relay) {
			if r.Method == http.MethodGet {
				refuse(w, http.StatusNotFound, "NoSuchKey")
				return
			}
			relay(w)
		})
		wantUnusable(t, st.Probe(t.Context()), "a read did not return the write")
	})

	t.Run("RaceAnswers409", func(t *testing.T) {
		var refusals atomic.Int64
		st := through(t, server, func(w http.ResponseWriter, r *http.Request, relay relay) {
			if r.Method == http.MethodPut && refusals.Add(-1) >= 0 {
				refuse(w, http.StatusConflict, "ConditionalRequestConflict")
				return
			}
			relay(w)
		})
		refusals.Store(1)
		check(t, create(t, st, "k"))
		refusals.Store(1)
		if err := create(t, st, "k"); !errors.Is(err, store.ErrConflict) {
			t.Errorf("after its rival won: got %v, want a conflict", err)
		}
		refusals.Store(swapAttempts)
		if err := create(t, st, "new"); err == nil || errors.Is(err, store.ErrConflict) || errors.Is(err, store.ErrUnusable) {
			t.Errorf("while nobody wins: got %v, want a passing error", err)
		}
	})

	t.Run("LandedWriteAnswers500", func(t *testing.T) {
		var failed atomic.Bool
		st := through(t, server, func(w http.ResponseWriter, _ *http.Request, relay relay) {
			if failed.Swap(true) {
				relay(w)
				return
			}
			relay(httptest.NewRecorder())
			refuse(w, http.StatusInternalServerError, "InternalError")
		})
		if err := create(t, st, "k"); err == nil || errors.Is(err, store.ErrConflict) || errors.Is(err, store.ErrUnusable) {
			t.Errorf("got %v, want a passing error", err)
		}
	})

	t.Run("ReadAnswers503", func(t *testing.T) {
		var failed atomic.Bool
		check(t, get(t, through(t, server, func(w http.ResponseWriter, _ *http.Request, relay relay) {
			if failed.Swap(true) {
				relay(w)
				return
			}
			refuse(w, http.StatusServiceUnavailable, "SlowDown")
		})))
	})

	t.Run("ProxyAnswers404", func(t *testing.T) {
		st := through(t, server, func(w http.ResponseWriter, r *http.Request, _ relay) { http.NotFound(w, r) })
		if err := get(t, st); !errors.Is(err, errNotS3) {
			t.Errorf("got %v, want %v", err, errNotS3)
		}
	})

	t.Run("NoDate", func(t *testing.T) {
		wantUnusable(t, get(t, through(t, server, func(w http.ResponseWriter, _ *http.Request, relay relay) {
			w.Header()["Date"] = nil
			relay(w)
		})), "no Date header")
	})

	t.Run("ServerClockDecides", func(t *testing.T) {
		var ahead atomic.Int64
		st := through(t, server, func(w http.ResponseWriter, _ *http.Request, relay relay) {
			w.Header().Set("Date", time.Now().Add(time.Duration(ahead.Load())).UTC().Format(http.TimeFormat))
			relay(w)
		})
		_, err := st.Swap(t.Context(), store.SwapRequest{Key: "k", Value: []byte("v"), TTL: time.Hour})
		check(t, err)
		for lead, held := range map[time.Duration]bool{50 * time.Minute: true, 70 * time.Minute: false} {
			ahead.Store(int64(lead))
			got, err := st.Get(t.Context(), store.GetRequest{Key: "k"})
			if err != nil || got.Entry.Held != held || (time.Until(got.Now)-lead).Abs() > time.Minute {
				t.Errorf("%v later by the server's clock: got %+v, %v", lead, got, err)
			}
		}
	})
}
