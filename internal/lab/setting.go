// Package lab gives tests the addresses of the servers that e2e/lab/lab.sh runs, and a
// way to query its Trino.
package lab

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// Setting returns the value of key in the lab's .lab/env, or among the settings of
// a server that is up. It fails the test, rather than skipping it, when the lab is not up.
func Setting(t testing.TB, key string) string {
	t.Helper()
	value, err := lookUp(key)
	if err != nil {
		t.Fatalf("%v: run make lab", err)
	}
	return value
}

func lookUp(key string) (string, error) {
	root, err := moduleRoot()
	if err != nil {
		return "", err
	}
	path := filepath.Join(root, ".lab", "env")
	text, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	ofServers, _ := filepath.Glob(filepath.Join(root, ".lab", "run", "*.env"))
	for _, path := range ofServers {
		more, _ := os.ReadFile(path) // The server may have just been stopped.
		text = append(text, more...)
	}
	for line := range strings.Lines(string(text)) {
		if value, ok := strings.CutPrefix(line, key+"="); ok {
			return strings.TrimSpace(value), nil
		}
	}
	return "", fmt.Errorf("%s has no %s", path, key)
}

func moduleRoot() (string, error) {
	dir, err := os.Getwd()
	if err != nil {
		return "", err
	}
	for {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir, nil
		}
		parent := filepath.Dir(dir)
		if parent == dir {
			return "", errors.New("the working directory is outside the module")
		}
		dir = parent
	}
}
