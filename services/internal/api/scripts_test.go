package api_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/stretchr/testify/assert"

	"github.com/thermocline/thermocline/internal/lakeview"
	"github.com/thermocline/thermocline/internal/metastore"
	"github.com/thermocline/thermocline/internal/origin"
	"github.com/thermocline/thermocline/internal/store"
	"github.com/thermocline/thermocline/services/internal/api"
	"github.com/thermocline/thermocline/services/internal/commands"
	"github.com/thermocline/thermocline/services/internal/operate"
)

func TestMain(m *testing.M) {
	_ = os.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	testscript.Main(m, map[string]func(){
		"both-ways": bothWays, "thermocline": func() { os.Exit(commands.Execute(context.Background(), os.Args[1:])) },
	})
}

// The program's own scripts run here with each command given twice: to a store, and to a server with another.
func TestScriptsGiveTheSameThroughAServer(t *testing.T) {
	t.Parallel()
	var files []string
	for _, name := range []string{"ingest", "rejected", "tag", "override", "transfer", "switches"} {
		files = append(files, repository+"/cmd/thermocline/testdata/"+name+".txtar")
	}
	testscript.Run(t, testscript.Params{
		Files: files,
		Setup: func(env *testscript.Env) error {
			db, err := store.Open("sqlite:" + filepath.Join(env.WorkDir, "server.db"))
			if err != nil {
				return err
			}
			env.Defer(func() { _ = db.Close() })
			catalog, err := metastore.Open("file://"+env.WorkDir+"/warehouse", db, metastore.Options{})
			mux := http.NewServeMux()
			api.Mount(mux, operate.Backends{Store: db, Catalog: catalog, Storage: lakeview.NewStorage(origin.Options{})})
			server := httptest.NewServer(conforming(t, mux))
			env.Defer(server.Close)
			env.Vars = append(env.Vars, "SERVER="+server.URL, "HOME="+env.WorkDir, "AWS_EC2_METADATA_DISABLED=true", "GORACE=atexit_sleep_ms=0")
			return errors.Join(err, db.Migrate(context.Background()))
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"status": wantStatus, "reads": reads},
	})
}

// conforming holds each exchange to the contract.
func conforming(t *testing.T, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		sent, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(sent))
		reply := httptest.NewRecorder()
		next.ServeHTTP(reply, r)
		assert.NoError(t, conforms(r, sent, reply.Code, reply.Header(), reply.Body.Bytes()))
		maps.Copy(w.Header(), reply.Header())
		w.WriteHeader(reply.Code)
		_, _ = reply.Body.WriteTo(w)
	})
}

func wantStatus(script *testscript.TestScript, _ bool, args []string) {
	err := script.Exec("both-ways", args[1:]...)
	if exit, failed := errors.AsType[*exec.ExitError](err); failed && strconv.Itoa(exit.ExitCode()) == args[0] || err == nil && args[0] == "0" {
		return
	}
	script.Fatalf("got %v, want the exit status %s", err, args[0])
}

func reads(script *testscript.TestScript, _ bool, args []string) {
	count, _ := strconv.Atoi(args[0])
	names := regexp.MustCompile(`[./]`).Split(args[3], 3)
	event := fmt.Sprintf(`"time":%q,"cluster":%q,"reads":[{"database":%q,"table":%q,"partitions":%q}]`, args[1], args[2], names[0], names[1], names[2:])
	var events []byte
	for i := range count {
		events = fmt.Appendf(events, "{\"id\":\"%d-%d\",%s}\n", time.Now().UnixNano(), i, strings.Replace(event, `,"partitions":[]`, "", 1))
	}
	script.Check(os.WriteFile(script.MkAbs("reads.jsonl"), events, 0o600))
	wantStatus(script, false, []string{"0", "ingest", "--at", args[1], "reads.jsonl"})
}

type outcome struct {
	stdout, stderr string
	status         int
}

// incidental is what may differ: the times of log lines, and which of the two stores is named.
var incidental = regexp.MustCompile(`(?m)^time=\S+|sqlite:\S+\.db`)

// bothWays is the program, but exits with 99 if a command comes out differently through the server.
func bothWays() {
	stdout, stderr := os.Stdout, os.Stderr
	stdin, _ := io.ReadAll(os.Stdin)
	local := execute(stdin)
	if !slices.Contains(os.Args, "--store") {
		_ = os.Setenv("THERMOCLINE_SERVER", os.Getenv("SERVER"))
		_ = os.Setenv("THERMOCLINE_STORE", "no store at all")
		remote := execute(stdin)
		if incidental.ReplaceAllString(remote.stderr, "") != incidental.ReplaceAllString(local.stderr, "") || remote.stdout != local.stdout || remote.status != local.status {
			fmt.Fprintf(stderr, "locally: %+v\nthrough the server: %+v\n", local, remote)
			os.Exit(99)
		}
	}
	fmt.Fprint(stdout, local.stdout)
	fmt.Fprint(stderr, local.stderr)
	os.Exit(local.status)
}

func execute(stdin []byte) outcome {
	_ = os.WriteFile(".stdin", stdin, 0o600)
	os.Stdin, _ = os.Open(".stdin")
	os.Stdout, _ = os.Create(".stdout")
	os.Stderr, _ = os.Create(".stderr")
	status := commands.Execute(context.Background(), os.Args[1:])
	stdout, _ := os.ReadFile(".stdout")
	stderr, _ := os.ReadFile(".stderr")
	return outcome{string(stdout), string(stderr), status}
}
