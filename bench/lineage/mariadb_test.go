package lineage

import (
	"bufio"
	"bytes"
	"database/sql"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/thermocline/thermocline/internal/store/storetest"
)

const (
	ownEvents = 20_000
	senders   = 64
	// The plain writer is slow, and its rate shows in fewer.
	plainEvents = 2000
)

// BenchmarkOwnEventsIntoMariaDB counts synthetic events of five partitions each, from a file and over
// HTTP. The peer is a plain writer, which spends a transaction on each event and parses nothing.
func BenchmarkOwnEventsIntoMariaDB(b *testing.B) {
	server := labStore(b)
	events := make([][]byte, ownEvents)
	for i := range events {
		events[i] = fmt.Appendf(nil, `{"id":"q%d","time":%q,"reads":[{"database":"sales","table":"t%d","partitions":["%s"],"bytes":1048576}]}`+"\n",
			i, time.Date(2026, 12, 1, 0, 0, i, 0, time.UTC).Format(time.RFC3339), i%200, strings.Join(partitionsOf(i), `","`))
	}
	thermocline, file, results := build(b), save(b, bytes.Join(events, nil)), figures{}
	for b.Loop() {
		results.add("ingest-events/s", ownEvents/thermocline.ingest(b, storetest.MySQL(b, server), file, ownEvents).wall.Seconds())
		results.add("http-events/s", ownEvents/thermocline.post(b, storetest.MySQL(b, server), events).Seconds())
		results.add("plain-writer-events/s", plainEvents/writePlainly(b, storetest.MySQL(b, server)).Seconds())
	}
	results.report(b)
}

func partitionsOf(event int) (names []string) {
	for day := range 5 {
		names = append(names, time.Date(2026, 1, 1+event%300+day, 0, 0, 0, 0, time.UTC).Format("dt=2006-01-02"))
	}
	return names
}

func labStore(b *testing.B) string {
	env, _ := os.ReadFile("../../.lab/env")
	setting := regexp.MustCompile(`(?m)^STORE=(.*@(.*)/.*)$`).FindStringSubmatch(string(env))
	if setting == nil {
		b.Skip("the lab is down: run make lab")
	}
	conn, err := net.Dial("tcp", setting[2])
	if err != nil {
		b.Skip("the lab's MariaDB is down: run make lab")
	}
	require.NoError(b, conn.Close())
	return setting[1]
}

// post sends one event in each request to a daemon, and wants each counted.
func (p program) post(b *testing.B, store string, events [][]byte) time.Duration {
	command := exec.Command(string(p), "serve", "lineage", "--store", store, "--at", now)
	log, err := command.StderrPipe()
	require.NoError(b, err)
	require.NoError(b, command.Start())
	defer func() { _, _ = command.Process.Kill(), command.Wait() }()
	var address string
	for lines, ready := bufio.NewScanner(log), false; address == "" || !ready; {
		require.True(b, lines.Scan(), "the daemon has ended")
		if _, admin, found := strings.Cut(lines.Text(), "admin="); found {
			address = admin
		}
		ready = ready || strings.Contains(lines.Text(), "msg=ready")
	}

	client := http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: senders}}
	defer client.CloseIdleConnections()
	var group errgroup.Group
	group.SetLimit(senders)
	began := time.Now()
	for _, event := range events {
		group.Go(func() error {
			response, err := client.Post(address+"/v1/events", "application/json", bytes.NewReader(event))
			if err != nil {
				return err
			}
			defer func() { _ = response.Body.Close() }()
			if answer, _ := io.ReadAll(response.Body); string(answer) != "counted\n" {
				return fmt.Errorf("%s: %s", response.Status, answer)
			}
			return nil
		})
	}
	require.NoError(b, group.Wait())
	return time.Since(began)
}

func writePlainly(b *testing.B, store string) time.Duration {
	storetest.Open(b, store)
	address, err := url.Parse(store)
	require.NoError(b, err)
	db, err := sql.Open("mysql", fmt.Sprintf("%s@tcp(%s)%s?interpolateParams=true", address.User, address.Host, address.Path))
	require.NoError(b, err)
	defer func() { _ = db.Close() }()
	began := time.Now()
	for i := range plainEvents {
		key := fmt.Sprintf("%016d", i)
		tx, err := db.Begin()
		require.NoError(b, err)
		_, err = tx.Exec(`INSERT INTO queries (query_key, at_ms) VALUES (?, ?)`, key, i)
		require.NoError(b, err)
		_, err = tx.Exec(`INSERT INTO scans VALUES (?, ?, 0, 'default', 'sales', 't', ?, '', 1048576)`, i, key, strings.Join(partitionsOf(i), "\n"))
		require.NoError(b, err)
		require.NoError(b, tx.Commit())
	}
	return time.Since(began)
}
