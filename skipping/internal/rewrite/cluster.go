package rewrite

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"sync"

	"github.com/parquet-go/parquet-go"

	"github.com/thermocline/thermocline/skipping/internal/curve"
	"github.com/thermocline/thermocline/skipping/internal/rank"
	"github.com/thermocline/thermocline/skipping/internal/rows"
	"github.com/thermocline/thermocline/skipping/internal/spill"
	"github.com/thermocline/thermocline/skipping/internal/target"
)

const (
	// A row's part in the progress, at each step.
	sampleCost, readCost, writeCost = 1, 4, 5
	stepsPerReport                  = 1 << 14

	largestSample = 100_000
)

// meter adds up the work of all partitions.
type meter struct {
	report func(done, total int64)

	mu          sync.Mutex
	done, total int64
}

func (m *meter) add(work int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.done += work; m.report != nil && work > 0 {
		m.report(m.done, m.total)
	}
}

// job clusters one partition.
type job struct {
	Options
	target     target.Target
	meter      *meter
	unreported int64
}

func (j *job) advance(cost int64) {
	if j.unreported += cost; j.unreported >= stepsPerReport {
		j.meter.add(j.unreported)
		j.unreported = 0
	}
}

// cluster reads a group twice: its clustering columns for the ranks, and then whole rows.
func (j *job) cluster(ctx context.Context, g *group, partition *Partition) error {
	scales, err := j.scales(ctx, g)
	if err != nil {
		return err
	}
	sorter := spill.New(j.target.SpillFolder(), j.share(sortShare))
	defer sorter.Close()
	census, err := j.sort(ctx, g, scales, sorter)
	if err != nil {
		return err
	}
	err = j.write(ctx, g, sorter, census.Cut(), partition)
	partition.Schemas, partition.Spilled = partition.Schemas+1, partition.Spilled+sorter.Spilled()
	return err
}

func (j *job) scan(ctx context.Context, g *group, columns []int, visit func(Input, parquet.Row) error) error {
	for _, input := range g.inputs {
		file, err := rows.Open(ctx, input.Source, min(j.share(bufferShare), largestBuffers))
		for i := 0; err == nil && i < len(file.Footer().RowGroups); i++ {
			err = file.Scan(i, columns, func(row parquet.Row) error { return visit(input, row) })
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// scales ranks the columns that make up a position. Linear order needs only the first, to place its
// cuts: the values themselves follow the position in a key.
func (j *job) scales(ctx context.Context, g *group) ([]*rank.Scale, error) {
	if len(g.by) == 0 {
		j.advance(g.rows * sampleCost)
		return nil, nil
	}
	columns := g.by
	if j.Curve == curve.Linear {
		columns = columns[:1]
	}
	wanted := min(largestSample, j.share(sampleShare)/int64(len(columns)*rows.KeyBytes))
	samples, random := make([][][]byte, len(columns)), rand.New(rand.NewPCG(1, 1))
	err := j.scan(ctx, g, columns, func(_ Input, row parquet.Row) error {
		if j.advance(sampleCost); random.Int64N(g.rows) < wanted {
			for i, column := range columns {
				samples[i] = append(samples[i], g.shape.Columns[column].Order.AppendKey(nil, row[i]))
			}
		}
		return nil
	})
	var scales []*rank.Scale
	for _, sample := range samples {
		scales = append(scales, rank.New(sample, curve.Bits(len(columns))))
	}
	return scales, err
}

func (j *job) sort(ctx context.Context, g *group, scales []*rank.Scale, sorter *spill.Sorter) (*curve.Census, error) {
	const positionBytes = 8
	var packed []byte
	census, point, key := curve.NewCensus(g.files), make([]uint32, len(scales)), make([]byte, positionBytes)
	return census, j.scan(ctx, g, nil, func(input Input, row parquet.Row) (err error) {
		if packed, err = g.shape.Append(packed[:0], row); err != nil {
			return fmt.Errorf("read %s: it is damaged: %w", input, err)
		}
		key = key[:positionBytes]
		for i, column := range g.by {
			start := len(key)
			if key = g.shape.Columns[column].Order.AppendKey(key, valueOf(row, column)); i < len(scales) {
				point[i] = scales[i].Of(key[start:])
			}
		}
		var position uint64
		if len(point) > 0 {
			position = j.Curve.Position(point, curve.Bits(len(point)))
		}
		binary.BigEndian.PutUint64(key, position)
		census.Add(position)
		j.advance(readCost)
		return sorter.Add(ctx, key, packed)
	})
}

// valueOf looks past the values of the lists that come before a column.
func valueOf(row parquet.Row, column int) parquet.Value {
	i := column
	for row[i].Column() != column {
		i++
	}
	return row[i]
}

func (j *job) write(ctx context.Context, g *group, sorter *spill.Sorter, sizes []int64, partition *Partition) error {
	metadata := maps.Clone(g.metadata)
	metadata[noteKey] = j.note()
	writer, err := rows.NewWriter(g.shape, rows.Format{
		Compression: j.Compression, Blooms: g.blooms, GroupBytes: min(j.share(groupShare), largestGroup), Metadata: metadata,
	})
	if err != nil {
		return err
	}
	var (
		file *os.File
		keep func(context.Context) error
	)
	defer func() { _ = file.Close() }() // one that is given up
	begin := func() (err error) {
		if file, keep, err = j.target.Create(g.folder, partition.Files); err == nil {
			writer.Begin(file)
		}
		return err
	}
	finish := func() error {
		bytes, err := writer.Finish()
		if partition.Files, partition.Bytes = partition.Files+1, partition.Bytes+bytes; err == nil {
			err = keep(ctx)
		}
		return errors.Join(err, file.Close())
	}
	if err := begin(); err != nil {
		return err
	}
	var written int64
	err = sorter.Drain(ctx, func(_, packed []byte) error {
		if sizes[0] == 0 {
			if err := finish(); err != nil {
				return err
			}
			if err := begin(); err != nil {
				return err
			}
			sizes = sizes[1:]
		}
		sizes[0]--
		written++
		j.advance(writeCost)
		return writer.Write(packed)
	})
	if err != nil {
		return err
	}
	if partition.Rows += written; written != g.rows {
		return fmt.Errorf("%d rows were written for the %d of %s and the files like it", written, g.rows, g.inputs[0])
	}
	return finish()
}
