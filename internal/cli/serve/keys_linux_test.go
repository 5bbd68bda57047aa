package serve

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/firnid/firn/counter"
	"github.com/firnid/firn/internal/testkit/idserver"
	"github.com/firnid/firn/internal/testkit/postgres"
	"github.com/firnid/firn/internal/testkit/proc"
	"github.com/firnid/firn/internal/testkit/setup"
	"github.com/firnid/firn/store/storeurl"
)

const (
	fewKeys, manyKeys = 2_000, 100_000
	keyCallers        = 64

	mostPeakMB    = 300
	mostPageRatio = 2
)

// BenchmarkManyKeys has a server on PostgreSQL answer one INCR for each key of a family. It reports the server's peak
// memory, and the time of a page of counters among few keys and among all. Run it with -benchtime 1x.
func BenchmarkManyKeys(b *testing.B) {
	for name, flags := range map[string][]string{"plain": nil, "reserve": {"--counter-reserve", "1h"}} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				few, many := startKeyServer(b, flags), startKeyServer(b, flags)
				few.startKeys(b, fewKeys)
				many.startKeys(b, manyKeys)
				amongFew, amongMany := comparePages(b, few, many)
				peak := many.peakMB(b)

				b.ReportMetric(peak, "peak-MB")
				b.ReportMetric(amongFew.Seconds()*1000, "ms/page-among-few")
				b.ReportMetric(amongMany.Seconds()*1000, "ms/page-among-many")
				if peak > mostPeakMB || amongMany > mostPageRatio*amongFew {
					b.Errorf("the peak is %.0f MB (target %d), and a page takes %v against %v (target %d times)",
						peak, mostPeakMB, amongMany, amongFew, mostPageRatio)
				}
			}
		})
	}
}

type keyServer struct {
	*proc.Process
	http, resp string
}

func noError[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func startKeyServer(b *testing.B, flags []string) keyServer {
	url := postgres.New(b, "fsync=off").URL()
	setup.NamespacesAt(b, url, "default")
	st := noError(storeurl.Open(b.Context(), url))
	defer st.Close()
	noError(counter.Define(b.Context(), st, "", "day:*", counter.Definition{Start: 1, TrustStore: true}))

	s := keyServer{http: noError(proc.FreeAddr()), resp: noError(proc.FreeAddr())}
	cmd := exec.Command(os.Args[0], append(flags, "--store", url, "--http", s.http, "--resp", s.resp, "--grpc", "off")...)
	var log idserver.Log
	cmd.Env, cmd.Stderr = []string{childVariable + "=1"}, &log
	s.Process = noError(proc.Start(cmd, ""))
	b.Cleanup(s.Kill)
	idserver.Eventually(b, "the server is ready", func() bool { return strings.Contains(log.String(), "msg=ready") })
	return s
}

func (s keyServer) startKeys(b *testing.B, keys int) {
	var callers sync.WaitGroup
	for caller := range keyCallers {
		callers.Go(func() {
			conn := noError(net.Dial("tcp", s.resp))
			defer conn.Close()
			replies := bufio.NewReader(conn)
			for key := caller; key < keys; key += keyCallers {
				fmt.Fprintf(conn, "INCR day:merchant-%d\r\n", key)
				if reply, err := replies.ReadString('\n'); reply != ":1\r\n" {
					b.Errorf("key %d gave %q, %v", key, reply, err)
					return
				}
			}
		})
	}
	callers.Wait()
}

// comparePages returns the median time of each server's first page. The two take turns.
func comparePages(b *testing.B, first, second keyServer) (time.Duration, time.Duration) {
	const rounds = 31
	var ofFirst, ofSecond []time.Duration
	for range rounds {
		ofFirst = append(ofFirst, first.timePage(b))
		ofSecond = append(ofSecond, second.timePage(b))
	}
	slices.Sort(ofFirst)
	slices.Sort(ofSecond)
	return ofFirst[rounds/2], ofSecond[rounds/2]
}

func (s keyServer) timePage(b *testing.B) time.Duration {
	began := time.Now()
	reply, err := http.Get("http://" + s.http + "/v1/counters")
	if err != nil {
		b.Fatal(err)
	}
	defer reply.Body.Close()
	body := noError(io.ReadAll(reply.Body))
	if strings.Count(string(body), `"name"`) != 1000 {
		b.Fatalf("the page is %.200s", body)
	}
	return time.Since(began)
}

func (s keyServer) peakMB(b *testing.B) float64 {
	status := noError(os.ReadFile(fmt.Sprintf("/proc/%d/status", s.Pid())))
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	var kibibytes float64
	if _, err := fmt.Sscan(rest, &kibibytes); err != nil {
		b.Fatal(err)
	}
	return kibibytes * 1024 / 1e6
}
