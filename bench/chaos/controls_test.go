//go:build e2e && linux

package chaos

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/segmentio/kafka-go"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/metastore/hivetest"
	"github.com/thermocline/thermocline/internal/store"
	"github.com/thermocline/thermocline/internal/store/storetest"
)

// runControls plants a defect for each check, and wants it found. It spoils the lake, so it comes last.
func (r *run) runControls() {
	b, p := r.b, r.partitions[lines][0]
	finds := func(defect, words string, findings []string) {
		require.Contains(b, strings.Join(findings, "; "), words, "%s went unnoticed", defect)
		say("control: %s is noticed", defect)
	}
	// served has the nodes serve other content than the uncached catalog then finds.
	served := func(content []byte) []string {
		require.NoError(b, r.put(p.folder()+"data", content))
		rows, err := r.summary(cached, []*partition{p})
		require.NoError(b, err)
		require.NoError(b, r.put(p.folder()+"data", linesOf(p.number, p.generation)))
		return []string{fmt.Sprint(r.judge(rows, []*partition{p}))}
	}
	p.generation++
	finds("an old generation", errStale.Error(), served(linesOf(p.number, p.generation-1)))
	flipped := linesOf(p.number, p.generation)
	flipped[len(flipped)-2] ^= 1
	finds("a flipped bit", errWrong.Error(), served(flipped))
	finds("a wrong byte", errWrong.Error(), []string{fmt.Sprint(r.fetchRange(p, 0, len(p.text)))})
	finds("a changed file", "ETag of "+p.folder(), r.checkFiles())

	r.awaitEvents()
	require.NoError(b, r.events.writer.WriteMessages(b.Context(), kafka.Message{Value: fmt.Appendf(nil,
		`{"id":"control","time":%q,"reads":[{"database":%q,"table":%q,"partitions":[%q]}]}`, time.Now().Format(time.RFC3339), r.name, lines, p.Name)}))
	r.await("the extra event is read", func() bool {
		unread, err := r.unreadEvents()
		return unread == 0 && err == nil
	})
	finds("one access too many", "accesses of "+p.String(), r.checkHeat())

	_, before, _ := measure(r.lineage)
	defer r.leak(r.lineage).Close() //nolint:errcheck // it ends with the daemon
	r.await("the leak is noticed", func() bool {
		_, after, _ := measure(r.lineage)
		return slices.ContainsFunc(growth("lineage", before, after), func(finding string) bool { return strings.Contains(finding, "resident") })
	})
	say("control: memory that is held is noticed")

	r.stop(r.tagger) // or they would mend the tags
	r.stop(r.invalidator)
	tags, err := r.db.Tags(b.Context(), "")
	require.NoError(b, err)
	r.hive.Alter(tags[0].Partition, func(entry *hivetest.Entry) {
		delete(entry.Parameters, "cache_tag")
		entry.Parameters["control"] = "added"
	})
	name := tags[0].Partition.Table.Name + "/" + tags[0].Partition.Name
	finds("a tag that the metastore lacks", "cache_tag of "+name, r.checkTags())
	finds("a third parameter", "entry of "+name, r.checkEntries())
	storetest.Update(b, r.db, func(tx *store.Tx) error {
		for _, tag := range tags {
			if err := tx.DeleteTag(b.Context(), tag); err != nil {
				return err
			}
		}
		return tx.PutJobs(b.Context(), "node-1", []store.Job{{Location: tags[0].Location, Load: true}})
	})
	finds("a tag that the store lacks", "stored tag of", r.checkTags())
	finds("a job that is left", "jobs are waiting", r.checkJobs())
}

// leak makes lineage hold 32 MiB, of an event that never ends.
func (r *run) leak(d *daemon) io.Closer {
	connection, err := net.Dial("tcp", d.admin)
	require.NoError(r.b, err)
	_, err = fmt.Fprintf(connection, "POST /v1/events HTTP/1.1\r\nHost: %s\r\nContent-Length: %d\r\n\r\n%s", d.admin, 32*mib+1, bytes.Repeat([]byte{' '}, 32*mib))
	require.NoError(r.b, err)
	return connection
}
