package hivetest

import (
	"bufio"
	_ "embed"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/lab"
	"github.com/thermocline/thermocline/internal/metastore/wire"
)

//go:embed Server.java
var serverSource []byte

// Server is a test's own Hive Metastore on Derby. Unlike the lab's, it runs the stock listener
// inside each transaction.
type Server struct {
	Address string

	t          testing.TB
	statements *bufio.Writer
	answers    *bufio.Scanner
	log        string
	rows       int64
}

// Notification is a row of the log.
type Notification struct {
	ID                                     int64
	Type, Database, Table, Format, Message string
}

// Start runs Hive 2.3, from the programs that the lab has installed. The server ends with the test's process at the latest.
func Start(t testing.TB, javaOptions ...string) *Server { return start(t, "hive-2.*", javaOptions) }

// Start3 is Start for Hive 3.1.
func Start3(t testing.TB, javaOptions ...string) *Server {
	lab.Up(t, "metastore3") // installs it
	// The defaults name classes of Hive's query engine.
	const tasks = "=org.apache.hadoop.hive.metastore.events.EventCleanerTask"
	return start(t, "hive-3.*", append(javaOptions, "-Dseed=true", "-Dhive.metastore.event.db.notification.api.auth=false",
		"-Dmetastore.expression.proxy=org.apache.hadoop.hive.metastore.DefaultPartitionExpressionProxy",
		"-Dmetastore.task.threads.always"+tasks, "-Dmetastore.task.threads.remote"+tasks))
}

func start(t testing.TB, release string, javaOptions []string) *Server {
	jars, _ := filepath.Glob(filepath.Join(lab.Install(t, "jdk"), "../../..", release, "*.jar"))
	require.NotEmpty(t, jars, "Hive is not installed: run make lab")
	folder, address := t.TempDir(), lab.UnusedAddress(t)
	_, port, _ := net.SplitHostPort(address)
	source := filepath.Join(folder, "Server.java")
	require.NoError(t, os.WriteFile(source, serverSource, 0o600))
	command := lab.Java(t, "jdk", slices.Concat([]string{
		"--add-opens=java.base/java.net=ALL-UNNAMED", "-cp", strings.Join(jars, ":"),
		"-Djavax.jdo.option.ConnectionURL=jdbc:derby:" + folder + "/derby;create=true", "-Dderby.system.durability=test", "-Dderby.locks.deadlockTimeout=1",
		"-Ddatanucleus.schema.autoCreateAll=true", "-Dhive.metastore.schema.verification=false", "-Dhive.metastore.server.min.threads=4",
		"-Dhive.metastore.warehouse.dir=file://" + folder + "/warehouse", "-Dhive.hmshandler.retry.interval=50ms", "-Dlog4j.configurationFile=none.properties",
		"-Dhive.metastore.transactional.event.listeners=org.apache.hive.hcatalog.listener.DbNotificationListener",
	}, javaOptions, []string{source, port})...)
	log, err := os.Create(filepath.Join(folder, "log"))
	require.NoError(t, err)
	command.Stderr = log
	input, err := command.StdinPipe()
	require.NoError(t, err)
	output, err := command.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, command.Start())
	t.Cleanup(func() { _, _, _ = command.Process.Kill(), command.Wait(), log.Close() })

	// On a busy machine, creating the schema takes longer than await allows.
	if !assert.Eventually(t, func() bool {
		socket, err := net.Dial("tcp", address)
		return err == nil && socket.Close() == nil
	}, 3*time.Minute, 50*time.Millisecond) {
		text, _ := os.ReadFile(log.Name())
		t.Fatalf("the metastore does not listen:\n%s", text[max(len(text)-4000, 0):])
	}
	return &Server{Address: "thrift://" + address, t: t, statements: bufio.NewWriter(input), answers: bufio.NewScanner(output), log: log.Name()}
}

// SQL runs a statement on the metastore's database, and commits.
func (s *Server) SQL(statement string) {
	fmt.Fprintln(s.statements, statement)
	s.commit()
}

func (s *Server) commit() {
	fmt.Fprintln(s.statements)
	if s.statements.Flush() != nil || !s.answers.Scan() {
		log, _ := os.ReadFile(s.log)
		s.t.Fatalf("the metastore has ended:\n%s", log[max(len(log)-4000, 0):])
	}
}

// Log puts rows into the log, and leaves the counter at the last. A message holds no tab or line feed.
func (s *Server) Log(rows ...Notification) {
	for _, row := range rows {
		s.rows++
		fmt.Fprintf(s.statements, "INSERT INTO NOTIFICATION_LOG (NL_ID, EVENT_ID, EVENT_TIME, EVENT_TYPE, DB_NAME, TBL_NAME, MESSAGE_FORMAT, MESSAGE) "+
			"VALUES (?, ?, ?, ?, ?, ?, ?, ?)\t%d\t%d\t%d\t%s\t%s\t%s\t%s\t%s\n", 1<<40+s.rows, row.ID, time.Now().Unix(), row.Type, row.Database, row.Table, row.Format, row.Message)
	}
	s.SQL(fmt.Sprint("UPDATE NOTIFICATION_SEQUENCE SET NEXT_EVENT_ID = ", rows[len(rows)-1].ID+1))
}

// LastEvent is the id of the newest notification.
func (w *Writer) LastEvent() int64 {
	return wire.Get[int64](w.Call("get_current_notificationEventId"), 1)
}

// Notifications returns at most limit of the rows after an id.
func (w *Writer) Notifications(after int64, limit int) (rows []Notification) {
	for _, event := range wire.Items[wire.Struct](w.Call("get_next_notification", Fields(1, after, 2, int32(limit))), 1) {
		text := func(id int16) string { return wire.Get[string](event, id) }
		rows = append(rows, Notification{ID: wire.Get[int64](event, 1), Type: text(3), Database: text(4), Table: text(5), Message: text(6), Format: text(7)})
	}
	return rows
}
