package hotset_test

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/cachenode/internal/hotset"
	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/nodeapi"
)

// world is the controller and the cache around a follower.
type world struct {
	nodeapi.Controller
	sync.Mutex
	hot                []string
	reportErr, dropErr error
	reports            []nodeapi.Report
	dropped            []lake.Location
	log                strings.Builder
}

func (w *world) Report(_ context.Context, report nodeapi.Report) (nodeapi.HotSet, error) {
	w.Lock()
	defer w.Unlock()
	w.reports = append(w.reports, report)
	reply := nodeapi.HotSet{Version: "v:" + strings.Join(w.hot, ",")}
	if reply.Version != report.HotSetVersion {
		for _, location := range w.hot {
			reply.Locations = append(reply.Locations, nodeapi.HotLocation{Location: lake.Location(location)})
		}
	}
	return reply, w.reportErr
}

func (w *world) follower(dirs ...string) *hotset.Follower {
	return hotset.NewFollower(hotset.Options{
		Controller: w,
		Describe:   func() nodeapi.Report { return nodeapi.Report{Node: "n"} },
		Drop: func(location lake.Location) error {
			if w.dropErr == nil {
				w.dropped = append(w.dropped, location)
			}
			return w.dropErr
		},
		Dirs: dirs,
		Log:  slog.New(slog.NewTextHandler(&w.log, nil)),
	})
}

func (w *world) tag(t *testing.T, f *hotset.Follower, locations ...string) {
	t.Helper()
	w.hot = locations
	require.NoError(t, f.Refresh(t.Context()))
}

func TestCoversWholeComponents(t *testing.T) {
	w := &world{}
	f := w.follower()
	w.tag(t, f, "s3a://lake/t/p=1/", "nonsense", "file:/warehouse/u")
	require.NoError(t, f.Refresh(t.Context()), "an unchanged set comes without its locations")
	for location, want := range map[lake.Location]bool{
		"s3://lake/t/p=1": true, "s3://lake/t/p=1/sub/f": true, "file:///warehouse/u/f": true,
		"s3://lake/t/p=10/f": false, "s3://lake/t": false, "s3://other/t/p=1/f": false,
	} {
		assert.Equal(t, want, f.Covers(location), location)
	}
	assert.Contains(t, w.log.String(), "nonsense")
}

func TestTheSetAgesWhileReportsFail(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := &world{reportErr: errors.New("down")}
		f := w.follower()
		time.Sleep(time.Minute)
		require.Error(t, f.Refresh(t.Context()))
		assert.Equal(t, time.Minute, f.Age())
		w.reportErr = nil
		w.tag(t, f)
		assert.Zero(t, f.Age())
	})
}

func TestDropsWhatLeavesTheSet(t *testing.T) {
	w := &world{}
	f := w.follower()
	w.tag(t, f, "s3://lake/a", "s3://lake/b", "s3://lake/c/p=1")
	w.dropErr = errors.New("not now")
	w.tag(t, f, "s3://lake/a", "s3://lake/c")
	assert.False(t, f.Covers("s3://lake/b"))
	w.dropErr = nil
	require.NoError(t, f.Refresh(t.Context()))
	require.NoError(t, f.Refresh(t.Context()))
	assert.Equal(t, []lake.Location{"s3://lake/b"}, w.dropped)
}

func TestTheSetOutlivesARestartAndABadCopy(t *testing.T) {
	w, dirs := &world{}, []string{t.TempDir(), t.TempDir()}
	w.tag(t, w.follower(dirs...), "s3://lake/a", "s3://lake/b")
	require.NoError(t, os.WriteFile(filepath.Join(dirs[0], "hot-set.json"), []byte(`["s3:/`), 0o600))

	restarted := w.follower(dirs...)
	assert.True(t, restarted.Covers("s3://lake/b/f"))
	w.tag(t, restarted, "s3://lake/a")
	assert.Equal(t, []lake.Location{"s3://lake/b"}, w.dropped)
}

func TestAnOutageIsLoggedOnceAndBackedOff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := &world{hot: []string{"s3://lake/a"}}
		f := w.follower()
		go f.Run(t.Context())
		reportsInAMinute := func(err error) int {
			w.Lock()
			w.reportErr, w.reports = err, nil
			w.Unlock()
			time.Sleep(time.Minute)
			synctest.Wait()
			return len(w.reports)
		}
		assert.InDelta(t, 60, reportsInAMinute(nil), 1)
		assert.Less(t, reportsInAMinute(errors.New("connection refused")), 25)
		assert.True(t, f.Covers("s3://lake/a"))
		assert.Greater(t, reportsInAMinute(nil), 40)
		assert.Equal(t, 1, strings.Count(w.log.String(), "connection refused"))
		assert.Equal(t, 1, strings.Count(w.log.String(), "answers again"))
	})
}

// script answers with its replies in turn.
type script struct {
	nodeapi.Controller
	replies []nodeapi.HotSet
}

func (s *script) Report(context.Context, nodeapi.Report) (reply nodeapi.HotSet, _ error) {
	reply, s.replies = s.replies[0], s.replies[1:]
	return reply, nil
}

func TestTakesInADifference(t *testing.T) {
	var dropped []lake.Location
	f := hotset.NewFollower(hotset.Options{
		Controller: &script{replies: []nodeapi.HotSet{
			{Version: "1", Locations: []nodeapi.HotLocation{{Location: "s3://lake/stays", ColumnSet: 1}, {Location: "s3a://lake/leaves/"}}, ColumnSets: [][]string{{"a"}}},
			{Version: "2", Since: "1", Locations: []nodeapi.HotLocation{{Location: "s3://lake/comes", ColumnSet: 1}}, Removed: []lake.Location{"s3a://lake/leaves/"}, ColumnSets: [][]string{{"b"}}},
			{Version: "3", Since: "1", Removed: []lake.Location{"s3://lake/stays"}},
		}},
		Describe: func() nodeapi.Report { return nodeapi.Report{} },
		Drop:     func(location lake.Location) error { dropped = append(dropped, location); return nil },
	})
	require.NoError(t, f.Refresh(t.Context()))
	require.NoError(t, f.Refresh(t.Context()))
	assert.ErrorContains(t, f.Refresh(t.Context()), "another version")
	assert.Equal(t, []lake.Location{"s3://lake/leaves"}, dropped)
	assert.Equal(t, []string{"a"}, f.Columns("s3://lake/stays/f"))
	assert.Equal(t, []string{"b"}, f.Columns("s3://lake/comes/f"))
}
