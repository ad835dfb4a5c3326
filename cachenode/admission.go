package cachenode

import "github.com/thermocline/thermocline/internal/lake"

// rules are the static part of admission.
type rules struct{ always, never []lake.Location }

// decide goes by the deepest rule over a location. Of two at the same place, never wins.
func (r rules) decide(location lake.Location) (admitted, decided bool) {
	always, never := deepest(r.always, location), deepest(r.never, location)
	return always > never, always+never > 0
}

func deepest(folders []lake.Location, location lake.Location) (length int) {
	for _, folder := range folders {
		if _, covers := folder.Rel(location); covers {
			length = max(length, len(folder))
		}
	}
	return length
}

func (n *node) admits(location lake.Location) bool {
	if admitted, decided := n.rules.decide(location); decided {
		return admitted
	}
	return n.admitAll || n.hot != nil && n.hot.Covers(location)
}

// cool drops a location that has left the hot set, unless a rule keeps it.
func (n *node) cool(location lake.Location) error {
	if kept, _ := n.rules.decide(location); kept {
		return nil
	}
	return n.drop(location)
}
