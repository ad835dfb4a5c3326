package commands

import "github.com/thermocline/thermocline/invalidator"

func (s *server) invalidatorConfig() (*invalidator.Config, error) {
	targets, err := s.alluxio.Targets()
	if err != nil {
		return nil, usageError{err}
	}
	return &invalidator.Config{
		Alluxio: targets, Storage: s.storage.Options, TimelinePeriod: s.invalidator.TimelinePeriod,
		SweepPeriod: s.invalidator.SweepPeriod, SweepPace: s.invalidator.SweepPace, ReconcilePeriod: s.invalidator.ReconcilePeriod,
	}, nil
}
