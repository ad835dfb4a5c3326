package lab

import (
	"bufio"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

const logTailBytes = 6000

// script is one in secure/. It runs servers until its input ends, and prints "ok" after each step.
type script struct {
	name, logPath string
	commands      io.Writer
	replies       *bufio.Scanner
}

// startScript runs it in dir until the test ends.
func startScript(t testing.TB, dir, name string, args ...string) *script {
	t.Helper()
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatalf("start secure/%s: %v", name, err)
		}
	}
	Setting(t, "HDFS") // It needs the tools that make lab builds.
	s := &script{name: name, logPath: filepath.Join(dir, "cluster.log")}
	log, err := os.Create(s.logPath)
	check(err)
	defer func() { check(log.Close()) }()

	command := exec.Command(inModule(t, "e2e", "lab", "secure", name), args...)
	command.Dir, command.Stderr = dir, log
	commands, err := command.StdinPipe()
	check(err)
	replies, err := command.StdoutPipe()
	check(err)
	check(command.Start())
	t.Cleanup(func() {
		_ = commands.Close()
		if err := command.Wait(); err != nil {
			t.Errorf("secure/%s: %v", name, err)
		}
	})
	s.commands, s.replies = commands, bufio.NewScanner(replies)
	s.await(t, "start")
	return s
}

func (s *script) await(t testing.TB, step string) {
	t.Helper()
	if !s.replies.Scan() || s.replies.Text() != "ok" {
		log, _ := os.ReadFile(s.logPath)
		t.Fatalf("secure/%s failed at %q. Its log ends:\n%s", s.name, step, log[max(0, len(log)-logTailBytes):])
	}
}
