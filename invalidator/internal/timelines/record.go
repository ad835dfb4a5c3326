package timelines

import (
	"context"
	"path"

	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/store"
)

// maxNamedPartitions bounds the changes that one poll logs. Beyond it, the whole table has changed.
const maxNamedPartitions = 1000

// The results of polls, as the metric spells them.
const (
	same    = "same"
	changed = "changed"
	refused = "refused"
	failed  = "failed"
)

// record stores polls together with the changes that they show, so a kill loses none.
func (f *follower) record(ctx context.Context, polls []poll) (results []string, _ error) {
	if len(polls) == 0 {
		return nil, nil
	}
	err := f.Store.Update(ctx, func(tx *store.Tx) error {
		if err := tx.LockLog(ctx, store.ReportedWrites); err != nil {
			return err
		}
		stored, err := tx.Timelines(ctx)
		if err != nil {
			return err
		}
		var timelines []store.Timeline
		results = make([]string, len(polls))
		for i, p := range polls {
			before, now := stored[p.HudiTable], store.Timeline{HudiTable: p.HudiTable, Followed: p.began}
			if results[i] = same; p.err != nil {
				results[i], now.Refusal = refused, p.err.Error()
			} else if now.Version = p.snapshot.Version; now.Version != before.Version {
				results[i] = changed
			}
			if err := logChanges(ctx, tx, p, before, now); err != nil {
				return err
			}
			timelines = append(timelines, now)
		}
		return tx.PutTimelines(ctx, timelines)
	})
	if err != nil {
		return nil, err
	}
	return results, nil
}

func logChanges(ctx context.Context, tx *store.Tx, p poll, before, now store.Timeline) error {
	if (before.Refusal == "") != (now.Refusal == "") {
		if err := tx.ReviseHotSetsOf(ctx, p.Table); err != nil {
			return err
		}
	}
	if now.Version == before.Version {
		return nil
	}
	// With nothing to compare, any partition may differ from what its first load found.
	changes := []lake.Change{{Kind: lake.Changed, Partition: p.Table.Partition(lake.UnknownPartitions), Location: p.Folder}}
	if last := p.target.last; p.err == nil && last != nil && last.Version == before.Version {
		if folders := p.snapshot.ChangedSince(last); len(folders) <= maxNamedPartitions {
			tags, err := tx.TableTags(ctx, p.Table)
			if err != nil {
				return err
			}
			changes = changesIn(p.HudiTable, folders, tags)
		}
	}
	return tx.AppendChanges(ctx, store.ReportedWrites, changes)
}

// changesIn goes by location, since a Hudi table's folders need not be named as its partitions are in the
// catalog. A folder that no tag covers keeps its own name: only its table and its location will matter.
func changesIn(table store.HudiTable, folders []string, tags []store.Tag) (changes []lake.Change) {
	tagged := map[lake.Location][]string{}
	for _, tag := range tags {
		tagged[tag.Location] = append(tagged[tag.Location], tag.Partition.Name)
	}
	seen := map[string]bool{}
	add := func(name string, location lake.Location) {
		if !seen[name] {
			seen[name], changes = true, append(changes, lake.Change{Kind: lake.Changed, Partition: table.Table.Partition(name), Location: location})
		}
	}
	for _, folder := range folders {
		covered := false
		for above := "/" + folder; ; above = path.Dir(above) {
			location := table.Folder.Join(above[1:])
			for _, name := range tagged[location] {
				covered = true
				add(name, location)
			}
			if above == "/" {
				break
			}
		}
		if !covered {
			add(folder, table.Folder.Join(folder))
		}
	}
	return changes
}
