//go:build e2e

package store_test

import (
	"testing"

	"github.com/thermocline/thermocline/internal/lab"
	"github.com/thermocline/thermocline/internal/store/storetest"
)

func TestMySQLKeepsRunsAndRejectedEvents(t *testing.T) {
	address := func(t testing.TB) string { return storetest.MySQL(t, lab.Setting(t, "STORE")) }
	checkRuns(t, address)
	checkRejected(t, storetest.Open(t, address(t)))
}
