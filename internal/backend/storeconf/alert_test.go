package storeconf

import (
	"crypto/tls"
	"net"
	"testing"
)

func TestOnlyRefusalsAreCertificateErrors(t *testing.T) {
	const badCertificate, internalError = tls.AlertError(42), tls.AlertError(80)
	for alert, want := range map[tls.AlertError]bool{badCertificate: true, internalError: false} {
		if err := (&net.OpError{Op: "remote error", Err: alert}); IsCertificateError(err) != want {
			t.Errorf("%v: want %t", err, want)
		}
	}
}
