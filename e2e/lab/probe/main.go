// Probe makes one real request of a lab server, and exits with 0 if it was served.
// It lets lab.sh speak each server's protocol with no client installed.
package main

import (
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/thermocline/thermocline/internal/lab"
)

const timeout = time.Minute

var checks = map[string]func(ctx context.Context, address string) error{
	"free":      portIsFree,
	"hdfs":      writeToHDFS,
	"http":      getOK,
	"kafka":     ensureTopic,
	"metastore": readNotificationID,
	"mysql":     logInToMySQL,
	"redis":     lab.PingRedis,
	"schema":    ensureSchema,
	"trino":     trinoHasStarted,
}

func main() {
	if len(os.Args) != 3 || checks[os.Args[1]] == nil {
		fmt.Fprintf(os.Stderr, "usage: probe %s ADDRESS\n", strings.Join(slices.Sorted(maps.Keys(checks)), "|"))
		os.Exit(2)
	}
	// Not every client takes a context, so the deadline ends the process.
	time.AfterFunc(timeout, func() { fail(context.DeadlineExceeded) })
	if err := checks[os.Args[1]](context.Background(), os.Args[2]); err != nil {
		fail(err)
	}
}

func fail(err error) {
	fmt.Fprintf(os.Stderr, "probe %s: %v\n", os.Args[1], err)
	os.Exit(1)
}
