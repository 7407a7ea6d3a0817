package cli

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/client"
	"github.com/kedge-acdp/kedge/did"
	"github.com/kedge-acdp/kedge/internal/terminal"
)

func (a *app) recordCommands() []*cobra.Command {
	return []*cobra.Command{
		a.signCommand(), a.publishCommand(), a.getCommand(), a.verifyCommand(),
		a.searchCommand(), a.whoCommand(), a.lineageCommand(),
		a.retractCommand(), a.republishCommand(), a.revokeCommand(),
	}
}

// clientConfig returns the client that the global flags describe. It calls login,
// which is a.signer or a.quietSigner, only when a registry withholds something.
func (a *app) clientConfig(login func() (*did.Signer, error)) (client.Config, error) {
	network, err := a.network.build()
	if err != nil {
		return client.Config{}, err
	}
	token, err := readStaticToken(a.identity.tokenPath)
	config := client.Config{
		Token:     token,
		Login:     login,
		Network:   network,
		LogFolder: filepath.Join(dataFolder(), "logs"),
		Notify:    a.note,
	}
	if a.network.registry != client.DefaultRegistry {
		config.Registry = a.network.registry
	}
	return config, err
}

func (a *app) newClient(login func() (*did.Signer, error)) (*client.Client, error) {
	config, err := a.clientConfig(login)
	if err != nil {
		return nil, err
	}
	return client.New(config)
}

// note tells the user something that is not a result.
func (a *app) note(message string) {
	a.talk.Line("%s %s", a.talk.Paint(terminal.Unsure, "note:"), terminal.Safe(message))
}

// logInToList logs in where a key is usable without asking, since a listing
// silently leaves out what an anonymous reader may not see.
func (a *app) logInToList(ctx context.Context, c *client.Client, authority string) {
	if a.identity.tokenPath != "" && authority == c.Authority() {
		return
	}
	if _, err := c.Capabilities(ctx, authority); err != nil {
		return // the listing reports it
	}
	_, err := a.quietSigner()
	if err == nil {
		err = c.LogIn(ctx, authority)
	}
	if err != nil {
		a.note("public records only: " + err.Error())
	}
}

func parseIDArgument(argument string) (acdp.ID, error) {
	id, err := acdp.ParseID(strings.TrimSpace(argument))
	if err != nil {
		return "", withFix(fmt.Errorf("%q is not a ctx_id", argument), "a ctx_id is what kedge publish prints: acdp://AUTHORITY/UUID")
	}
	return id, nil
}

// A reference names a record by its ctx_id, or as the current version of a lineage.
type reference struct {
	id      acdp.ID
	lineage acdp.LineageID
}

func isReference(argument string) bool {
	return strings.HasPrefix(argument, "acdp:") || strings.HasPrefix(argument, "lin:")
}

func parseReference(argument string) (ref reference, err error) {
	if strings.HasPrefix(argument, "lin:") {
		ref.lineage, err = acdp.ParseLineageID(strings.TrimSpace(argument))
	} else {
		ref.id, err = parseIDArgument(argument)
	}
	return ref, err
}

func (r reference) verify(ctx context.Context, c *client.Client) *acdp.Report {
	if r.lineage != "" {
		return c.Current(ctx, c.Authority(), r.lineage)
	}
	return c.Verify(ctx, r.id)
}

// verdictCode is the exit code of a verification that ended with err.
func verdictCode(err error) exitCode {
	switch acdp.OutcomeOf(err) {
	case acdp.Passed:
		return exitYes
	case acdp.Failed:
		return exitNo
	}
	return exitUndecided
}

// readError gives the failure of a read its exit code and its likely fix.
func (a *app) readError(err error) error {
	if err == nil {
		return nil
	}
	return verdictCode(err).because(a.withRegistryFix(err))
}

// writeError is readError for a write, where a registry's refusal is a no.
func (a *app) writeError(err error) error {
	if refusal, ok := errors.AsType[*acdp.Error](err); ok && refusal.HTTPStatus()/100 == 4 && refusal.Code != acdp.RateLimited {
		return exitNo.because(a.withRegistryFix(err))
	}
	return a.readError(err)
}

func (a *app) withRegistryFix(err error) error {
	unreachable, _ := errors.AsType[*client.UnreachableError](err)
	refusal, _ := errors.AsType[*acdp.Error](err)
	switch {
	case unreachable != nil && unreachable.Authority == "localhost":
		err = withFix(err, "start one with kedge serve, or name another with --registry URL")
	case errors.Is(err, client.ErrAnonymous):
		return withFix(err, "a record that is not public needs the key of its producer or its audience: see --key and --passphrase-file")
	case errors.Is(err, acdp.ErrOtherRegistry):
		return withFix(err, "reach it under its own name with --resolve AUTHORITY=URL")
	case refusal != nil && refusal.Reason == acdp.ReasonAlreadySuperseded:
		return withFix(err, "supersede the newest version instead: kedge lineage shows it")
	}
	return withNetworkFix(err)
}

// checkDIDFlag refuses a value that could never match, such as a key's path.
func checkDIDFlag(flag string, values ...string) error {
	for _, value := range values {
		if !acdp.IsDID(value) {
			return withFix(fmt.Errorf("--%s: %q is not a DID", flag, value), "kedge did prints the DID of a key")
		}
	}
	return nil
}

// timeFlag is a flag that holds a time.
type timeFlag struct{ *time.Time }

func (timeFlag) Type() string { return "TIME" }

func (f timeFlag) String() string {
	if f.Time == nil || f.IsZero() {
		return ""
	}
	return acdp.FormatTime(*f.Time)
}

func (f timeFlag) Set(text string) (err error) {
	for _, layout := range []string{time.RFC3339, time.DateOnly} {
		if *f.Time, err = time.Parse(layout, text); err == nil {
			return nil
		}
	}
	return errors.New("write a time with its zone, as in 2026-03-01T09:00:00Z, or a day in UTC, as in 2026-03-01")
}
