package commands

import (
	"context"
	"crypto/sha256"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/spf13/pflag"

	"github.com/thermocline/thermocline/services/internal/config"
	"github.com/thermocline/thermocline/services/internal/sdnotify"
)

const watchInterval = 2 * time.Second

var (
	// reloadedFiles are read again by a reload, and fixedFiles only at the start.
	reloadedFiles = strings.Fields(`admin-token-file read-token-file daemon-token-file events-token-file admin-tls-cert admin-tls-key
		admin-tls-ca keys-file tls-cert tls-key metaproxy-tls-cert metaproxy-tls-key gateway-tls-cert gateway-tls-key`)
	fixedFiles = strings.Fields(`store-password-file peer-secret-file tls-ca kafka-password-file kafka-ca-file catalog-ca-file metaproxy-cache-ca
		backend-ca backend-password-file redis-password-file`)
	// reloadedRules are the other settings that a reload replaces, as it does those of the guards.
	reloadedRules = strings.Fields(`min-heat always never quota budget mode remote remote-weight admit-always admit-never metaproxy-readable
		backend backend-drain route estimate-catalog`)
)

// reloadStep reads and checks its part of the next settings. Only commit, which cannot fail, changes anything.
type reloadStep func(next *server) (commit func(), err error)

// loadAndReload runs a step now, and at each reload.
func (s *server) loadAndReload(step reloadStep) error {
	commit, err := step(s)
	if err == nil {
		commit()
		s.steps = append(s.steps, step)
	}
	return err
}

// needsRestart fails a reload, for a change that would be dangerous to believe in force.
func needsRestart(change string) error { return fmt.Errorf("%s needs a restart", change) }

// reloader replaces the settings of a running process, all or none.
type reloader struct {
	started *server
	// atStart is what the settings and their files were then.
	atStart map[string]string
	hangups <-chan os.Signal
	systemd *sdnotify.Notifier
	log     *slog.Logger

	inForce *server
	results *prometheus.CounterVec
}

// run reloads all settings on SIGHUP, and the files of tokens, keys and certificates when they change.
// It waits until those have been still for an interval, since a certificate and its key change in turn.
func (r *reloader) run(ctx context.Context, metrics prometheus.Registerer) {
	r.inForce, r.results = r.started, promauto.With(metrics).NewCounterVec(prometheus.CounterOpts{
		Name: "thermocline_config_reloads_total", Help: "Reloads of the settings. After one that failed, the old ones are in force.",
	}, []string{"result"})
	r.results.WithLabelValues("done")
	r.results.WithLabelValues("failed")
	ticker := time.NewTicker(watchInterval)
	defer ticker.Stop()
	for tried, seen := r.atStart, r.atStart; ; {
		select {
		case <-ctx.Done():
			return
		case <-r.hangups:
			tried = r.reload("SIGHUP", r.started.readSettingsAgain)
		case <-ticker.C:
			before := seen
			if seen = r.inForce.fingerprints(); maps.Equal(seen, before) && !maps.Equal(seen, tried) {
				tried = r.reload("a changed file", func() (*server, error) { return r.inForce, nil })
			}
		}
	}
}

// reload returns the fingerprints of the settings in force, from before their files were read.
func (r *reloader) reload(cause string, read func() (*server, error)) map[string]string {
	defer r.systemd.Reloading()()
	old := r.inForce.fingerprints()
	var now map[string]string
	next, err := read()
	if err == nil {
		now = next.fingerprints()
		err = r.started.adopt(next)
	}
	if err != nil {
		r.results.WithLabelValues("failed").Inc()
		r.log.Error("cannot reload; the old settings stay in force", "cause", cause, "error", err)
		return old
	}
	r.inForce = next
	var waiting []string
	for _, name := range slices.Sorted(maps.Keys(now)) {
		if now[name] != r.atStart[name] && !slices.Contains(reloadedFiles, name) && !slices.Contains(reloadedRules, name) && !strings.HasPrefix(name, "guard-") {
			waiting = append(waiting, name)
		}
	}
	if len(waiting) > 0 {
		r.log.Warn("some changed settings need a restart", "settings", strings.Join(waiting, ","))
	}
	r.results.WithLabelValues("done").Inc()
	r.log.Info("reloaded", "cause", cause)
	return now
}

// adopt commits only once every step has passed.
func (s *server) adopt(next *server) error {
	var commits []func()
	for _, step := range s.steps {
		commit, err := step(next)
		if err != nil {
			return err
		}
		commits = append(commits, commit)
	}
	for _, commit := range commits {
		commit()
	}
	return nil
}

// readSettingsAgain starts from the same command line and environment.
func (s *server) readSettingsAgain() (*server, error) {
	if info, err := os.Stat(s.flags.Lookup("config").Value.String()); err == nil && !info.Mode().IsRegular() {
		return nil, needsRestart("reading --config from a pipe again")
	}
	next := &server{app: &app{}, names: s.names}
	flags := pflag.NewFlagSet("serve", pflag.ContinueOnError)
	next.Flags(flags)
	next.define(flags)
	if err := config.Give(flags, s.given); err != nil {
		return nil, err
	}
	return next, config.Fill(flags, s.known, os.Environ())
}

// fingerprints has, for each setting that this process uses, a text that changes with it or its file.
func (s *server) fingerprints() map[string]string {
	prints := map[string]string{}
	s.flags.VisitAll(func(flag *pflag.Flag) {
		if !s.uses(flag.Name) || flag.Name == "help" {
			return
		}
		prints[flag.Name] = strings.Join(config.Texts(flag), "\n")
		if slices.Contains(reloadedFiles, flag.Name) || slices.Contains(fixedFiles, flag.Name) {
			prints[flag.Name] += digestOfFile(flag.Value.String())
		}
	})
	return prints
}

// digestOfFile leaves a pipe unread, since that can be read only once.
func digestOfFile(path string) string {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	content, _ := readSecretFile("", path) // the reload says what is wrong
	return fmt.Sprintf("%x", sha256.Sum256(content))
}
