package pgurl

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"slices"

	"github.com/firnid/firn/internal/backend/storeconf"
)

func readRevocations(path string) ([]*x509.RevocationList, error) {
	rest, err := storeconf.ReadPEM("sslcrl", path)
	if err != nil {
		return nil, err
	}
	var lists []*x509.RevocationList
	for block, rest := pem.Decode(rest); block != nil; block, rest = pem.Decode(rest) {
		list, err := x509.ParseRevocationList(block.Bytes)
		if err != nil {
			return nil, fmt.Errorf("sslcrl %s: %w", path, err)
		}
		lists = append(lists, list)
	}
	if len(lists) == 0 {
		return nil, fmt.Errorf("sslcrl %s holds no PEM revocation list", path)
	}
	return lists, nil
}

// checkRevocations reads the file for each handshake, since such lists are renewed often.
func checkRevocations(path string, state tls.ConnectionState) error {
	lists, err := readRevocations(path)
	for _, cert := range append(slices.Concat(state.VerifiedChains...), state.PeerCertificates...) {
		for _, list := range lists {
			revoked := func(e x509.RevocationListEntry) bool { return e.SerialNumber.Cmp(cert.SerialNumber) == 0 }
			if bytes.Equal(list.RawIssuer, cert.RawIssuer) &&
				slices.ContainsFunc(list.RevokedCertificateEntries, revoked) {
				return errors.New("x509: sslcrl lists the server's certificate as revoked")
			}
		}
	}
	return err
}
