package storeconf

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/firnid/firn/internal/text/human"
)

// maxPEMLen is far above a system's whole bundle of authorities.
const maxPEMLen = 4 << 20

// TLS takes the parameters tls, ca_file, cert_file, key_file and server_name.
// Any of them turns TLS on; with none, or with tls=false, it returns nil.
func (u *URL) TLS() (*tls.Config, error) {
	mode := strings.ToLower(u.Take("tls"))
	ca, cert, key, name := u.Take("ca_file"), u.Take("cert_file"), u.Take("key_file"), u.Take("server_name")
	implied := ca+cert+key+name != ""
	switch mode {
	case "true", "1", "on", "yes":
	case "false", "0", "off", "no":
		if implied {
			return nil, errors.New("store URL has tls=false together with ca_file, cert_file, key_file or server_name")
		}
		return nil, nil
	case "":
		if !implied {
			return nil, nil
		}
	default:
		return nil, errors.New("the store URL's tls parameter is neither true nor false; to trust a private authority, set ca_file")
	}
	if (cert == "") != (key == "") {
		return nil, errors.New("store URL needs both cert_file and key_file, or neither")
	}
	config := &tls.Config{ServerName: name, MinVersion: tls.VersionTLS12}
	if ca != "" {
		pem, err := ReadPEM("ca_file", ca)
		if err != nil {
			return nil, err
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("ca_file %s holds no PEM certificate", ca)
		}
	}
	if cert != "" {
		first, err := loadPair(cert, key)
		if err != nil {
			return nil, err
		}
		// Each handshake reads the files again, so rotation needs no restart.
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
			if fresh, err := loadPair(cert, key); err == nil {
				return fresh, nil
			}
			return first, nil
		}
	}
	return config, nil
}

func loadPair(certPath, keyPath string) (*tls.Certificate, error) {
	cert, err := ReadPEM("cert_file", certPath)
	if err != nil {
		return nil, err
	}
	key, err := ReadPEM("key_file", keyPath)
	if err != nil {
		return nil, err
	}
	pair, err := tls.X509KeyPair(cert, key)
	if err != nil {
		return nil, fmt.Errorf("cert_file %s and key_file %s: %w", certPath, keyPath, err)
	}
	return &pair, nil
}

// ReadPEM reads the file that a parameter names.
func ReadPEM(param, path string) ([]byte, error) {
	if strings.Contains(path, "-----") {
		return nil, fmt.Errorf("%s takes the path of a file, not its content", param)
	}
	// Opening a named pipe could block for ever.
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s %s is not a regular file", param, path)
	}
	f, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", param, err)
	}
	defer f.Close()
	pem, err := io.ReadAll(io.LimitReader(f, maxPEMLen+1))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", param, err)
	}
	if len(pem) > maxPEMLen {
		return nil, fmt.Errorf("%s %s is larger than %d bytes", param, path, maxPEMLen)
	}
	return []byte(human.Trim(string(pem))), nil
}

// IsCertificateError reports whether a TLS handshake failed because one side
// refused the other. It reads the text, since drivers often flatten the error.
func IsCertificateError(err error) bool {
	if err == nil {
		return false
	}
	text := err.Error()
	if strings.Contains(text, "remote error: tls: internal error") {
		return false // The server's own trouble, which may pass.
	}
	for _, sign := range []string{"x509: ", "remote error: tls: ", "does not look like a TLS handshake"} {
		if strings.Contains(text, sign) {
			return true
		}
	}
	return false
}
