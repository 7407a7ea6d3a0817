package connection

import (
	"context"
	"crypto/x509"
	"errors"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/client"
	"github.com/kedge-acdp/kedge/internal/cli/exit"
	"github.com/kedge-acdp/kedge/internal/safehttp"
	"github.com/kedge-acdp/kedge/trust"
)

// ReadError gives the failure of a read its exit code and its likely fix.
func ReadError(err error) error {
	if err == nil {
		return nil
	}
	return exit.ForVerdict(err).Because(WithFix(err))
}

// WriteError is ReadError for a write, where a registry's refusal is a no.
func WriteError(err error) error {
	if refusal, ok := errors.AsType[*acdp.Error](err); ok && refusal.HTTPStatus()/100 == 4 && refusal.Code != acdp.RateLimited {
		return exit.No.Because(WithFix(err))
	}
	return ReadError(err)
}

// WithFix adds the likely fix to the failure of a request, if there is one.
func WithFix(err error) error {
	unreachable, _ := errors.AsType[*client.UnreachableError](err)
	refusal, _ := errors.AsType[*acdp.Error](err)
	switch {
	case errors.Is(err, context.Canceled):
		return err
	case unreachable != nil && errors.Is(err, context.DeadlineExceeded):
		return exit.WithFix(err, "if it is only slow, give it longer with --timeout")
	case unreachable != nil && unreachable.Authority == "localhost":
		err = exit.WithFix(err, "start one with kedge serve, or name another with --registry URL")
	case errors.Is(err, acdp.ErrUntrustedAttester):
		return exit.WithFix(err, "if you trust that registry to say who signed, pass its DID as --key-attester")
	case errors.Is(err, acdp.ErrClock):
		return exit.WithFix(err, "if this machine's clock is wrong, set it and try again")
	case errors.Is(err, trust.ErrLoginFailed) && exit.FixOf(err) != "":
		return err
	case errors.Is(err, trust.ErrLoginFailed):
		return exit.WithFix(err, "records that are not public may be missing until the login works")
	case errors.Is(err, client.ErrAnonymous):
		return exit.WithFix(err, "a record that is not public needs the key of its producer or its audience: see --key and --passphrase-file")
	case errors.Is(err, acdp.ErrOtherRegistry):
		return exit.WithFix(err, "reach it under its own name with --resolve AUTHORITY=URL")
	case refusal != nil && refusal.Reason == acdp.ReasonAlreadySuperseded:
		return exit.WithFix(err, "supersede the newest version instead: kedge lineage shows it")
	}
	return withNetworkFix(err)
}

// withNetworkFix adds the flag that would get past err, if there is one.
func withNetworkFix(err error) error {
	if errors.Is(err, safehttp.ErrPrivate) {
		return exit.WithFix(err, "if you trust that host, pass --allow-host HOST or --resolve AUTHORITY=URL")
	}
	if _, ok := errors.AsType[x509.UnknownAuthorityError](err); ok {
		return exit.WithFix(err, "to trust a private certificate authority, pass --ca FILE")
	}
	return err
}
