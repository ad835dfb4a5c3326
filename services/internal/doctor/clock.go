package doctor

import (
	"net/http"
	"time"
)

const (
	// Leases and the proxy's view of the feeds need the daemons' clocks this close.
	daemonSkew = 500 * time.Millisecond
	// S3 refuses a signature from 15 minutes off, and races go unnoticed from ten. This warns well before.
	serverSkew = time.Minute
	syncClocks = "Run NTP on both machines."
)

// compareClock judges another machine's time, which was read after start and cut to a resolution.
// It reports only a skew that neither the call's length nor that cut can explain.
func compareClock(whose string, theirs, start time.Time, resolution, allowed time.Duration) findings {
	name := "clock of " + whose
	if ahead := time.Until(theirs); ahead > allowed {
		return failed(name, syncClocks, "it is %s ahead of this machine's", ahead.Round(resolution))
	}
	if behind := start.Sub(theirs) - resolution; behind > allowed {
		return failed(name, syncClocks, "it is %s behind this machine's", behind.Round(resolution))
	}
	return nil
}

func compareDate(whose string, response *http.Response, start time.Time, allowed time.Duration) findings {
	theirs, err := http.ParseTime(response.Header.Get("Date"))
	if err != nil {
		return nil // it does not say
	}
	return compareClock(whose, theirs, start, time.Second, allowed)
}
