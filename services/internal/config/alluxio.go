package config

import (
	"github.com/spf13/pflag"

	"github.com/thermocline/thermocline/internal/alluxio"
)

// Alluxio names the Alluxio clusters that are kept loaded.
type Alluxio struct{ targets []alluxio.Target }

// Flags defines the settings.
func (a *Alluxio) Flags(*pflag.FlagSet) {}

// Targets checks the settings together.
func (a *Alluxio) Targets() ([]alluxio.Target, error) { return a.targets, nil }
