package cli

import (
	"path/filepath"

	"github.com/adrg/xdg"
)

// dataFolder is the default of --data. It may not exist yet.
func dataFolder() string { return filepath.Join(xdg.DataHome, "kedge") }

// defaultKeyPath is the default of --key.
func defaultKeyPath() string { return filepath.Join(xdg.ConfigHome, "kedge", "key") }
