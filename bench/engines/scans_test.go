package engines

import (
	"crypto/rand"
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/bench/internal/link"
	"github.com/thermocline/thermocline/internal/lab"
)

var (
	givenTable = flag.String("lineitem", "", "a SCHEMA.TABLE in the lab to scan, in place of a new one")
	warmUps    = flag.Int("warm-ups", 4, "untimed runs of each query on each catalog")
	rounds     = flag.Int("rounds", 5, "timed runs of each query and variant on the fast link")
	slowRounds = flag.Int("slow-rounds", 1, "the same on the slow link")
)

// In megabits a second. The fast link gives two cores their share of a 64-core worker with 32 Gbit/s.
// The slow one is a share of a link between data centres.
const fastLink, slowLink = 1000, 100

type query struct{ name, sql string }

var queries = []query{
	{"Q1", `SELECT returnflag, linestatus, sum(quantity), sum(extendedprice), sum(extendedprice * (1 - discount)),
		sum(extendedprice * (1 - discount) * (1 + tax)), avg(quantity), avg(extendedprice), avg(discount), count(*)
		FROM %s WHERE shipdate <= DATE '1998-09-02' GROUP BY 1, 2 ORDER BY 1, 2`},
	{"Q6", `SELECT sum(extendedprice * discount) FROM %s
		WHERE shipdate >= DATE '1994-01-01' AND shipdate < DATE '1995-01-01' AND discount BETWEEN 0.05 AND 0.07 AND quantity < 24`},
}

type variant struct {
	name, catalog string
	// cold empties the node first. Only a warm variant keeps the files' bytes off the link.
	cold, warm bool
	// untimed only puts the engine in the state that the node's cold run leaves it in.
	untimed bool
}

var (
	noCache  = variant{name: "no-cache", catalog: direct}
	oursCold = variant{name: "ours-cold", catalog: ours, cold: true}
	oursWarm = variant{name: "ours-warm", catalog: ours, warm: true}
)

// listingBytes is more than a query's listings take, and less than any column.
const listingBytes = 32 << 10

// BenchmarkScans runs TPC-H's Q1 and Q6 on each engine: with no cache, through a node, and with its own cache.
func BenchmarkScans(b *testing.B) {
	if !lab.Answers(b, "trino", "minio", "metastore") {
		fmt.Println("BenchmarkScans is skipped, because the lab is down: run make lab")
		b.SkipNow()
	}
	table := *givenTable
	if table == "" {
		table = createLineitem(b)
	}
	for _, engine := range engines {
		b.Run(engine.name, func(b *testing.B) {
			r := rig{b: b, table: table, link: link.Start(b, lab.Setting(b, "S3_ENDPOINT")), rows: map[string][][]any{}}
			r.node = startNode(b, r.link.URL)
			r.engine, r.pid = engine.start(b, r.link.URL, r.node.url, table)
			// A turn keeps the cold run before the warm one, which needs its pages.
			turns := [][]variant{{noCache}, {oursCold, oursWarm}}
			if engine.peerName != "" {
				turns = append(turns, []variant{
					{name: engine.peerName, catalog: peer, warm: true, untimed: true},
					{name: engine.peerName + "-warm", catalog: peer, warm: true},
				})
			}
			r.warmUp(turns)
			var results results
			for b.Loop() {
				r.measure(&results, fastLink, *rounds, turns)
				r.fill(ours)
				r.measure(&results, slowLink, *slowRounds, [][]variant{{noCache}, {oursWarm}})
			}
			results.report(b, engine.name)
		})
	}
}

func createLineitem(b *testing.B) string {
	table := "lab.bench_lineitem_" + strings.ToLower(rand.Text()[:8])
	b.Cleanup(func() { lab.Query(b, "DROP TABLE IF EXISTS "+table) })
	lab.Query(b, "CREATE TABLE "+table+" AS SELECT * FROM tpch.sf1.lineitem",
		"hive.compression_codec=SNAPPY", "hive.target_max_file_size=48MB", "hive.collect_column_statistics_on_write=false")
	return table
}

// rig is one engine, with a node and a link of its own.
type rig struct {
	b             *testing.B
	engine, table string
	link          *link.Link
	node          node
	pid           int
	// rows holds each query's first answer, which comes with no cache.
	rows map[string][][]any
}

// warmUp treats the catalogs alike, since an engine may load and compile the connector anew for each.
func (r rig) warmUp(turns [][]variant) {
	for range *warmUps {
		for _, turn := range turns {
			r.fill(turn[0].catalog)
		}
		awaitCompiler(r.b, r.pid)
	}
}

func (r rig) fill(catalog string) {
	for _, q := range queries {
		r.run(q, catalog)
	}
}

// measure starts each round with another turn.
func (r rig) measure(into *results, megabits, rounds int, turns [][]variant) {
	r.link.SetMegabits(megabits)
	for round := range rounds {
		first := round % len(turns)
		for _, q := range queries {
			for _, v := range slices.Concat(slices.Concat(turns[first:], turns[:first])...) {
				if v.cold {
					r.node.empty(r.b)
				}
				took := r.run(q, v.catalog)
				require.Equal(r.b, v.warm, took.bytes < listingBytes, "%s, %s: the link carried %d bytes", q.name, v.name, took.bytes)
				if !v.untimed {
					into.add(series{megabits, q.name, v.name}, took)
				}
			}
		}
	}
}

func (r rig) run(q query, catalog string) sample {
	before, began := r.link.Carried(), time.Now()
	rows, err := lab.Execute(r.b.Context(), r.engine, fmt.Sprintf(q.sql, catalog+"."+r.table))
	took := sample{time.Since(began), r.link.Carried() - before}
	require.NoError(r.b, err, "%s on %s", q.name, catalog)
	if r.rows[q.name] == nil {
		require.NotEmpty(r.b, rows)
		r.rows[q.name] = rows
	}
	requireSameRows(r.b, r.rows[q.name], rows)
	return took
}

// requireSameRows allows for rounding, as an engine adds doubles in no fixed order.
func requireSameRows(b *testing.B, want, got [][]any) {
	require.Len(b, got, len(want))
	for i, row := range want {
		for j, cell := range row {
			if _, inexact := cell.(float64); inexact {
				require.InEpsilon(b, cell, got[i][j], 1e-10)
			} else {
				require.Equal(b, cell, got[i][j])
			}
		}
	}
}
