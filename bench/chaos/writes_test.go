//go:build e2e && linux

package chaos

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"strconv"
	"strings"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/thermocline/thermocline/internal/metastore/hivetest"
)

// replyCacheLag is how far the proxy's reply cache may be behind a change that went past it.
const replyCacheLag = 2 * time.Second

// write changes one partition in one of the ways that a lake changes.
func (r *run) write(random *rand.Rand) {
	p := r.allPartitions()[random.IntN(2*partitionsPerTable)]
	p.Lock()
	defer p.Unlock()
	// Harm that the write would cover up is looked for first.
	if files := r.list(p.folder()); !maps.Equal(files, p.files) {
		r.violate("the files of %s changed between two writes, from %v to %v", p, p.files, files)
	}
	p.generation++
	catalog := []string{cached, proxied, uncached}[random.IntN(3)]
	switch {
	case p.Table.Name == lines:
		r.replace(p, random.IntN(2) == 0)
	case random.IntN(5) == 0:
		r.recreate(p)
	default:
		began := time.Now()
		if !r.settle("overwrite "+catalog, began, r.overwrite(p, catalog)) {
			r.awaitEvents() // by then Trino has rolled back
			p.files, p.generation = r.list(p.folder()), p.generation+1
			assert.NoError(r.b, r.overwrite(p, uncached))
		}
	}
	p.files = r.list(p.folder())
}

func (r *run) overwrite(p *partition, catalog string) error {
	_, err := r.trino.execute(fmt.Sprintf("INSERT INTO %s.%s "+ordersRows, catalog, p.Table, p.generation, p.number), catalog+".insert_existing_partitions_behavior=OVERWRITE")
	for key := range r.list(p.folder()) {
		if err == nil && p.files[key] != "" {
			err = errors.New("the overwrite left " + key) // Trino reports a delete that failed as done
		}
	}
	return err
}

// replace puts a file straight into storage, and may tell the metastore.
func (r *run) replace(p *partition, tell bool) {
	began, kind := time.Now(), "replace unreported"
	p.text = linesOf(p.number, p.generation)
	err := r.put(p.folder()+"data", p.text)
	if tell {
		kind = "replace and alter"
		stamp := func(entry *hivetest.Entry) { entry.Parameters["generation"] = strconv.FormatInt(p.generation, 10) }
		r.hive.Alter(p.Partition, stamp)
		stamp(&p.entry)
	}
	r.settle(kind, began, err)
}

// recreate drops a partition and adds it again, behind the proxy's back.
func (r *run) recreate(p *partition) {
	began := time.Now()
	if was, is := withoutTags(p.entry), withoutTags(r.hive.Read(p.Partition)); was != is {
		r.violate("%s changed in the metastore, from %s to %s", p, was, is)
	}
	p.drops.Add(1)
	defer p.drops.Add(1)
	_, err := r.trino.execute(fmt.Sprintf("DELETE FROM %s WHERE p = %d", p.Table, p.number))
	r.settle("drop and add", began, errors.Join(err, r.overwrite(p, uncached)))
	p.entry = r.hive.Read(p.Partition)
	time.Sleep(replyCacheLag)
}

// override pins, bans or clears a partition, as an operator would, so that tags come and go all along.
func (r *run) override(random *rand.Rand) {
	p, began := r.allPartitions()[random.IntN(2*partitionsPerTable)], time.Now()
	drops := p.drops.Load()
	err := r.operate(nil, "tag", []string{"pin", "ban", "clear", "clear", "clear"}[random.IntN(5)], p.Partition.String())
	if wasDropped := drops%2 == 1 || p.drops.Load() != drops; err != nil && wasDropped && strings.Contains(err.Error(), "is not in the catalog") {
		return // a right refusal
	}
	r.settle(overrides, began, err)
}

func (r *run) awaitEvents() {
	sent := r.trino.statements.Load()
	assert.Eventually(r.b, func() bool { return r.events.delivered() >= sent }, waitLimit, glance, "Trino did not deliver all its events")
}
