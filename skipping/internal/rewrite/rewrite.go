// Package rewrite makes a clustered copy of a table's Parquet files.
package rewrite

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/thermocline/thermocline/skipping/internal/curve"
	"github.com/thermocline/thermocline/skipping/internal/rows"
	"github.com/thermocline/thermocline/skipping/internal/target"
)

// How the memory is shared out. The rest is for pages, dictionaries and the garbage collector.
const (
	sortShare, sampleShare, groupShare, bufferShare = 0.45, 0.25, 0.1, 0.05

	largestGroup, largestBuffers = 128 << 20, 64 << 20

	// Partitions are clustered side by side only if each can have this much in all, and for every column.
	leastMemory, columnMemory = 256 << 20, 6 << 20
)

// Input is a file of the source.
type Input struct {
	rows.Source
	// Folder is its partition's path within the table, and empty if the table has no partitions.
	Folder string
}

// Options say what the copy is to be like.
type Options struct {
	By    []string
	Curve curve.Curve
	// Files is the number of files in the whole copy. Zero gives each partition as many as it has.
	Files       int
	Blooms      []string
	Compression string
	// Instant is that of a Hudi source's newest file. The copy's footers record it.
	Instant string

	Memory int64
	// Progress, if set, is told how much of the work is done. One call ends before the next begins.
	Progress func(done, total int64)
}

// Partition is what was written to one folder.
type Partition struct {
	Folder      string
	Files       int
	Rows, Bytes int64
	// Schemas is above 1 if files had to be kept apart.
	Schemas int
	Spilled int64
}

// Run fills the target. It leaves committing or abandoning it to the caller.
func Run(ctx context.Context, inputs []Input, to target.Target, options Options) ([]Partition, error) {
	if err := options.check(); err != nil {
		return nil, err
	}
	groups, err := survey(ctx, inputs)
	if err != nil {
		return nil, err
	}
	if err := cmp.Or(findColumns(groups, options), shareFiles(groups, options.Files)); err != nil {
		return nil, err
	}
	var (
		folders    []string
		partitions [][]*group
		total      int64
		widest     int
	)
	for _, g := range groups {
		if len(folders) == 0 || folders[len(folders)-1] != g.folder {
			folders, partitions = append(folders, g.folder), append(partitions, nil)
		}
		partitions[len(partitions)-1] = append(partitions[len(partitions)-1], g)
		total, widest = total+g.rows*(sampleCost+readCost+writeCost), max(widest, len(g.shape.Columns))
	}
	if err := to.Begin(ctx, folders); err != nil {
		return nil, err
	}
	atOnce := min(runtime.GOMAXPROCS(0), len(partitions), int(max(options.Memory/max(leastMemory, int64(widest)*columnMemory), 1)))
	options.Memory /= int64(atOnce)
	return clusterAll(ctx, partitions, atOnce, job{Options: options, target: to, meter: &meter{report: options.Progress, total: total}})
}

func clusterAll(ctx context.Context, partitions [][]*group, atOnce int, pattern job) ([]Partition, error) {
	written := make([]Partition, len(partitions))
	workers, working := errgroup.WithContext(ctx)
	workers.SetLimit(atOnce)
	for i := 0; i < len(partitions) && working.Err() == nil; i++ {
		workers.Go(func() error {
			j := pattern
			written[i].Folder = partitions[i][0].folder
			for _, g := range partitions[i] {
				if err := j.cluster(working, g, &written[i]); err != nil {
					return err
				}
			}
			j.meter.add(j.unreported)
			return nil
		})
	}
	if err := cmp.Or(workers.Wait(), ctx.Err()); err != nil {
		return nil, err
	}
	return written, nil
}

func (o Options) check() error {
	if len(o.By) == 0 || len(o.By) > curve.MaxDimensions {
		return fmt.Errorf("cluster by 1 to %d columns, not %d", curve.MaxDimensions, len(o.By))
	}
	if !slices.Contains(curve.All, o.Curve) {
		return fmt.Errorf("no curve is named %q", o.Curve)
	}
	return nil
}

func (o Options) share(share float64) int64 { return int64(float64(o.Memory) * share) }

// noteKey is where each footer says how its file was made.
const noteKey = "thermocline.layout"

func (o Options) note() string {
	note, _ := json.Marshal(struct { // strings always marshal
		Version int         `json:"version"`
		Curve   curve.Curve `json:"curve"`
		By      []string    `json:"by"`
		Instant string      `json:"hudi_instant,omitempty"`
	}{1, o.Curve, o.By, o.Instant})
	return string(note)
}

// findColumns lets a group lack a column that another has, as files older than the column do.
func findColumns(groups []*group, options Options) error {
	for _, name := range options.By {
		if err := findColumn(groups, name, func(g *group, index int, column rows.Column) error {
			switch {
			case column.Repeats():
				return errors.New("it lies in a list or a map")
			case column.Order == rows.Unordered:
				return errors.New("its type has no order")
			case slices.Contains(g.by, index):
				return errors.New("it is named twice")
			}
			g.by = append(g.by, index)
			return nil
		}); err != nil {
			return fmt.Errorf("cannot cluster by %q: %w", name, err)
		}
	}
	for _, name := range options.Blooms {
		if err := findColumn(groups, name, func(g *group, index int, column rows.Column) error {
			if g.blooms = append(g.blooms, index); !column.CanBloom() {
				return errors.New("there is none for booleans or INT96 timestamps")
			}
			return nil
		}); err != nil {
			return fmt.Errorf("cannot write a bloom filter for %q: %w", name, err)
		}
	}
	return nil
}

func findColumn(groups []*group, name string, found func(*group, int, rows.Column) error) error {
	seen := false
	for _, g := range groups {
		index, err := g.shape.Find(name)
		if err == nil && index >= 0 {
			seen, err = true, found(g, index, g.shape.Columns[index])
		}
		if err != nil {
			return fmt.Errorf("in %s, %w", g.inputs[0], err)
		}
	}
	if seen {
		return nil
	}
	const mostShown = 50
	var names []string
	for _, column := range groups[0].shape.Columns[:min(len(groups[0].shape.Columns), mostShown)] {
		names = append(names, fmt.Sprintf("%q", column.Name))
	}
	if strings.Contains(strings.ToLower("/"+groups[0].folder), strings.ToLower("/"+name+"=")) {
		return errors.New("it is a partition key, and the partitions stay as they are")
	}
	return fmt.Errorf("no file has such a column; the first has %s", strings.Join(names, ", "))
}
