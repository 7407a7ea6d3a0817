package connection

import (
	"strings"

	"github.com/kedge-acdp/kedge/internal/cli/identity"
)

// At returns the options for a user at a registry that need not be --registry. A static
// token goes to no other.
func (o *Options) At(registry string, user *identity.User) *Options {
	other := *o
	if other.registry, other.user = registry, user; registry != strings.TrimRight(o.registry, "/") {
		other.user = user.WithoutToken()
	}
	return &other
}
