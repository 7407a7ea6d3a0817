package userfile

import (
	"path/filepath"

	"github.com/adrg/xdg"
)

// DataFolder is the default of --data. It may not exist yet.
func DataFolder() string { return filepath.Join(xdg.DataHome, "kedge") }

// GuardKeyPath is the key with which this user's MCP guards sign.
func GuardKeyPath() string { return filepath.Join(xdg.ConfigHome, "kedge", "guard.key") }

// RegistryKeyFile is the key that the authority localhost gets in its data folder.
const RegistryKeyFile = "registry.key"
