//go:build e2e

package jobs

import (
	"testing"

	"github.com/thermocline/thermocline/internal/lab"
	"github.com/thermocline/thermocline/internal/store/storetest"
)

func TestRunnerOnMySQL(t *testing.T) {
	runScenarios(t, func(t testing.TB) string { return storetest.MySQL(t, lab.Setting(t, "STORE")) })
}
