package operate

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/store"
	"github.com/thermocline/thermocline/internal/store/storetest"
)

var noon = time.Date(2026, 12, 2, 12, 0, 0, 0, time.UTC)

func TestOnSQLite(t *testing.T) {
	testOn(t, func(t *testing.T) *store.Store { return storetest.New(t) })
}

func testOn(t *testing.T, open func(*testing.T) *store.Store) {
	t.Run("jobs are paged", func(t *testing.T) { testJobPages(t, open(t)) })
	t.Run("an import is each entry in turn", func(t *testing.T) { testImport(t, open(t), open(t)) })
	t.Run("lag", func(t *testing.T) { testLag(t, open(t)) })
}

func testJobPages(t *testing.T, db *store.Store) {
	ctx, local := t.Context(), New(Backends{Store: db})
	storetest.Update(t, db, func(tx *store.Tx) (err error) {
		for i := range 20 {
			cache := []string{"a", "B"}[i%2]
			job := store.Job{Location: lake.Location(fmt.Sprintf("s3://key:hunter2@lake/\xff%d", i)), Evict: i%3 == 0, Load: true}
			err = errors.Join(err, tx.PutCache(ctx, store.Cache{Name: cache}), tx.PutJobs(ctx, cache, []store.Job{job}))
		}
		jobs, readErr := tx.Jobs(ctx, store.JobFilter{}, 20)
		for i := 0; i < len(jobs); i += 4 {
			jobs[i].Parked, jobs[i].LastError = true, "full"
			err = errors.Join(err, tx.RescheduleJob(ctx, jobs[i]))
		}
		return errors.Join(err, readErr)
	})
	all, err := local.Jobs(ctx, JobsRequest{Paging: Paging{Limit: All}})
	require.NoError(t, err)
	require.Len(t, all.Items, 20)
	var paged []Job
	for page := (Page[Job]{}); paged == nil || page.Next != ""; paged = append(paged, page.Items...) {
		page, err = local.Jobs(ctx, JobsRequest{Paging: Paging{Limit: 3, Cursor: page.Next}})
		require.NoError(t, err)
		require.Equal(t, 20, page.Total)
		cursor, _ := base64.RawURLEncoding.DecodeString(page.Next)
		require.False(t, json.Valid(cursor), "the cursor can be read")
		require.NotContains(t, fmt.Sprint(page.Items), "hunter2")
	}
	assert.Equal(t, all.Items, paged)
	status, err := local.measure(ctx, Scope{})
	require.NoError(t, err)
	assert.Equal(t, JobCounts{Waiting: 15, Parked: 5}, status.Jobs)
}

func testImport(t *testing.T, db, oneByOne *store.Store) {
	ctx, random := t.Context(), rand.New(rand.NewPCG(1, 2))
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	for range 5 {
		file := OverrideFile{Version: FileVersion}
		for range 8 {
			file.Overrides = append(file.Overrides, Override{Kind: pick(Pin, Ban), Cluster: pick("", "a", "b"), Target: pick("d.t", "d.u") + pick("", "/n=1", "/n=2", "/n=3"), At: noon})
		}
		_, err := New(Backends{Store: db}).Import(ctx, ImportRequest{OverrideFile: file})
		require.NoError(t, err)
		entries, _ := file.parse(noon)
		for _, entry := range entries {
			storetest.Update(t, oneByOne, func(tx *store.Tx) error { return tx.PutOverride(ctx, entry) })
		}
		want, wantErr := oneByOne.Overrides(ctx)
		got, err := db.Overrides(ctx)
		require.NoError(t, errors.Join(err, wantErr))
		require.Equal(t, want, got)
	}
}

func testLag(t *testing.T, db *store.Store) {
	ctx := t.Context()
	storetest.Update(t, db, func(tx *store.Tx) error {
		_, err := tx.Lease(ctx, "tagger/bi", "one", noon.Add(time.Second))
		for _, reader := range []string{"kafka/g/here/0", "kafka/g/here/1", "kafka/g/there/0", "invalidator/writes", "invalidator/catalog"} {
			err = errors.Join(err, tx.Advance(ctx, reader, store.Position{}, 1))
		}
		for reader, end := range map[string]store.LogEnd{
			"kafka/g/here/0": {At: 6001, Seen: noon}, "kafka/g/here/1": {At: 6001, Seen: noon.Add(-5 * time.Second)},
			"kafka/g/there/0": {At: 3, Seen: noon}, "kafka/g/unread/0": {Seen: noon.Add(-time.Hour)}, "kafka/old/there/0": {At: 9, Seen: noon.AddDate(0, -1, 0)},
		} {
			err = errors.Join(err, tx.NoteEnd(ctx, reader, store.LogEnd{At: 1 << 40, Seen: end.Seen}), tx.NoteEnd(ctx, reader, end))
		}
		return errors.Join(err, tx.AppendChanges(ctx, store.ReportedWrites, make([]lake.Change, 4)),
			tx.NoteCaughtUp(ctx, store.WritesFeed, noon.Add(-2*time.Minute)), tx.NoteCaughtUp(ctx, store.CatalogFeed, noon.Add(-time.Second)),
			tx.RequestReconciliation(ctx, "a gap"), tx.PutTags(ctx, store.Tag{Cluster: "bi", State: store.ToLoad}))
	})
	brief := func(cluster string) (rows []string) {
		stages, err := New(Backends{Store: db}).Lag(ctx, Scope{Cluster: cluster, At: noon})
		require.NoError(t, err)
		for _, s := range stages.Items {
			row := s.Stage + " " + s.State
			for _, number := range []*int64{s.Backlog, s.LagSeconds} {
				if row += " "; number != nil {
					row += fmt.Sprint(*number)
				}
			}
			rows = append(rows, row)
		}
		return rows
	}
	assert.Equal(t, []string{
		"events idle  ", "kafka warning 12000 5", "kafka ok 2 0", "kafka warning 0 3600",
		"tagger ok 1 ", "catalog ok  1", "writes warning 3 120", "reconciliation warning  ", "jobs ok 0 0",
	}, brief(""))
	assert.Contains(t, brief("adhoc"), "tagger idle 0 ")
}

const exported = "{\"version\":1,\"overrides\":[\n" + `{"kind":"pin","cluster":"bi","target":"d.t/city=Köln","expires":"never","by":"ann","at":"2026-12-02T12:00:00Z"}` + "\n]}\n"

func TestAFileReadsTheSameHoweverItWasSaved(t *testing.T) {
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(exported)
	require.NoError(t, err)
	for _, text := range []string{exported, "\uFEFF" + strings.ReplaceAll(exported, "\n", "\r\n\r\n"), utf16, strings.Replace(exported, "kind", "Kind", 1)} {
		file, err := ReadOverrideFile(strings.NewReader(text))
		require.NoError(t, err)
		var out strings.Builder
		require.NoError(t, file.Write(&out))
		assert.Equal(t, exported, out.String())
	}
	for want, text := range map[string]string{
		"line 2 is not JSON in UTF-8": strings.Replace(exported, "ö", "\xf6", 1), "duplicate": strings.Replace(exported, `"by"`, `"kind"`, 1),
		"line 4": exported + exported, "no version": "{}", "not JSON": "", "wrong type": "[]", "the expiry": strings.Replace(exported, "never", "2026-12-03", 1),
	} {
		_, err := ReadOverrideFile(strings.NewReader(text))
		assert.ErrorContains(t, err, want)
	}
}

func FuzzReadOverrideFile(f *testing.F) {
	f.Add(exported)
	f.Fuzz(func(t *testing.T, text string) {
		if file, err := ReadOverrideFile(strings.NewReader(text)); err == nil {
			var out bytes.Buffer
			require.NoError(t, file.Write(&out))
			_, err = ReadOverrideFile(&out)
			require.NoError(t, err)
		}
	})
}
