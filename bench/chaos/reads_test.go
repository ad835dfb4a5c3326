//go:build e2e && linux

package chaos

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
)

var (
	errStale = errors.New("a stale result")
	errWrong = errors.New("a wrong result")
)

// summary covers every value of the partitions, and has a row for each.
func (r *run) summary(catalog string, partitions []*partition) ([][]any, error) {
	var numbers []string
	for _, p := range partitions {
		numbers = append(numbers, strconv.Itoa(p.number))
	}
	rows, err := r.trino.execute(fmt.Sprintf("SELECT p, min(generation), max(generation), count(*), checksum(ROW(id, body)) FROM %s.%s WHERE p IN (%s) GROUP BY p ORDER BY p",
		catalog, partitions[0].Table, strings.Join(numbers, ", ")))
	if err == nil && catalog != uncached {
		r.events.count(partitions)
	}
	return rows, err
}

// read takes up to three partitions of a table, the low ones more often.
func (r *run) read(random *rand.Rand, catalog string) {
	table := r.partitions[[]string{orders, lines}[random.IntN(2)]]
	var partitions []*partition
	for range 3 {
		partitions = append(partitions, table[min(random.IntN(len(table)), random.IntN(len(table)))])
	}
	slices.SortFunc(partitions, func(a, b *partition) int { return a.number - b.number })
	partitions = slices.Compact(partitions)
	for _, p := range partitions {
		p.RLock()
		defer p.RUnlock()
	}
	began := time.Now()
	rows, err := r.summary(catalog, partitions)
	if r.settle("read "+catalog, began, err) {
		if err := r.judge(rows, partitions); err != nil {
			r.violate("%s, %v: %v", catalog, partitions, err)
		} else {
			r.noteRight(catalog, began)
		}
	}
}

// judge holds rows to those of the uncached catalog, and those to the last write. It allows no delay:
// a write that ended before the query began must show.
func (r *run) judge(rows [][]any, partitions []*partition) error {
	want, err := r.summary(uncached, partitions)
	if err != nil {
		return fmt.Errorf("the uncached catalog failed: %w", err)
	}
	if !slices.EqualFunc(want, partitions, func(row []any, p *partition) bool { return row[1] == p.generation && row[2] == p.generation }) {
		return fmt.Errorf("the lake does not hold what was last written: %v", want)
	}
	if reflect.DeepEqual(rows, want) {
		return nil
	}
	verdict := errWrong
	for i, row := range rows[:min(len(rows), len(want))] {
		if generation, ok := row[1].(int64); ok && row[0] == want[i][0] && generation < partitions[i].generation {
			verdict = errStale
		}
	}
	return fmt.Errorf("%w: %v, and uncached %v", verdict, rows, want)
}

// fetch does by hand what Trino does, since it is cheap enough to try each fault hundreds of times.
func (r *run) fetch(random *rand.Rand) {
	p := r.partitions[lines][random.IntN(partitionsPerTable)]
	p.RLock()
	defer p.RUnlock()
	began, from := time.Now(), random.IntN(len(p.text))
	to := min(from+1+random.IntN(256<<10), len(p.text))
	err := r.fetchRange(p, from, to)
	if err != nil && !errors.Is(err, errWrong) {
		err = r.fetchRange(p, from, to) // its node may just have been killed
	}
	if errors.Is(err, errWrong) {
		r.violate("%v", err)
	} else {
		r.settle(fetches, began, err)
	}
}

// fetchRange lists through one node and reads through another. Even a reply that breaks off must be right so far.
func (r *run) fetchRange(p *partition, from, to int) error {
	ctx, cancel := context.WithTimeout(context.Background(), queryLimit)
	defer cancel()
	if _, err := r.ring.ListObjectsV2(ctx, &s3.ListObjectsV2Input{Bucket: aws.String("lake"), Prefix: aws.String(p.folder())}); err != nil {
		return err
	}
	reply, err := r.ring.GetObject(ctx, &s3.GetObjectInput{
		Bucket: aws.String("lake"), Key: aws.String(p.folder() + "data"), Range: aws.String(fmt.Sprintf("bytes=%d-%d", from, to-1)),
	})
	if err != nil {
		return err
	}
	defer func() { _ = reply.Body.Close() }()
	got, err := io.ReadAll(reply.Body)
	if want := p.text[from:to]; !bytes.HasPrefix(want, got) || err == nil && len(got) < len(want) {
		return fmt.Errorf("%w: bytes %d to %d of %s, in generation %d, begin %.120q", errWrong, from, to, p, p.generation, got)
	}
	return err
}
