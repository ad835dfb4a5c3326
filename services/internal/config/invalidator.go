package config

import "github.com/spf13/pflag"

// Invalidator holds the invalidator's own settings.
type Invalidator struct{}

// Flags defines the settings.
func (i *Invalidator) Flags(*pflag.FlagSet) {}
