package dashboard

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
	"unique"

	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/store"
)

// heatMap is one page of rows, shaded against the busiest day of any row on it.
type heatMap struct {
	// Of heads the names, and StateOf the states.
	Of, StateOf string
	Dates       [mapDays]time.Time
	Rows        []heatRow
	Peak        int
	Pager       pager
}

type heatRow struct {
	Name, Link string
	Total      int
	Cells      []heatCell
	States     []pill
	reads      daily
}

type pill struct{ Tone, Text string }

func (f fortnight) draw(of, stateOf string, rows []heatRow, shown pager) heatMap {
	m := heatMap{Of: of, StateOf: stateOf, Rows: rows, Pager: shown}
	for i := range m.Dates {
		m.Dates[i] = f.date(i)
	}
	for _, row := range rows {
		m.Peak = max(m.Peak, slices.Max(row.reads[:]))
	}
	for i, row := range rows {
		rows[i].Total, rows[i].Cells = row.reads.total(), f.cells(row.reads, m.Peak)
	}
	return m
}

// fortnight has the page say so, and load again, while days are missing.
func (d *dashboard) fortnight(p *page) (fortnight, error) {
	f, err := d.reads.get(p.Context(), d.Store.Reader, p.Now)
	if err == nil && f.counted() < mapDays {
		p.refresh, p.Notices = soon, append(p.Notices, notice{
			Tone: "cool", Title: "Counting reads.", Text: fmt.Sprintf("%d of %d days are done, and this page fills in by itself.", f.counted(), mapDays),
		})
	}
	return f, err
}

type tablesView struct {
	heatMap
	// Named is the table or partition that the search spells, which need not have been read.
	Named *lake.Partition
}

func (d *dashboard) tables(p *page) (any, error) {
	p.Title = "Tables"
	f, err := d.fortnight(p)
	counts := d.tagCounts(p)
	if err := cmp.Or(err, counts.Err); err != nil {
		return nil, err
	}
	tables, tagged := f.tables(p.Cluster), map[lake.Table]int{}
	for _, c := range counts.Value {
		if p.covers(c.Cluster) {
			tagged[c.Table], tables[c.Table] = tagged[c.Table]+c.Tags, cmp.Or(tables[c.Table], &daily{})
		}
	}
	var (
		view    tablesView
		rows    []heatRow
		matches = matcher(p.Param("q"))
	)
	for table, reads := range tables {
		if matches(table.String()) {
			row := heatRow{Name: table.String(), Link: p.TableLink(table), Total: reads.total(), reads: *reads}
			if tagged[table] > 0 {
				row.States = []pill{{"cool", plural(tagged[table], "tag")}}
			}
			rows = append(rows, row)
		}
	}
	byName := p.Param("sort") == "name"
	slices.SortFunc(rows, func(a, b heatRow) int {
		if byName || a.Total == b.Total {
			return strings.Compare(a.Name, b.Name)
		}
		return b.Total - a.Total
	})
	rows, shown := paginate(p, rows)
	view.heatMap = f.draw("Table", "Tagged", rows, shown)
	if named, err := lake.ParseTarget(strings.TrimSpace(p.Param("q"))); err == nil {
		view.Named = &named
	}
	return view, nil
}

type tableView struct {
	heatMap
	Table     lake.Table
	Overrides overridesView
}

func (d *dashboard) table(p *page) (any, error) {
	target, err := p.target()
	if err != nil {
		return nil, err
	}
	table := target.Table
	p.Title = table.String()
	f, err := d.fortnight(p)
	tags, tagsErr := d.Store.TableTags(p.Context(), table)
	overrides, overridesErr := d.Store.Overrides(p.Context())
	if err := cmp.Or(err, tagsErr, overridesErr); err != nil {
		return nil, err
	}
	totals, states := map[unique.Handle[string]]int{}, map[string][]pill{}
	f.each(p.Cluster, table, func(_ int, _ string, c partitionCount) { totals[c.name] += c.reads })
	for _, tag := range tags {
		if name := tag.Partition.Name; p.covers(tag.Cluster) && tag.State != store.ToRemove {
			totals[unique.Make(name)] += 0
			states[name] = append(states[name], pill{"cool", tag.Cluster})
		}
	}
	counts, shown := paginate(p, listed(p, totals))
	rows, reads := make([]heatRow, len(counts)), map[unique.Handle[string]]*daily{}
	for i, c := range counts {
		partition := table.Partition(c.name.Value())
		rows[i], reads[c.name] = heatRow{Name: partitionLabel(partition.Name), States: states[partition.Name]}, &rows[i].reads
		if partition.Name != lake.UnknownPartitions {
			rows[i].Link = p.PartitionLink(partition)
		}
		if about := inForce(p, overrides, partition); len(about) > 0 {
			rows[i].States = append(rows[i].States, overridePill(about[0]))
		}
	}
	f.each(p.Cluster, table, func(day int, _ string, c partitionCount) {
		if row := reads[c.name]; row != nil {
			row[day] += c.reads
		}
	})
	return tableView{
		heatMap: f.draw("Partition", "Tagged for", rows, shown), Table: table,
		Overrides: d.overridesOf(p, overrides, table.Partition(lake.UnknownPartitions)),
	}, nil
}

// listed returns the partitions that match the search. The last name comes first, since it is most often the newest.
func listed(p *page, totals map[unique.Handle[string]]int) []partitionCount {
	counts, matches := make([]partitionCount, 0, len(totals)), matcher(p.Param("q"))
	for name, reads := range totals {
		if matches(name.Value()) {
			counts = append(counts, partitionCount{name, reads})
		}
	}
	byReads := p.Param("sort") == "reads"
	slices.SortFunc(counts, func(a, b partitionCount) int {
		if byReads && a.reads != b.reads {
			return b.reads - a.reads
		}
		return strings.Compare(b.name.Value(), a.name.Value())
	})
	return counts
}
