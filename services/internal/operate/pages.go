package operate

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

const (
	// DefaultLimit is the size of a page unless one is asked for.
	DefaultLimit = 100
	// All is the Limit that asks for a whole list.
	All = -1

	// A list is kept for its later pages until it has gone unread for this long, or until newer ones
	// fill either bound.
	snapshotLifetime = 5 * time.Minute
	maxSnapshots     = 64
	maxSnapshotRows  = 3_000_000
)

// Paging chooses a page of a list.
type Paging struct {
	Limit int `json:"limit,omitempty"`
	// Cursor is the Next of the page before.
	Cursor string `json:"cursor,omitempty"`
}

// Window gives access to the paging of any request that has one.
func (p *Paging) Window() *Paging { return p }

// Page is a part of a list.
type Page[T any] struct {
	Items []T `json:"items"`
	// Total counts the whole list, as filtered.
	Total int `json:"total"`
	// Next is empty on the last page.
	Next string `json:"next,omitempty"`
}

// List gives access to the page of any result that has one.
func (p *Page[T]) List() *Page[T] { return p }

func whole[T any](items []T) Page[T] {
	return Page[T]{Items: append([]T{}, items...), Total: len(items)}
}

// Filter narrows a list of partitions. It applies to each page, so it is sent with each.
type Filter struct {
	Database string `json:"database,omitempty"`
	Table    string `json:"table,omitempty"`
}

func (f Filter) matcher() func(Key) bool {
	database, table := strings.ToLower(f.Database), strings.ToLower(f.Table)
	return func(key Key) bool {
		return (database == "" || key.Database == database) && (table == "" || key.Table == table)
	}
}

// Freshness lets a first page come from a list that was made for an earlier request.
type Freshness struct {
	// MaxAgeSeconds is zero for a new one. A list from before a change through the same Local is never taken.
	MaxAgeSeconds int `json:"max_age_seconds,omitempty"`
}

// gate lets one caller through at a time.
type gate chan struct{}

// The gates are the whole process's, since it is its memory that they guard.
var planning, listing, examining = make(gate, 1), make(gate, 1), make(gate, 1)

func (g gate) enter(ctx context.Context) (leave func(), err error) {
	select {
	case g <- struct{}{}:
		return func() { <-g }, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// snapshot is a result with its whole list. Its pages are cut from it, so they never skip or repeat a row.
type snapshot struct {
	id string
	// request is empty for a result that no other request may be given.
	request string
	begun   time.Time
	result  any
	rows    int
	expiry  *time.Timer
}

type snapshots struct {
	mu sync.Mutex
	// kept has the last used at its end.
	kept    []*snapshot
	changed time.Time
}

// outdate keeps what was begun before now from being given to new requests.
func (s *snapshots) outdate() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.changed = time.Now()
}

func (s *snapshots) keep(fresh *snapshot) {
	s.mu.Lock()
	defer s.mu.Unlock()
	fresh.expiry = time.AfterFunc(snapshotLifetime, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.kept = slices.DeleteFunc(s.kept, func(other *snapshot) bool { return other == fresh })
	})
	rows := fresh.rows
	for _, old := range s.kept {
		rows += old.rows
	}
	for len(s.kept) > 0 && (len(s.kept) >= maxSnapshots || rows > maxSnapshotRows) {
		rows -= s.kept[0].rows
		s.kept[0].expiry.Stop()
		s.kept = slices.Delete(s.kept, 0, 1)
	}
	s.kept = append(s.kept, fresh)
}

func (s *snapshots) use(wanted func(*snapshot) bool) *snapshot {
	s.mu.Lock()
	defer s.mu.Unlock()
	for i, found := range slices.Backward(s.kept) {
		if wanted(found) {
			found.expiry.Reset(snapshotLifetime)
			s.kept = append(slices.Delete(s.kept, i, i+1), found)
			return found
		}
	}
	return nil
}

// Listed is a pointer to a result with a page of T.
type Listed[R, T any] interface {
	*R
	List() *Page[T]
}

// query describes a list that is made whole, and then served in pages.
type query[R, T any] struct {
	Paging
	Freshness
	// same is what the list depends on, besides time. Nil is for a list that is never shared.
	same any
	// gate may be nil.
	gate gate
	// match may be nil.
	match func(T) bool
	make  func() (R, error)
}

// serve returns the page that a query asks for. Callers who wait at the gate for the same list share one.
func serve[R, T any, P Listed[R, T]](ctx context.Context, kept *snapshots, q query[R, T]) (result R, err error) {
	var (
		found *snapshot
		from  int
	)
	if q.Cursor == "" {
		found, err = obtain[R, T, P](ctx, kept, q)
	} else {
		found, from, err = kept.resume(q.Cursor)
	}
	if err != nil {
		return result, err
	}
	result, isSame := found.result.(R)
	if !isSame || from > found.rows {
		return result, errCursor
	}
	page, limit := P(&result).List(), cmp.Or(q.Limit, DefaultLimit)
	all := page.Items
	*page = Page[T]{Items: []T{}}
	for i, item := range all {
		if q.match != nil && !q.match(item) {
			continue
		}
		switch page.Total++; {
		case i < from:
		case len(page.Items) != limit:
			page.Items = append(page.Items, item)
		case page.Next == "":
			page.Next = found.id + "." + strconv.Itoa(i)
		}
	}
	return result, nil
}

var (
	errCursor  = Errorf(Invalid, "the cursor is not one of this list")
	errExpired = Errorf(Expired, "this process no longer has the cursor's list, or never had; start again without the cursor")
)

func (s *snapshots) resume(cursor string) (*snapshot, int, error) {
	id, offset, _ := strings.Cut(cursor, ".")
	from, err := strconv.ParseUint(offset, 10, 31)
	if err != nil {
		return nil, 0, errCursor
	}
	found := s.use(func(s *snapshot) bool { return s.id == id })
	if found == nil {
		return nil, 0, errExpired
	}
	return found, int(from), nil
}

func obtain[R, T any, P Listed[R, T]](ctx context.Context, kept *snapshots, q query[R, T]) (*snapshot, error) {
	fresh := &snapshot{id: rand.Text()}
	if q.same != nil {
		fresh.request = fmt.Sprintf("%T %#v", (*R)(nil), q.same)
	}
	oldest := time.Now().Add(-time.Duration(min(max(q.MaxAgeSeconds, 0), 1<<30)) * time.Second)
	isRecent := func(s *snapshot) bool {
		return q.same != nil && s.request == fresh.request && s.begun.After(oldest) && s.begun.After(kept.changed)
	}
	if found := kept.use(isRecent); found != nil {
		return found, nil
	}
	if q.gate != nil {
		leave, err := q.gate.enter(ctx)
		if err != nil {
			return nil, err
		}
		defer leave()
		if found := kept.use(isRecent); found != nil {
			return found, nil
		}
	}
	fresh.begun = time.Now()
	result, err := q.make()
	if err != nil {
		return nil, err
	}
	fresh.result, fresh.rows = result, len(P(&result).List().Items)
	kept.keep(fresh)
	return fresh, nil
}
