package serve

import (
	"crypto/sha256"
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/firnid/firn/internal/testkit/idserver"
	"github.com/firnid/firn/internal/testkit/setup"
)

// BenchmarkOpenTransactions leaves a MULTI of 126 kB open on each of 5,000 connections.
func BenchmarkOpenTransactions(b *testing.B) {
	const connections, commands, mostMB = 5000, 18, 256
	transaction := "MULTI\r\n" + strings.Repeat("ECHO "+strings.Repeat("x", 7000)+"\r\n", commands)
	for b.Loop() {
		s := startServerProcess(b, startDatabase(b).URL())
		var refused atomic.Int64
		sideBySide(b, connections, func(int) error {
			conn, replies := s.dialRedis(b)
			if _, err := io.WriteString(conn, transaction); err != nil {
				return err
			}
			overloaded := false
			for range 1 + commands {
				reply, err := replies.ReadString('\n')
				if err != nil {
					return err
				}
				overloaded = overloaded || strings.Contains(reply, "(overloaded)")
			}
			if overloaded {
				refused.Add(1)
			}
			return nil
		})
		noError(s.get("/v1/ids"))

		peak := s.peakMB(b)
		b.ReportMetric(peak, "peak-MB")
		b.ReportMetric(float64(refused.Load()), "refused")
		if peak > mostMB {
			b.Errorf("the peak is %.0f MB (target %d)", peak, mostMB)
		}
	}
}

// BenchmarkManyNamespaces makes 1,000 first calls at once in 256 namespaces. It then
// cuts the store off, and counts the server's attempts to connect to it.
func BenchmarkManyNamespaces(b *testing.B) {
	const calls, mostDialsPerSecond = 1000, 20
	names := []string{"default"}
	for len(names) < 256 {
		names = append(names, fmt.Sprint("team", len(names)))
	}
	callers := filepath.Join(b.TempDir(), "callers.yaml")
	idserver.Replace(b, callers, fmt.Sprintf(
		`callers: [{name: ops, token_sha256: ["%x"], allow: [{namespace: "*", actions: [issue]}]}]`,
		sha256.Sum256([]byte(idserver.Token))))

	for b.Loop() {
		db := startDatabase(b)
		setup.Namespaces(b, db.store, names[1:]...)
		url, link := db.distantURL(b)
		s := startServerProcess(b, url, "--callers", callers)
		took := sideBySide(b, calls, func(i int) error {
			_, err := s.get("/v1/ids?namespace=" + names[i%len(names)])
			return err
		})
		b.ReportMetric(took.Seconds(), "s-to-open")

		dialsPerSecond := func(span time.Duration) float64 {
			before := link.Dials()
			time.Sleep(span)
			return float64(link.Dials()-before) / span.Seconds()
		}
		link.Cut()
		// Within a third of the TTL, each namespace finds the outage for itself.
		b.ReportMetric(dialsPerSecond(10*time.Second), "dials/s-at-first")
		later := dialsPerSecond(30 * time.Second)
		b.ReportMetric(later, "dials/s")
		if later >= mostDialsPerSecond {
			b.Errorf("the server dials %.0f times a second (target under %d)", later, mostDialsPerSecond)
		}
	}
}

// BenchmarkBulkCallerInAnOutage takes batches from a coasting server until it
// refuses, and then single IDs: as many as an hour needs at 5 a second.
func BenchmarkBulkCallerInAnOutage(b *testing.B) {
	const batch, singles = 10_000, 5 * 3600
	for b.Loop() {
		url, link := startDatabase(b).distantURL(b)
		s := startServerProcess(b, url, "--on-outage", "coast")
		link.Cut()
		idserver.Eventually(b, "the server coasts", func() bool {
			return strings.Contains(noError(s.get("/v1/ids")), `"coasting":true`)
		})

		var refusal error
		taken := -batch
		for ; refusal == nil; taken += batch {
			_, refusal = s.get(fmt.Sprint("/v1/ids?count=", batch))
		}
		b.ReportMetric(float64(taken), "bulk-IDs")
		if !strings.Contains(refusal.Error(), "keeps its last") {
			b.Errorf("the bulk caller was stopped by %v", refusal)
		}
		for i := range singles {
			if _, err := s.get("/v1/ids"); err != nil {
				b.Fatalf("single call %d: %v", i, err)
			}
		}
	}
}
