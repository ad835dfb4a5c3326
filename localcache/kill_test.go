package localcache_test

import (
	"bufio"
	"bytes"
	"context"
	"flag"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/localcache"
)

var kills = flag.Int("kills", 6, "how many times the kill test kills a process")

// The test binary runs as the victim when victimVariable names a folder.
const victimVariable = "LOCALCACHE_TEST_VICTIM"

const (
	steadyFiles  = 200
	mutableFiles = 8
)

func victimOptions(dir string) localcache.Options {
	o := options(4*mib, filepath.Join(dir, "a"), filepath.Join(dir, "b"))
	o.ReadAhead, o.DiskTimeout = 0, patientTimeout
	return o
}

// The steady files are twice the capacity, so that the victim is always evicting.
func steadyFile(i int) *origin { return newOrigin(fmt.Sprint("steady/", i), int64(1+i*811)) }

// mutableFile changes its bytes in each generation, and keeps its version.
func mutableFile(i, generation int) *origin {
	o := newOrigin(fmt.Sprint("mutable/", i), 3*pageSize)
	o.seed += uint64(generation) << 32
	return o
}

// runVictim works until it is killed or its parent goes. It prints a generation once that is
// safe to read: the files of all earlier ones have been invalidated.
func runVictim() {
	dir := os.Getenv(victimVariable)
	generation, err := strconv.Atoi(os.Args[1])
	must(err)
	c, err := localcache.Open(victimOptions(dir))
	must(err)
	read := func(o *origin, offset int64) {
		got := make([]byte, o.Size-offset)
		_, err := c.ReadAt(context.Background(), o.File, o, got, offset)
		must(err)
		if !bytes.Equal(got, o.content(offset, o.Size)) {
			log.Fatalf("wrong bytes in %s", o.Path)
		}
	}
	for range 3 {
		go func() {
			for {
				o := steadyFile(rand.IntN(steadyFiles))
				read(o, rand.Int64N(o.Size))
			}
		}()
	}
	for {
		for i := range mutableFiles {
			read(mutableFile(i, generation), 0)
		}
		must(c.Invalidate("none")) // writes the index, so that these pages could be restored
		must(c.Invalidate("mutable"))
		generation++
		_, err := fmt.Println(generation)
		must(err)
	}
}

func must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// killVictim returns the last generation that the victim announced.
func killVictim(t *testing.T, dir string, generation int, whileRunning func()) int {
	victim := exec.CommandContext(t.Context(), os.Args[0], strconv.Itoa(generation))
	victim.Env = append(os.Environ(), victimVariable+"="+dir)
	var complaints bytes.Buffer
	victim.Stderr = &complaints
	out, err := victim.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, victim.Start())
	lines := bufio.NewReader(out)
	readLine := func() error { _, err := fmt.Fscanln(lines, &generation); return err }
	if readLine() == nil {
		whileRunning()
	}
	require.NoError(t, victim.Process.Kill())
	for readLine() == nil {
	}
	_, _ = io.Copy(io.Discard, lines)
	require.Error(t, victim.Wait())
	require.Empty(t, complaints.String())
	require.Equal(t, syscall.SIGKILL, victim.ProcessState.Sys().(syscall.WaitStatus).Signal())
	return generation
}

func TestKilledProcessLeavesNoWrongOrInvalidatedByte(t *testing.T) {
	dir, generation := tempDir(t), 0
	var restored int64
	for round := range *kills {
		generation = killVictim(t, dir, generation, func() {
			_, err := localcache.Open(victimOptions(dir))
			require.ErrorContains(t, err, filepath.Join(dir, "a")+": in use")
			time.Sleep(time.Duration(round*7919%60_000) * time.Microsecond) // only moves the kill
		})
		c, err := localcache.Open(victimOptions(dir))
		require.NoError(t, err)
		restored += c.Stats().Pages
		for i := range mutableFiles {
			mutableFile(i, generation).fetched(t, c)
		}
		for i := range steadyFiles {
			o, got := steadyFile(i), make([]byte, pageSize)
			for offset := int64(0); offset < o.Size; offset += pageSize {
				if page := got[:min(pageSize, o.Size-offset)]; c.ReadCached(t.Context(), o.File, page, offset) {
					require.True(t, bytes.Equal(o.content(offset, pageSize), page), "round %d: %s at %d", round, o.Path, offset)
				}
			}
		}
		require.NoError(t, c.CheckInvariants())
		require.NoError(t, c.Close())
	}
	require.Greater(t, restored, int64(*kills*mutableFiles))
}
