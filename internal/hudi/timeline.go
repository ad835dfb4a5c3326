package hudi

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/thermocline/thermocline/internal/origin"
)

var instantName = regexp.MustCompile(`^(\d+)(?:_(\d+))?(?:\.([a-z]+))??(?:\.(requested|inflight))?$`)

// instant is one action on a table. Times are compared as text: they may be in any zone, or no dates at all.
type instant struct {
	time, action string
	// completed is empty while the action is pending. It equals time where names do not tell it.
	completed string
	// file is the completed one, and plan the requested one.
	file, plan origin.Object
}

// writes reports whether the action adds data files. Compaction and clustering complete under other names.
func (i instant) writes() bool {
	return slices.Contains([]string{"commit", "deltacommit", "replacecommit", "compaction", "logcompaction", "clustering"}, i.action)
}

// timeline is a table's active instants at one moment, and the settings that it had then.
type timeline struct {
	table    folder
	config   Config
	instants map[string]instant
	// start is the oldest write from which none is archived. It is empty before the first commit.
	start string
}

func readTimeline(ctx context.Context, table folder) (*timeline, error) {
	config, err := readConfig(ctx, table)
	if err != nil {
		return nil, err
	}
	files, err := table.sub(config.timeline).children(ctx)
	return newTimeline(table, config, files), err
}

func newTimeline(table folder, config Config, files []origin.Object) *timeline {
	t := &timeline{table: table, config: config, instants: map[string]instant{}}
	saved := map[string]bool{}
	for _, file := range files {
		_, name := splitPath(file.Key)
		parts := instantName.FindStringSubmatch(name)
		if parts == nil || parts[3]+parts[4] == "" {
			continue
		}
		time, completed, action, state := parts[1], parts[2], cmp.Or(parts[3], "commit"), parts[4]
		if action == "savepoint" { // it has the time of the commit that it saves
			saved[time] = true
			continue
		}
		i := t.instants[time]
		switch i.time = time; {
		case state == "":
			i.action, i.completed, i.file = action, cmp.Or(completed, time), file
		case i.completed == "":
			i.action = action
		}
		if state == "requested" {
			i.plan = file
		}
		t.instants[time] = i
	}
	// Archiving may pass over a savepoint. Cleans and rollbacks are archived apart from writes.
	for _, write := range t.commits() {
		if t.start = write.time; !saved[write.time] {
			break
		}
	}
	return t
}

// sorted returns the instants from the oldest.
func (t *timeline) sorted() []instant {
	return slices.SortedFunc(maps.Values(t.instants), func(a, b instant) int { return cmp.Compare(a.time, b.time) })
}

// commits returns the completed writes from the oldest.
func (t *timeline) commits() []instant {
	return slices.DeleteFunc(t.sorted(), func(i instant) bool { return i.completed == "" || !i.writes() })
}

// isCommitted reports whether an action has completed, be it archived since.
func (t *timeline) isCommitted(time string) bool {
	if i, active := t.instants[time]; active {
		return i.completed != ""
	}
	return time < t.start
}

func (t *timeline) isPending(time string) bool {
	i, active := t.instants[time]
	return active && i.completed == ""
}

// version covers the whole set of completed instants, since a slow writer may finish after a later one.
func (t *timeline) version() string {
	hash, newest := xxh3.New(), "0"
	fmt.Fprintln(hash, t.config)
	for _, i := range t.sorted() {
		if i.completed != "" {
			newest = i.time
			fmt.Fprintln(hash, i.time, i.completed, i.action, i.file.Size)
		}
	}
	return fmt.Sprintf("%s-%016x", newest, hash.Sum64())
}

// mayHaveDeleted reports whether files that were live in an earlier timeline may be gone by this one.
func (t *timeline) mayHaveDeleted(ctx context.Context, earlier *timeline) bool {
	commits := earlier.commits()
	for _, commit := range commits {
		if !t.isCommitted(commit.time) {
			return true
		}
	}
	for _, i := range t.instants {
		if _, known := earlier.instants[i.time]; known || i.action != "clean" || len(commits) == 0 {
			continue
		}
		var plan struct {
			Retains *struct {
				Time string `avro:"timestamp"`
			} `avro:"earliestInstantToRetain"`
		}
		content, err := t.table.read(ctx, i.plan)
		if err != nil || decodeContainer(content, &plan) != nil || plan.Retains == nil || plan.Retains.Time > commits[len(commits)-1].time {
			return true
		}
	}
	return false
}
