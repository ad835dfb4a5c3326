package lakeview

import "github.com/thermocline/thermocline/internal/lake"

// HeldShare implements policy.Catalog. A load fetches whole files.
func (v *View) HeldShare(string, lake.Table, lake.Location, []string) float64 { return 1 }
