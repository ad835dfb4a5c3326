package main

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
)

func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"thermocline": main}) }

// The scripts in testdata use the program as a person would.
func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir: "testdata",
		Setup: func(env *testscript.Env) error {
			closed, err := net.Listen("tcp", "127.0.0.1:0")
			if err != nil {
				return err
			}
			env.Setenv("CLOSED", closed.Addr().String())
			env.Setenv("HOME", env.WorkDir)
			env.Setenv("AWS_EC2_METADATA_DISABLED", "true")
			env.Setenv("GORACE", "atexit_sleep_ms=0")
			return closed.Close()
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"status": status, "reads": reads},
	})
}

// status CODE ARG… runs the program, and wants that exit status.
func status(script *testscript.TestScript, _ bool, args []string) {
	code := 0
	if exit, ok := errors.AsType[*exec.ExitError](script.Exec("thermocline", args[1:]...)); ok {
		code = exit.ExitCode()
	}
	if strconv.Itoa(code) != args[0] {
		script.Fatalf("exit status %d, want %s", code, args[0])
	}
}

// reads COUNT TIME CLUSTER DB.TABLE[/PARTITION] counts that many synthetic queries.
func reads(script *testscript.TestScript, _ bool, args []string) {
	count, err := strconv.Atoi(args[0])
	script.Check(err)
	name, partition, partitioned := strings.Cut(args[3], "/")
	database, table, _ := strings.Cut(name, ".")
	read := fmt.Sprintf(`"database":%q,"table":%q`, database, table)
	if partitioned {
		read += fmt.Sprintf(`,"partitions":[%q]`, partition)
	}
	var events strings.Builder
	for i := range count {
		fmt.Fprintf(&events, `{"id":"%d-%d","time":%q,"cluster":%q,"reads":[{%s}]}`+"\n", time.Now().UnixNano(), i, args[1], args[2], read)
	}
	script.Check(os.WriteFile(script.MkAbs("reads.jsonl"), []byte(events.String()), 0o600))
	script.Check(script.Exec("thermocline", "ingest", "--at", args[1], "reads.jsonl"))
}
