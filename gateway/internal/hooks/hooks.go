// Package hooks names the points in a query's life at which the guards and the result cache take part.
//
// Any request of a query may enter by any gateway. What a hook needs later goes in the query's notes,
// which the gateways share. Hooks run on the client's time, and beside each other for different requests.
package hooks

import (
	"context"
	"net/http"
	"time"

	"github.com/thermocline/thermocline/gateway/internal/protocol"
)

// Query is what is known of a query. Only Admit, Accept and Answer may change it.
type Query struct {
	// ID is empty until a coordinator has taken the query, and Cluster until one has been chosen.
	ID, Cluster  string
	User, Source string
	Began        time.Time
	// Notes are small, hold no secret, and are out of the client's reach. They are missing only if the
	// query began at another gateway or before a restart, and Redis cannot tell.
	Notes map[string]string
	// First is the Poll.At of the first poll.
	First string
	// Statement is nil at any gateway but the one that took the query.
	Statement *protocol.Statement `json:"-"`
}

// Admitter sees a statement before it is routed.
type Admitter interface {
	// Admit refuses the query by returning an error. It may add notes and client tags.
	Admit(ctx context.Context, query *Query) *protocol.Error
	// Ration refuses a query that the Answerer has left to a coordinator, before that hears of it.
	Ration(ctx context.Context, query *Query) *protocol.Error
	// Accept is the same once a coordinator has checked the login and given the query its id. Nothing has started yet.
	Accept(ctx context.Context, query *Query) *protocol.Error
}

// Estimator says how much a statement would read from another data centre.
type Estimator interface {
	// Estimate is left behind when the context ends, and must not change the statement.
	Estimate(ctx context.Context, statement *protocol.Statement, clusters []string) (Estimate, error)
}

// Estimate is empty for a statement that reads nothing of the lake.
type Estimate struct {
	// RemoteBytes is by cluster.
	RemoteBytes map[string]int64
	// Basis tells a person what was counted, a line for each table.
	Basis []string
}

// AnswersPath is where an Answerer serves its later pages.
const AnswersPath = "/v1/statement/cached/"

// Answerer may answer a statement in a coordinator's place.
type Answerer interface {
	// Answer returns the first page, or nil to let the query run; then it may add notes. The coordinator is
	// the chosen one. Base is the gateway's URL as this client knows it.
	Answer(ctx context.Context, query *Query, coordinator protocol.Client, base string) *protocol.Page
	// ServeAnswer takes GET, HEAD and DELETE under AnswersPath.
	ServeAnswer(w http.ResponseWriter, r *http.Request, base string)
	// Truncated comes before a partial cancel is forwarded, after which the query may finish with rows missing.
	Truncated(ctx context.Context, query *Query)
}

// Watcher follows every query that was admitted.
type Watcher interface {
	// Page sees each polled page before the client does, the last one too. A page that is asked for again
	// comes again. An error cancels the query, and reaches the client in the page's place.
	Page(ctx context.Context, query *Query, poll *Poll) *protocol.Error
	// End comes before the client learns of the end, once at each gateway, and again if a cancel did not
	// take. It never comes for a query that its client abandons.
	End(ctx context.Context, query *Query, end Ending)
}

// Poll is a page on its way to the client. The page's raw fields are valid only until the hook returns.
type Poll struct {
	Page *protocol.Page
	// At names this page and Next the one after it, or is empty for the last. A chain from Query.First
	// to an empty Next has missed no page. They are digests, and no secrets.
	At, Next string
	// Coordinator runs the query. Header is what it was sent with this poll, and Reply what it sent back.
	Coordinator   protocol.Client
	Header, Reply http.Header
}

// Outcome is how a query ended.
type Outcome string

const (
	// Finished was fetched to its end with no error.
	Finished Outcome = "finished"
	// Failed ended with the engine's error, or lost its coordinator.
	Failed Outcome = "failed"
	// Cancelled was ended by a client, and Stopped by a hook.
	Cancelled Outcome = "cancelled"
	Stopped   Outcome = "stopped"
	// Answered got its result from the Answerer.
	Answered Outcome = "answered"
	// Unsent was admitted, but never started: no coordinator was up, the login failed, or Ration or Accept refused it.
	Unsent Outcome = "unsent"
)

// Ending describes the end of a query.
type Ending struct {
	Outcome Outcome
	// Error is set for Failed and Stopped.
	Error *protocol.Error
	// Last is nil unless a polled page ended the query.
	Last *Poll
}
