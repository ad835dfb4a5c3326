package forecast

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestDatesInTheirUsualSpellings(t *testing.T) {
	for want, names := range map[string][]string{
		"2026-12-01": {
			"dt=2026-12-01", "ds=20261201", "d=2026%2F12%2F01", "d=2026_12_01", "d=2026.12.1", "hour=2026120105", "hour=2026-12-01-05",
			"ts=2026-12-01 05%3A00%3A00", "ts=2026-12-01T05", "year=2026/month=12/day=01", "y=2026/m=12/d=1/h=3", "month=2026-12", "ym=202612",
			"event_year=2026/event_month=12/event_day=1", "city=Oslo/dt=2026-12-01", "dt=2026-12-01/loaded=2026-12-09",
		},
		"2026-12-07": {"month=2026-12/day=07", "year=2026/dt=2026-12-07"},
		"0001-01-01": {"", "*", "city=Oslo", "batch=7", "dt=2026-13-01", "dt=2026-02-30", "id=20269999", "year=2026", "day=7", "dt=01-12-2026"},
	} {
		for _, name := range names {
			date, _ := dateOf(name)
			assert.Equal(t, want, date.Format(time.DateOnly), name)
		}
	}
	rest := func(name string) string { _, rest := dateOf(name); return rest }
	assert.Equal(t, rest("hour=2026120105/c=a"), rest("hour=2026120205/c=a"))
	assert.NotEqual(t, rest("hour=2026120105/c=a"), rest("hour=2026120106/c=a"))
	assert.Equal(t, rest("year=2026/dt=2026-12-31"), rest("year=2026/dt=2026-12-30"))
}

func FuzzDateOf(f *testing.F) {
	f.Add("year=2026/month=12/day=99999999999")
	f.Add("dt=2026-12-01 05")
	f.Fuzz(func(t *testing.T, name string) {
		if date, _ := dateOf(name); !date.IsZero() {
			require.True(t, date.Year() >= 1900 && date.Year() < 2100)
		}
	})
}

func allKnown(now time.Time) *Past {
	past := &Past{Now: now}
	for d := 1; d <= Days; d++ {
		past.Known[d] = true
	}
	return past
}

func TestANewMonthIsAsHotAsTheLastWas(t *testing.T) {
	past := allKnown(time.Date(2026, 12, 1, 0, 0, 0, 0, time.UTC))
	for d := range int32(Days) {
		past.Reads = append(past.Reads, Read{Partition: 1, Day: d + 1, Count: 100})
	}
	forecasts := NewCalendar([]string{"month=2026-10", "month=2026-11", "month=2026-12"}, nil).Forecast(past)
	assert.Greater(t, forecasts[2].Reads, 70.0)
	assert.Zero(t, forecasts[0].Reads)
}

func TestForecastsAreNumbersWhateverThePast(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 3))
	for range 300 {
		past := allKnown(time.Date(2026, 12, 1, random.IntN(200), 0, 0, 0, time.UTC))
		var names []string
		for age := range 1 + random.IntN(20) {
			names = append(names, past.Now.AddDate(0, 0, 2-age*(1+random.IntN(3))).Format("dt=2006-01-02"))
		}
		density := random.Float64()
		for d := int32(1); d <= Days; d++ {
			past.Known[d] = random.Float64() < density
			for p := range names {
				if past.Known[d] && random.Float64() < density {
					past.Reads = append(past.Reads, Read{Partition: int32(p), Day: d, Count: math.Exp(4 * random.NormFloat64())})
				}
			}
		}
		for _, forecast := range NewCalendar(names, nil).Forecast(past) {
			require.True(t, forecast.Reads >= 0 && !math.IsInf(forecast.Reads, 0), forecast.Reads)
		}
	}
}
