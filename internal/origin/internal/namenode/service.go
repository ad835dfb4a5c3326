// Package namenode runs calls on an HDFS name service. It adds to the client library what a daemon
// needs: contexts, timeouts, a pool of connections, failover and Kerberos logins.
package namenode

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/colinmarc/hdfs/v2"
	"github.com/thermocline/thermocline/internal/kerberos"
)

const (
	// The library calls the NameNode every second on each connection, so few are kept for long.
	maxIdle     = 32
	idleTimeout = 15 * time.Second
	// Engines retry too, so a fault is passed on soon, unless a failover may be under way.
	patience         = time.Second
	failoverPatience = 15 * time.Second
	firstPause       = 50 * time.Millisecond
	maxPause         = time.Second
	// suspectAfter is how long a call must have hung for its caller's leaving to count against the NameNode.
	suspectAfter = time.Second
	// maxBreaks lets a call get past two bad replicas of three.
	maxBreaks = 2
)

// ErrBroken is for a call whose DataNode broke off. The library tries that one last from then on,
// so the call is repeated however long it took.
var ErrBroken = errors.New("the connection to a DataNode broke")

// Final marks a call's error as an answer, which another try would not change.
func Final(err error) error { return finalError{err} }

type finalError struct{ error }

func (e finalError) Unwrap() error { return e.error }

// Service is the NameNodes of one namespace, of which one is active.
type Service struct {
	options   *Options
	addresses []string
	principal string

	mu sync.Mutex
	// active indexes the address to try first. The idle connections all lead there.
	active int
	idle   []*Conn
}

// Service returns the name service or single NameNode in an hdfs:// URL. It calls no server.
func (o *Options) Service(authority string) (*Service, error) {
	addresses, err := o.conf.NameNodes(authority)
	if err != nil {
		return nil, err
	}
	s := &Service{options: o, addresses: addresses}
	if o.login != nil {
		s.principal, err = o.principalOf(authority)
	}
	return s, err
}

// Call runs a call that may be repeated, on whichever NameNode answers it.
func Call[T any](ctx context.Context, s *Service, call func(*Conn) (T, error)) (T, error) {
	result, conn, err := Hold(ctx, s, call)
	if err == nil {
		conn.Release()
	}
	return result, err
}

// Hold is Call for a result that goes on using the connection, until Release or Discard.
func Hold[T any](ctx context.Context, s *Service, call func(*Conn) (T, error)) (none T, _ *Conn, _ error) {
	retries := s.newRetries()
	for ctx.Err() == nil {
		conn, reused := s.take(retries.node)
		began := time.Now()
		var result T
		err := conn.Run(ctx, func() (err error) {
			if !reused {
				if err := conn.connect(); err != nil {
					return err
				}
			}
			result, err = call(conn)
			return err
		})
		switch {
		case err == nil:
			s.prefer(conn.node)
			return result, conn, nil
		case ctx.Err() != nil:
			conn.Discard()
			if time.Since(began) >= suspectAfter {
				// Callers with short deadlines would otherwise never get past a NameNode that hangs.
				s.prefer(s.after(conn.node))
			}
		case errors.Is(err, kerberos.ErrLogin):
			conn.Discard()
			return none, nil, err
		case IsAnswer(err) && conn.Client != nil:
			s.prefer(conn.node)
			conn.Release()
			return none, nil, describe(err)
		default:
			conn.Discard()
			s.dropIdle(conn.node)
			if reused && time.Since(began) < suspectAfter {
				continue // It may only have outlived a restart, or its tickets.
			}
			if !retries.next(ctx, err) {
				return none, nil, retries.failure()
			}
		}
	}
	return none, nil, errors.Join(ctx.Err(), retries.failure())
}

// IsAnswer tells a reply of the active NameNode from a fault that may pass.
func IsAnswer(err error) bool {
	var remote hdfs.Error
	if errors.As(err, &remote) {
		class := remote.Exception()
		return !strings.HasSuffix(class, ".RetriableException") && !strings.HasSuffix(class, ".SafeModeException")
	}
	return errors.As(err, new(finalError)) || IsAbsent(err) || IsDenied(err)
}

// IsAbsent tells whether the NameNode said that there is no such path. The comparison is exact,
// since a socket's or a local file's errno also matches fs.ErrNotExist.
func IsAbsent(err error) bool { return hasCause(err, fs.ErrNotExist) }

// IsDenied tells whether the NameNode refused the user.
func IsDenied(err error) bool { return hasCause(err, fs.ErrPermission) }

func hasCause(err, cause error) bool {
	var failed *fs.PathError
	return errors.As(err, &failed) && failed.Err == cause //nolint:errorlint // See IsAbsent.
}

// describe adds the server's own words, which the library leaves out, without the stack trace.
func describe(err error) error {
	var remote hdfs.Error
	if !errors.As(err, &remote) {
		return err
	}
	words, _, _ := strings.Cut(remote.Message(), "\n")
	return fmt.Errorf("%w: %s", err, words)
}

// retries goes round the NameNodes, at least once, and then until its patience ends.
type retries struct {
	service     *Service
	first, node int
	until       time.Time
	pause       time.Duration
	breaks      int
	faults      []string
	hint        string
}

func (s *Service) newRetries() *retries {
	s.mu.Lock()
	defer s.mu.Unlock()
	wait := patience
	if len(s.addresses) > 1 {
		wait = failoverPatience
	}
	return &retries{service: s, first: s.active, node: s.active, until: time.Now().Add(wait), pause: firstPause, faults: make([]string, len(s.addresses))}
}

func (r *retries) next(ctx context.Context, fault error) bool {
	r.faults[r.node] = fmt.Sprintf("through the NameNode %s: %v", r.service.addresses[r.node], describe(fault))
	// This is all that the library makes of a NameNode's refusal of simple authentication.
	if r.service.options.login == nil && strings.HasSuffix(fault.Error(), "unexpected sequence number") {
		r.hint = " (if it uses Kerberos, hadoop.security.authentication must say so)"
	}
	if errors.Is(fault, ErrBroken) && r.breaks < maxBreaks {
		r.breaks++
		return true
	}
	if r.node = r.service.after(r.node); r.node != r.first {
		return true
	}
	if time.Until(r.until) < r.pause {
		return false
	}
	select {
	case <-time.After(r.pause):
	case <-ctx.Done():
	}
	r.pause = min(2*r.pause, maxPause)
	return true
}

// failure keeps only the faults' words, so that none can pass for an answer.
func (r *retries) failure() error {
	faults := slices.DeleteFunc(slices.Clone(r.faults), func(fault string) bool { return fault == "" })
	if len(faults) == 0 {
		return nil
	}
	return errors.New(strings.Join(faults, "; ") + r.hint)
}

func (s *Service) after(node int) int { return (node + 1) % len(s.addresses) }

func (s *Service) take(node int) (_ *Conn, reused bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for node == s.active && len(s.idle) > 0 {
		last := len(s.idle) - 1
		conn := s.idle[last]
		if s.idle = s.idle[:last]; conn.expiry.Stop() {
			return conn, true
		}
	}
	return s.newConn(node), false
}

func (s *Service) put(conn *Conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.idle = slices.DeleteFunc(s.idle, func(idle *Conn) bool { return idle.alive.Err() != nil })
	if conn.node != s.active || len(s.idle) == maxIdle || conn.alive.Err() != nil {
		conn.Discard()
		return
	}
	conn.expiry = time.AfterFunc(idleTimeout, conn.Discard)
	s.idle = append(s.idle, conn)
}

func (s *Service) prefer(node int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if node != s.active {
		s.dropIdleLocked()
		s.active = node
	}
}

func (s *Service) dropIdle(node int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if node == s.active {
		s.dropIdleLocked()
	}
}

func (s *Service) dropIdleLocked() {
	for _, conn := range s.idle {
		conn.expiry.Stop()
		conn.Discard()
	}
	s.idle = nil
}
