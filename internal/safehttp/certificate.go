package safehttp

import (
	"crypto/tls"
	"crypto/x509"
	"net"
	"net/url"
)

// routeTLS returns the TLS settings of a route. The certificate may be for the
// host of the base URL, or for the authority, as with curl's --resolve.
func routeTLS(authority string, base *url.URL, roots *x509.CertPool) *tls.Config {
	name, host := (&url.URL{Host: authority}).Hostname(), base.Hostname()
	config := &tls.Config{
		// crypto/tls checks one name only, so VerifyConnection does all of its work.
		InsecureSkipVerify: true, //nolint:gosec
		VerifyConnection: func(state tls.ConnectionState) error {
			if state.PeerCertificates[0].VerifyHostname(host) == nil {
				return verifyChain(state.PeerCertificates, host, roots)
			}
			return verifyChain(state.PeerCertificates, name, roots)
		},
	}
	if net.ParseIP(host) != nil {
		// A handshake cannot name an address, and a server with several certificates needs a name.
		config.ServerName = name
	}
	return config
}

func verifyChain(chain []*x509.Certificate, name string, roots *x509.CertPool) error {
	options := x509.VerifyOptions{DNSName: name, Roots: roots, Intermediates: x509.NewCertPool()}
	for _, certificate := range chain[1:] {
		options.Intermediates.AddCert(certificate)
	}
	if _, err := chain[0].Verify(options); err != nil {
		return &tls.CertificateVerificationError{UnverifiedCertificates: chain, Err: err}
	}
	return nil
}
