package server

import (
	"crypto/tls"
	"fmt"
	"os"
	"sync"
	"time"
)

// newTLSConfig returns nil if neither file is named.
func newTLSConfig(certificateFile, keyFile string) (*tls.Config, error) {
	if certificateFile == "" && keyFile == "" {
		return nil, nil
	}
	loader := &certificateLoader{certificateFile: certificateFile, keyFile: keyFile}
	if _, err := loader.getCertificate(nil); err != nil {
		return nil, fmt.Errorf("loading the TLS certificate %s and the key %s: %w", certificateFile, keyFile, err)
	}
	return &tls.Config{GetCertificate: loader.getCertificate}, nil
}

// A certificateLoader follows the renewals of a certificate, so that they need no restart.
type certificateLoader struct {
	certificateFile, keyFile string

	mu          sync.Mutex
	certificate *tls.Certificate
	modTime     time.Time // of certificateFile, when certificate was loaded
}

// getCertificate keeps the previous certificate while the files are invalid, as they are in the middle of a renewal.
func (l *certificateLoader) getCertificate(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	info, err := os.Stat(l.certificateFile)
	if err == nil && (l.certificate == nil || !info.ModTime().Equal(l.modTime)) {
		var certificate tls.Certificate
		if certificate, err = tls.LoadX509KeyPair(l.certificateFile, l.keyFile); err == nil {
			l.certificate, l.modTime = &certificate, info.ModTime()
		}
	}
	if l.certificate == nil {
		return nil, err
	}
	return l.certificate, nil
}
