package peers

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"net"
	"time"
)

// A Certificate is one for servers on loopback that a peer is to trust, all in PEM.
type Certificate struct{ CA, Chain, Key []byte }

// NewCertificate makes a chain of two, since rustls takes no self-signed server.
func NewCertificate(name string) (Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return Certificate{}, err
	}
	encode := func(kind string, der []byte, failure error) []byte {
		err = errors.Join(err, failure)
		return pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})
	}
	issue := func(certificate, issuer *x509.Certificate) []byte {
		certificate.NotBefore, certificate.NotAfter = time.Now().Add(-time.Hour), time.Now().Add(time.Hour)
		der, err := x509.CreateCertificate(rand.Reader, certificate, issuer, key.Public(), key)
		return encode("CERTIFICATE", der, err)
	}
	ca := &x509.Certificate{Subject: pkix.Name{CommonName: "Test CA"}, IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign}
	private, failure := x509.MarshalPKCS8PrivateKey(key)
	made := Certificate{
		CA:    issue(ca, ca),
		Chain: issue(&x509.Certificate{DNSNames: []string{name, "localhost"}, IPAddresses: []net.IP{{127, 0, 0, 1}}}, ca),
		Key:   encode("PRIVATE KEY", private, failure),
	}
	return made, err
}
