//go:build unix

package clients_test

import (
	"bufio"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/firnid/firn"
	"github.com/firnid/firn/client"
	"github.com/firnid/firn/counter"
	"github.com/firnid/firn/internal/service/errcode"
	"github.com/firnid/firn/publicid"
)

// goDriver is the [driver] of the Go client.
type goDriver struct {
	client   *client.Client
	mu       sync.Mutex
	buffered *counter.Counter
}

func driveGo(commands io.ReadCloser, replies io.WriteCloser) {
	defer commands.Close()
	defer replies.Close()
	var g goDriver
	defer g.close()
	for in := bufio.NewScanner(commands); in.Scan(); {
		words := strings.Split(in.Text(), "\t")
		lines := make([]string, number(words[0]))
		var wg sync.WaitGroup
		for i := range lines {
			wg.Go(func() { lines[i] = g.caller(number(words[1]), number(words[2]), words[3], words[4:]) })
		}
		wg.Wait()
		fmt.Fprintln(replies, strings.Join(lines, ""))
	}
}

func number(text string) int64 {
	n, _ := strconv.ParseInt(text, 10, 64) // the scenarios wrote it
	return n
}

func (g *goDriver) caller(each, pauseMillis int64, op string, args []string) string {
	var lines strings.Builder
	for range each {
		time.Sleep(time.Duration(pauseMillis) * time.Millisecond)
		start := time.Now()
		text, err := g.call(context.Background(), op, args)
		if err != nil {
			text = strings.ReplaceAll(err.Error(), "\n", " ")
		}
		fmt.Fprintf(&lines, "%d\t%s\t%s\n", time.Since(start).Milliseconds(), codeOf(err), text)
	}
	return lines.String()
}

func (g *goDriver) call(ctx context.Context, op string, args []string) (string, error) {
	switch {
	case op == "open":
		return "", g.open(args)
	case op == "close":
		return "", g.client.Close()
	case op == "next" && len(args) == 0:
		id, err := g.client.Next(ctx)
		return id.String(), err
	case op == "next":
		return g.call(ctx, "batch", []string{"1", args[0]})
	case op == "formatted":
		return g.formatted(ctx, args[0], number(args[1]), counter.Document{Scope: args[2], Date: args[3]})
	case op == "buffered":
		return g.nextBuffered(ctx, args[0])
	case op == "batch" && len(args) == 1:
		ids := make([]firn.ID, number(args[0]))
		err := g.client.Fill(ctx, ids)
		return strings.Trim(fmt.Sprint(ids), "[]"), err
	case op == "batch":
		ids := make([]int64, number(args[0]))
		err := g.client.FillCounter(ctx, args[1], ids)
		return strings.Trim(fmt.Sprint(ids), "[]"), err
	}
	keys, err := publicid.LoadKeys(args[0])
	if err != nil {
		return "", err
	}
	codec, err := publicid.New(args[1], keys)
	if err != nil {
		return "", err
	}
	if op == "encode" {
		return codec.Encode(firn.ID(number(args[2])))
	}
	id, err := codec.Decode(args[2])
	return id.String(), err
}

func (g *goDriver) formatted(ctx context.Context, name string, count int64, doc counter.Document) (string, error) {
	formatted := g.client.Formatted(name)
	if count == 1 {
		return formatted.Next(ctx, doc)
	}
	numbers := make([]string, count)
	err := formatted.Fill(ctx, doc, numbers)
	return strings.Join(numbers, "|"), err
}

func (g *goDriver) nextBuffered(ctx context.Context, name string) (_ string, err error) {
	g.mu.Lock()
	if g.buffered == nil {
		g.buffered, err = g.client.Counter(name, counter.Config{})
	}
	g.mu.Unlock()
	if err != nil {
		return "", err
	}
	n, err := g.buffered.Next(ctx)
	return fmt.Sprint(n), err
}

func (g *goDriver) open(args []string) (err error) {
	g.close()
	options := map[string]string{}
	for _, arg := range args {
		name, value, _ := strings.Cut(arg, "=")
		options[name] = value
	}
	cfg := client.Config{
		Identity: options["identity"], Namespace: options["namespace"], Token: options["token"],
		Timeout: time.Duration(number(options["timeout"])) * time.Millisecond,
	}
	if options["ca"] != "" {
		pem, err := os.ReadFile(options["ca"])
		if err != nil {
			return err
		}
		cfg.TLS = &tls.Config{RootCAs: x509.NewCertPool()}
		cfg.TLS.RootCAs.AppendCertsFromPEM(pem)
	}
	if options["cert"] != "" {
		pair, err := tls.LoadX509KeyPair(options["cert"], options["key"])
		if err != nil {
			return err
		}
		cfg.TLS.Certificates = []tls.Certificate{pair}
	}
	g.client, err = client.New(strings.Split(options["servers"], ","), cfg)
	return err
}

func (g *goDriver) close() {
	if g.buffered != nil {
		g.buffered.Close()
		g.buffered = nil
	}
	g.client.Close()
}

// codeOf names an error as the other clients would.
func codeOf(err error) string {
	if err == nil {
		return "ok"
	}
	if sent := errcode.FromGRPC(err); sent != nil {
		return string(sent.Code)
	}
	for _, known := range []struct {
		err  error
		code string
	}{
		{client.ErrIdentityMismatch, "identity_mismatch"},
		{client.ErrRateLimited, "rate_limited"},
		{client.ErrUnavailable, "unavailable"},
		{firn.ErrClosed, "closed"},
		{publicid.ErrBadKey, "bad_key"},
		{publicid.ErrInvalid, "invalid_public_id"},
	} {
		if errors.Is(err, known.err) {
			return known.code
		}
	}
	return "bad_argument"
}
