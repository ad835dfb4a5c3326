package results

import (
	"context"
	"strings"
	"time"

	"github.com/thermocline/thermocline/gateway/internal/hooks"
	"github.com/thermocline/thermocline/gateway/internal/protocol"
	"github.com/thermocline/thermocline/gateway/internal/sqltext"
)

// acceptTimeout is how long a hit may wait in the cluster's queue before the query is sent after all.
const acceptTimeout = 10 * time.Second

// entryNote holds the entry that a miss will fill.
const entryNote = "result"

// Answer returns the first page of a hit, or nil.
func (c *Cache) Answer(ctx context.Context, query *hooks.Query, coordinator protocol.Client, base string) *protocol.Page {
	delete(query.Notes, entryNote) // an earlier coordinator may have been another cluster's
	parsed := query.Statement.Parsed()
	if parsed.Kind != sqltext.Query {
		noteWrites(query, parsed)
		return nil
	}
	found, outcome := c.lookUp(ctx, query, parsed, coordinator)
	c.metrics.lookups.WithLabelValues(string(outcome)).Inc()
	if outcome != hit {
		return nil
	}
	page := protocol.NewPage(protocol.NewQueryID(), base, "QUEUED")
	page.NextURI = pageURI(base, page.ID, found.Result, 0)
	page.SetText("nextUri", page.NextURI)
	return page
}

func (c *Cache) lookUp(ctx context.Context, query *hooks.Query, parsed sqltext.Statement, coordinator protocol.Client) (entry, verdict) {
	s := query.Statement
	if s.Dialect != protocol.Trino || s.Transaction() != "" || parsed.Analyze || parsed.Volatile() != "" {
		return entry{}, uncacheable
	}
	blank := entry{Key: keyOf(query.Cluster, s, parsed, c.ownTags(s)), Switches: c.switchRevision()}
	state, err := c.ledger.read(ctx, nil)
	switch {
	case err != nil:
		return entry{}, unavailable
	case time.Since(c.heardUpTo()) >= c.maxLag:
		return entry{}, lagging
	case c.switchedOff(query.Cluster, blank):
		return entry{}, bypassed
	}
	found, outcome := c.find(ctx, query, blank.Key, coordinator)
	if outcome != hit {
		blank.Epoch, blank.Began = state.Epoch, state.Now
		query.Notes[entryNote] = string(blank.encode())
	}
	return found, outcome
}

func (c *Cache) find(ctx context.Context, query *hooks.Query, key string, coordinator protocol.Client) (entry, verdict) {
	if wantsFresh(query.Statement) {
		// The old result must not follow the fresh one, which may not be stored.
		if c.Backend.Delete(ctx, entryKey(key)) != nil {
			return entry{}, unavailable
		}
		return entry{}, fresh
	}
	text, err := c.Backend.Get(ctx, entryKey(key))
	found, ok := decodeEntry(text)
	if err != nil {
		return found, unavailable
	} else if !ok {
		return found, miss
	}
	if outcome := c.judge(ctx, query.Cluster, found); outcome != hit {
		return found, outcome
	}
	if caller, err := c.accept(ctx, query.Statement, coordinator); err != nil || caller != found.Caller {
		c.Log.Debug("the cluster did not accept a caller for a cached result", "user", query.User, "error", err)
		return found, unaccepted
	}
	if _, held, _ := c.hold(ctx, found.Result); !held {
		return found, miss
	}
	return found, c.judge(ctx, query.Cluster, found) // the cluster may have taken seconds
}

// accept has the cluster log the caller in and check the query's access, and says who it took the caller for.
func (c *Cache) accept(ctx context.Context, s *protocol.Statement, coordinator protocol.Client) (caller string, err error) {
	ctx, cancel := context.WithTimeout(ctx, acceptTimeout)
	defer cancel()
	header := s.Header.Clone()
	header.Del(encodingHeader) // nobody would release a spooled segment
	header.Set(s.Dialect.Header("Client-Tags"), strings.Join(c.ownTags(s), ","))
	var id string
	err = coordinator.Run(ctx, "EXPLAIN (TYPE VALIDATE) "+s.Body, header, func(page *protocol.Page) error {
		id = page.ID
		return nil
	})
	if err != nil {
		return "", err
	}
	info, err := fetchInfo(ctx, coordinator, id, header)
	return info.caller(), err
}
