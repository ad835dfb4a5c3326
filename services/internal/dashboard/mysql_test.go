//go:build e2e

package dashboard_test

import (
	"testing"

	"github.com/thermocline/thermocline/internal/lab"
	"github.com/thermocline/thermocline/internal/store/storetest"
)

func TestPagesOnMySQL(t *testing.T) { checkPages(t, storetest.MySQL(t, lab.Setting(t, "STORE"))) }
