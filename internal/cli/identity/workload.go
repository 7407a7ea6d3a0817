package identity

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"

	"github.com/spf13/pflag"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/client"
	"github.com/kedge-acdp/kedge/did"
	"github.com/kedge-acdp/kedge/internal/cli/exit"
	"github.com/kedge-acdp/kedge/internal/safehttp"
)

// The variables that hold a token, or lead to one.
const (
	idTokenVariable      = "KEDGE_ID_TOKEN"
	gitHubURLVariable    = "ACTIONS_ID_TOKEN_REQUEST_URL"
	gitHubBearerVariable = "ACTIONS_ID_TOKEN_REQUEST_TOKEN"
)

// Keyless are the flags with which a CI job signs without a key of its own.
type Keyless struct {
	IsSet     bool
	tokenPath string
}

// Register adds the flags.
func (k *Keyless) Register(flags *pflag.FlagSet) {
	flags.BoolVar(&k.IsSet, "keyless", false, "sign as --did with a new key, which the registry attests for this CI job's token")
	flags.StringVar(&k.tokenPath, "id-token-file", "", "with --keyless, read the OIDC token or JWT-SVID from `FILE` (default: "+idTokenVariable+", or GitHub Actions')")
}

// Check reports flags that do not go together.
func (k *Keyless) Check(user *User) error {
	switch {
	case !k.IsSet && k.tokenPath != "":
		return errors.New("--id-token-file needs --keyless")
	case k.IsSet && (!acdp.IsDID(user.did) || !did.IsWeb(user.did)):
		return exit.WithFix(errors.New("--keyless needs the did:web that lists this workload"), "pass for example --did did:web:example.com:ci")
	}
	return nil
}

// Signer spends the job's token on a key.
func (k *Keyless) Signer(ctx context.Context, user *User, c *client.Client) (*did.Signer, error) {
	signer, err := c.Keyless(ctx, user.did, func(ctx context.Context, audience string) (string, error) {
		switch {
		case k.tokenPath != "":
			text, err := user.console.ReadText(k.tokenPath)
			return strings.TrimSpace(string(text)), err
		case os.Getenv(idTokenVariable) != "":
			return strings.TrimSpace(os.Getenv(idTokenVariable)), nil
		case os.Getenv(gitHubURLVariable) != "":
			return gitHubToken(ctx, audience)
		}
		return "", exit.WithFix(errors.New("--keyless finds no token"),
			"in GitHub Actions grant the permission id-token: write; in GitLab CI declare %s under id_tokens, with aud: %s; or pass --id-token-file", idTokenVariable, audience)
	})
	switch acdp.ReasonOf(err) {
	case acdp.ReasonIdentityNotAuthorized:
		err = exit.WithFix(err, "if it should sign as %s, list it with kedge did --document --workload", user.did)
	case acdp.ReasonTokenReplayed:
		err = exit.WithFix(err, "get a token for each command, or publish several records at once as JSON Lines")
	}
	return signer, err
}

// gitHubToken asks the job's runner, whose address is trusted as the rest of the environment is.
func gitHubToken(ctx context.Context, audience string) (string, error) {
	address, err := url.Parse(os.Getenv(gitHubURLVariable))
	if err != nil || address.Scheme != "https" && !safehttp.IsLoopback(address.Hostname()) {
		return "", errors.New(gitHubURLVariable + " is not an https URL")
	}
	query := address.Query()
	query.Set("audience", audience)
	address.RawQuery = query.Encode()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return "", err
	}
	request.Header.Set("Authorization", "Bearer "+os.Getenv(gitHubBearerVariable))
	token, err := tokenIn((&http.Client{Timeout: safehttp.DefaultTimeout}).Do(request))
	if err != nil {
		return "", exit.Undecided.Because(fmt.Errorf("GitHub Actions gave no token: %w", err))
	}
	return token, nil
}

func tokenIn(response *http.Response, err error) (string, error) {
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := safehttp.ReadBody(response, 2*acdp.MaxTokenBytes)
	var answer struct{ Value string }
	if err == nil && (json.Unmarshal(body, &answer) != nil || answer.Value == "") {
		err = fmt.Errorf("its answer, of status %d, holds none", response.StatusCode)
	}
	return answer.Value, err
}
