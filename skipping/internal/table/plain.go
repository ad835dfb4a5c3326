package table

import (
	"context"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/origin"
	"github.com/thermocline/thermocline/skipping/internal/predicate"
)

// UnfinishedMarker is the name of a file that a rewrite keeps in each folder of its copy, until that is complete.
// Every reader takes it for data, and fails.
const UnfinishedMarker = "UNFINISHED-REWRITE.parquet"

// formats keep dead or uncommitted files beside the live ones. Each is known by a path that it has.
var formats = []struct {
	name string
	sign *regexp.Regexp
}{
	{"a Hudi table", regexp.MustCompile(`(?:^|/)(\.hoodie/|\.hoodie_partition_metadata)`)},
	{"a Delta table", regexp.MustCompile(`(?:^|/)(_delta_log/)`)},
	{"an Iceberg table", regexp.MustCompile(`(?:^|/)(metadata/[^/]*(?:\.metadata\.json(?:\.gz)?|-m0\.avro)$)`)},
	{"a Paimon table", regexp.MustCompile(`(?:^|/)(snapshot/snapshot-\d+$)`)},
	{"the output of a Spark stream", regexp.MustCompile(`(?:^|/)(_spark_metadata/)`)},
	{"a transactional Hive table", regexp.MustCompile(`(?:^|/)((?:base_\d{7,}|(?:delete_)?delta_\d{7,}_\d{7,})[_v\d]*/|_orc_acid_version$)`)},
}

// signWords spare most paths the patterns.
var signWords = []string{".hoodie", "delta_", "metadata/", "snapshot/", "base_", "_orc_acid"}

// refuseFormat fails for a path, relative to a folder, that shows a table of another format.
func refuseFormat(folder lake.Location, relative string) error {
	if !slices.ContainsFunc(signWords, func(word string) bool { return strings.Contains(relative, word) }) {
		return nil
	}
	for _, format := range formats {
		if found := format.sign.FindStringSubmatchIndex(relative); found != nil {
			return fmt.Errorf("%s is %s or a part of one, where a listing has dead files: %w, each by its own top folder",
				folder.Join(relative[:found[0]]), format.name, ErrUnsupported)
		}
	}
	return nil
}

// isHidden is Hive's rule, but for partition keys that begin with "_", which Spark reads.
func isHidden(relative string) bool {
	for name := range strings.SplitAfterSeq(relative, "/") {
		isPartition := strings.HasPrefix(name, "_") && strings.Contains(name, "=") && strings.HasSuffix(name, "/") && !strings.HasPrefix(name, "_tmp.")
		if lake.IsHidden(name) && !isPartition {
			return true
		}
	}
	return strings.HasSuffix(relative, "._COPYING_")
}

// Visible escapes the first byte of each of a path's folders that a reader of plain tables would pass over.
func Visible(folders string) string {
	names := strings.Split(folders, "/")
	for i, name := range names {
		if name != "" && isHidden(name+"/") {
			names[i] = fmt.Sprintf("%%%02X%s", name[0], name[1:])
		}
	}
	return strings.Join(names, "/")
}

// listPlain lists a partition's folder. With readsNames, the folders below it are partitions of their own.
func listPlain(ctx context.Context, top Partition, folder string, readsNames bool) (files []File, _ error) {
	root := top.Origin.Root().Join(folder)
	partitions := map[string]*Partition{"": &top}
	err := origin.Walk(ctx, top.Origin, folder, func(object origin.Object) error {
		relative := strings.TrimPrefix(object.Key[len(folder):], "/")
		if err := refuseFormat(root, relative); err != nil {
			return err
		}
		// Hive leaves empty files for empty buckets, and some clients for folders. An empty one with this name was cut.
		if isHidden(relative) || object.Size == 0 && !strings.HasSuffix(relative, ".parquet") {
			return nil
		}
		below, name := path.Split(relative)
		if name == UnfinishedMarker {
			return fmt.Errorf("%s is not complete: a rewrite is writing it, or was killed", root.Join(strings.TrimSuffix(below, "/")))
		}
		if !readsNames {
			below = ""
		} else if partitions[below] == nil {
			partitions[below] = top.below(strings.TrimSuffix(below, "/"))
		}
		files = append(files, File{Object: object, Partition: partitions[below]})
		return nil
	})
	if err != nil && !errors.Is(err, ErrUnsupported) {
		err = fmt.Errorf("list %s: %w", root, err)
	}
	return files, err
}

// below adds the values of the folders in a path that are named KEY=VALUE.
func (p Partition) below(folders string) *Partition {
	p.Path, p.Keys, p.Values = strings.Clone(path.Join(p.Path, folders)), slices.Clip(p.Keys), slices.Clip(p.Values)
	for name := range strings.SplitSeq(folders, "/") {
		if keys, values, err := lake.SplitPartitionName(name); err == nil {
			p.Keys, p.Values = append(p.Keys, predicate.Fold(keys[0])), append(p.Values, values[0])
		}
	}
	return &p
}

// refuseInside looks above a partition's folder, or Iceberg's data folder, for the log of the table.
func refuseInside(ctx context.Context, o origin.Origin, folder string) error {
	for name := path.Base(folder); name == "data" || strings.Contains(name, "="); name = path.Base(folder) {
		above := strings.TrimSuffix(folder, name)
		folder = strings.TrimSuffix(above, "/")
		for _, log := range []string{"_delta_log/", "_spark_metadata/", "metadata/"} {
			// One may have the right to list a table and not what is above it.
			page, _ := o.List(ctx, origin.Query{Prefix: above + log, Limit: 10})
			for _, object := range page.Objects {
				if err := refuseFormat(o.Root().Join(folder), object.Key[len(above):]); err != nil {
					return err
				}
			}
		}
	}
	return ctx.Err()
}
