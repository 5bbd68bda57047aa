package etcdstore

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"strings"
	"time"

	"github.com/firnid/firn/internal/backend/storeconf"
)

var (
	errWantsTLS = errors.New("the server speaks TLS")
	errNoTLS    = errors.New("the server does not speak TLS")
)

// diagnoseTLS asks a server that hung up why it did. To gRPC, one that wants
// TLS or another client certificate often looks like one that is restarting.
func (e *endpoint) diagnoseTLS(ctx context.Context, failure error) error {
	if !e.owned || storeconf.IsCertificateError(failure) || strings.Contains(failure.Error(), "while dialing") {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	conn, err := (&tls.Dialer{Config: e.tls}).DialContext(ctx, "tcp", e.addr)
	if err == nil {
		defer conn.Close()
	}
	var unverified *tls.CertificateVerificationError
	if e.tls == nil {
		if err == nil || errors.As(err, &unverified) {
			return errWantsTLS
		}
		return nil
	}
	if err == nil {
		// In TLS 1.3 the refusal of a client comes after the handshake.
		defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
		_, err = conn.Read(make([]byte, 1))
	}
	if storeconf.IsCertificateError(err) {
		return err
	}
	if errors.Is(err, io.EOF) && e.answersInPlain(ctx) {
		return errNoTLS
	}
	return nil
}

func (e *endpoint) answersInPlain(ctx context.Context) bool {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", e.addr)
	if err != nil {
		return false
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	_, _ = io.WriteString(conn, "GET /version HTTP/1.0\r\n\r\n")
	reply, _ := io.ReadAll(io.LimitReader(conn, 1024))
	return bytes.Contains(reply, []byte(`"etcdserver"`))
}
