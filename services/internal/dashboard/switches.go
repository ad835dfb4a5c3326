package dashboard

import (
	"fmt"

	"github.com/thermocline/thermocline/internal/store"
	"github.com/thermocline/thermocline/internal/switches"
)

const switchesShown = 4

// switchWords has what stands above every page while a switch is on.
var switchWords = map[store.SwitchKind]notice{
	store.Bypass: {Tone: "bad", Title: "Bypass:", Text: "Its reads go to the origin until thermocline bypass off."},
	store.Pause:  {Tone: "warn", Title: "Pause:", Text: "Nothing is tagged or loaded for it until thermocline resume."},
	store.Leave:  {Tone: "warn", Title: "Left:", Text: "Nothing is cached for it until thermocline rejoin."},
}

func switchNotices(p *page, all store.Switches) (notices []notice) {
	for _, s := range all {
		if s.On && p.covers(s.Cluster) {
			n := switchWords[s.Kind]
			n.Text = switches.Describe(s) + ". " + n.Text
			notices = append(notices, n)
		}
	}
	if more := len(notices) - switchesShown; more > 1 {
		return append(notices[:switchesShown], notice{Tone: "warn", Title: fmt.Sprint(more, " more switches are on."), Text: "See thermocline bypass list."})
	}
	return notices
}

// switches are those that a process without a store has been told of.
func (r readings) switches() (notices []notice) {
	if r.Of("bypassed") > 0 {
		notices = append(notices, notice{Tone: "bad", Title: "A bypass is on.", Text: "What it covers is read from the origin. See thermocline bypass list."})
	}
	if r.Of("paused") > 0 {
		notices = append(notices, notice{Tone: "warn", Title: "Paused.", Text: "Nothing is tagged or loaded until thermocline resume."})
	}
	return notices
}
