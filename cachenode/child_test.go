package cachenode_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/cachenode"
	"github.com/thermocline/thermocline/internal/nodeapi"
	"github.com/thermocline/thermocline/internal/origin"
	"github.com/thermocline/thermocline/localcache"
)

// childVariable makes the test binary a node, with these childSettings.
const childVariable = "CACHENODE_TEST_CHILD"

type childSettings struct {
	ID, Store, Disk string
	Peers           []string
	Timeout         time.Duration
}

// runChild takes its two listeners from its parent, and ends when its parent does.
func runChild(text string) {
	check := func(err error) {
		if err != nil {
			fmt.Fprintln(os.Stderr, "child:", err)
			os.Exit(1)
		}
	}
	var settings childSettings
	check(json.Unmarshal([]byte(text), &settings))
	listener, err := net.FileListener(os.NewFile(3, "s3"))
	check(err)
	adminListener, err := net.FileListener(os.NewFile(4, "admin"))
	check(err)
	o, err := origin.Open(context.Background(), storeOrigin, origin.Options{Endpoint: settings.Store, Region: anyRegion})
	check(err)
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		os.Exit(0)
	}()
	mux := http.NewServeMux()
	check(cachenode.Run(context.Background(), cachenode.Config{
		Listener: listener, Disks: []localcache.Disk{{Path: settings.Disk, Capacity: 64 * page}},
		Origins: map[string]origin.Origin{"lake": o}, Forwarders: map[string]origin.Forwarder{"lake": o.(origin.Forwarder)},
		AdmitAll: true, MaxAge: time.Hour, RingID: settings.ID, Peers: settings.Peers, PeerTimeout: settings.Timeout,
		Admin: mux, Ready: func() { go func() { check(http.Serve(adminListener, mux)) }() },
	}))
}

// child is a node in a process of its own. Each start gives it new addresses.
type child struct {
	*node
	process *os.Process
	kill    func()
}

// startChild leads the wires to the node before it runs, so it is never reachable in one direction only.
func startChild(t *testing.T, settings childSettings, inbound []*wire) *child {
	text, err := json.Marshal(settings)
	require.NoError(t, err)
	command := exec.Command(os.Args[0])
	command.Stderr = os.Stderr
	command.Env = []string{
		childVariable + "=" + string(text), "AWS_ACCESS_KEY_ID=test", "AWS_SECRET_ACCESS_KEY=test", "AWS_EC2_METADATA_DISABLED=true",
		"AWS_CONFIG_FILE=" + os.DevNull, "AWS_SHARED_CREDENTIALS_FILE=" + os.DevNull, "GORACE=halt_on_error=1",
	}
	var addresses []string
	for range 2 {
		listener := listen(t)
		file, err := listener.(*net.TCPListener).File()
		require.NoError(t, err)
		defer func() { _, _ = listener.Close(), file.Close() }()
		command.ExtraFiles, addresses = append(command.ExtraFiles, file), append(addresses, listener.Addr().String())
	}
	lead := func(target string) {
		for _, w := range inbound {
			w.lead(target)
		}
	}
	lead(addresses[0])
	_, err = command.StdinPipe()
	require.NoError(t, err)
	require.NoError(t, command.Start())
	c := &child{process: command.Process, node: &node{
		t: t, url: "http://" + addresses[0], admin: nodeapi.Client{URL: "http://" + addresses[1]}, client: &http.Client{Transport: &http.Transport{}},
	}}
	c.kill = func() {
		if command.ProcessState == nil {
			lead("")
			_, _ = command.Process.Kill(), command.Wait()
		}
	}
	t.Cleanup(c.kill)
	return c
}
