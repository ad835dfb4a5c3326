package guards

import (
	"context"
	"time"
)

// maxMarks bounds each guard's marks. Those that would end soonest make room.
const maxMarks = 10_000

// Mark is what one run has shown about a fingerprint: a block, or that it is heavy. Its JSON is stored.
type Mark struct {
	Guard       Guard  `json:"guard"`
	Fingerprint string `json:"fingerprint"`
	// User ran the query. The mark is for that user alone if it is Personal.
	User     string `json:"user"`
	Personal bool   `json:"personal"`
	QueryID  string `json:"query_id"`
	// Reason completes "an earlier run…".
	Reason string `json:"reason"`
	// Shape is the start of the query, without its literals.
	Shape string    `json:"shape"`
	Since time.Time `json:"since"`
	Until time.Time `json:"until"`
}

type markKey struct {
	guard Guard
	id    string
}

func (m Mark) key() markKey {
	if m.Personal {
		return markKey{m.Guard, m.Fingerprint + ":" + digest(m.User)}
	}
	return markKey{m.Guard, m.Fingerprint}
}

// marking are the guards that make marks.
var marking = []Guard{Memory, Scan, Slow}

// claim asks for a place in a pool, whose members leave by themselves.
type claim struct {
	pool, member string
	limit        int
	lasts        time.Duration
	// A soft claim is granted even in a full pool, where it takes the place of the next to leave.
	soft bool
}

// state is the guards' memory. It has no clock of its own.
type state interface {
	// take returns, for each claim, when its pool next has room, or zero if it has room now. A member
	// keeps its own place. With commit, it grants all the claims, unless a full pool refuses one.
	take(ctx context.Context, now time.Time, claims []claim, commit bool) ([]time.Time, error)
	// renew puts off a member's leaving, and leave brings it about.
	renew(ctx context.Context, now time.Time, held claim) error
	leave(ctx context.Context, held claim) error

	put(ctx context.Context, now time.Time, mark Mark) error
	// get and list return the marks that are in force.
	get(ctx context.Context, now time.Time, keys []markKey) ([]Mark, error)
	list(ctx context.Context, now time.Time) ([]Mark, error)
	remove(ctx context.Context, key markKey) error
}
