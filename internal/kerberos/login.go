// Package kerberos logs in with a keytab or a ticket cache, and proves that identity to servers.
package kerberos

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/jcmturner/gokrb5/v8/client"
	"github.com/jcmturner/gokrb5/v8/config"
	"github.com/jcmturner/gokrb5/v8/credentials"
	"github.com/jcmturner/gokrb5/v8/keytab"
	"github.com/jcmturner/gokrb5/v8/messages"
	"github.com/jcmturner/gokrb5/v8/types"
)

// ErrLogin marks a fault in this process's own credentials, or in reaching the KDC.
var ErrLogin = errors.New("cannot log in to Kerberos")

// Login keeps a Kerberos ticket current. It works only when a connection is made, so an idle
// daemon needs no timer, and it follows a keytab or ticket cache that is replaced.
type Login struct {
	config *config.Config
	// path names a keytab, or else a ticket cache.
	path      string
	isKeytab  bool
	principal string

	mu      sync.Mutex
	content []byte
	client  *client.Client
	renewAt time.Time
}

// NewLogin checks the local files, and does not call the KDC. An empty argument is taken from the environment.
func NewLogin(keytabPath, principal string) (*Login, error) {
	l := &Login{principal: cmp.Or(principal, os.Getenv("KRB5PRINCIPAL"))}
	var err error
	if l.config, err = loadConfig(); err != nil {
		return nil, err
	}
	name := cmp.Or(keytabPath, os.Getenv("KRB5_CLIENT_KTNAME"), os.Getenv("KRB5KEYTAB"))
	l.isKeytab = name != ""
	name = cmp.Or(name, os.Getenv("KRB5CCNAME"), fmt.Sprintf("/tmp/krb5cc_%d", os.Getuid()))
	l.path = strings.TrimPrefix(name, "FILE:")
	if kind, _, typed := strings.Cut(l.path, ":"); typed && !strings.Contains(kind, "/") {
		return nil, fmt.Errorf("cannot read %s: a keytab or ticket cache must be a FILE", name)
	}
	// A ticket cache may be filled later, by a process that starts beside this one.
	if l.isKeytab {
		content, err := os.ReadFile(l.path)
		if err == nil {
			_, err = l.keytabClient(content)
		}
		if err != nil {
			return nil, l.explain(err)
		}
	}
	return l, nil
}

func loadConfig() (*config.Config, error) {
	var text []byte
	var err error
	paths := cmp.Or(os.Getenv("KRB5_CONFIG"), "/etc/krb5.conf")
	for path := range strings.SplitSeq(paths, ":") {
		if text, err = os.ReadFile(path); !errors.Is(err, os.ErrNotExist) {
			break
		}
	}
	if err != nil {
		return nil, fmt.Errorf("read the Kerberos settings (KRB5_CONFIG): %w", err)
	}
	parsed, err := guarded(func() (*config.Config, error) {
		return config.NewFromString(strings.TrimPrefix(string(text), "\uFEFF"))
	})
	if err != nil && !errors.As(err, new(config.UnsupportedDirective)) {
		return nil, fmt.Errorf("read the Kerberos settings in %s: %w", paths, err)
	}
	return parsed, nil
}

// Client returns a client whose ticket has time left.
func (l *Login) Client() (*client.Client, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	content, err := os.ReadFile(l.path)
	if err != nil {
		return nil, l.explain(err)
	}
	if !bytes.Equal(content, l.content) || !time.Now().Before(l.renewAt) {
		fresh, err := guarded(func() (*client.Client, error) { return l.renew(content) })
		if err != nil {
			return nil, l.explain(err)
		}
		l.client, l.content = fresh, content
	}
	return l.client, nil
}

// Forget drops the tickets, which a server whose key has changed no longer takes.
func (l *Login) Forget() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.renewAt = time.Time{}
}

func (l *Login) renew(content []byte) (*client.Client, error) {
	tickets := new(credentials.CCache)
	var err error
	if l.isKeytab {
		tickets, err = l.askKDC(content)
	} else {
		err = tickets.Unmarshal(content)
	}
	if err != nil {
		return nil, err
	}
	granting, ok := tickets.GetEntry(types.PrincipalName{NameString: []string{"krbtgt", tickets.DefaultPrincipal.Realm}})
	if !ok {
		return nil, errors.New("it holds no ticket-granting ticket")
	}
	left := time.Until(granting.EndTime)
	if left <= 0 {
		return nil, fmt.Errorf("its ticket expired at %s", granting.EndTime.UTC().Format(time.RFC3339))
	}
	// Service tickets are left out, so that Forget gets new ones.
	tickets.Credentials = []*credentials.Credential{granting}
	fresh, err := client.NewFromCCache(tickets, l.config, client.DisablePAFXFAST(true))
	if err == nil {
		l.renewAt = time.Now().Add(left / 2)
	}
	return fresh, err
}

// askKDC does what kinit does. The library's own Login would leave a goroutine behind that
// cannot be stopped while connections use its client.
func (l *Login) askKDC(content []byte) (*credentials.CCache, error) {
	asker, err := l.keytabClient(content)
	if err != nil {
		return nil, err
	}
	realm, name := asker.Credentials.Domain(), asker.Credentials.CName()
	request, err := messages.NewASReqForTGT(realm, l.config, name)
	if err != nil {
		return nil, err
	}
	reply, err := asker.ASExchange(realm, request, 0)
	if err != nil {
		return nil, err
	}
	granted := reply.DecryptedEncPart
	ticket := &credentials.Credential{Key: granted.Key, AuthTime: granted.AuthTime, EndTime: granted.EndTime, RenewTill: granted.RenewTill}
	ticket.Server.Realm, ticket.Server.PrincipalName = realm, reply.Ticket.SName
	ticket.Ticket, err = reply.Ticket.Marshal()
	tickets := &credentials.CCache{Credentials: []*credentials.Credential{ticket}}
	tickets.DefaultPrincipal.Realm, tickets.DefaultPrincipal.PrincipalName = realm, name
	return tickets, err
}

// keytabClient takes the principal that was named, or else the keytab's first.
func (l *Login) keytabClient(content []byte) (*client.Client, error) {
	keys, err := guarded(func() (*keytab.Keytab, error) {
		keys := keytab.New()
		return keys, keys.Unmarshal(content)
	})
	if err != nil {
		// The library's message quotes the file, keys and all.
		return nil, errors.New("it is damaged, or is not a keytab")
	}
	for _, entry := range keys.Entries {
		name, realm := strings.Join(entry.Principal.Components, "/"), entry.Principal.Realm
		if l.principal == "" || l.principal == name || l.principal == name+"@"+realm {
			return client.NewWithKeytab(name, realm, keys, l.config, client.DisablePAFXFAST(true)), nil
		}
	}
	return nil, fmt.Errorf("it holds no key for %s", cmp.Or(l.principal, "any principal"))
}

func (l *Login) explain(err error) error {
	source := "ticket cache (KRB5CCNAME)"
	if l.isKeytab {
		source = "keytab"
	}
	// With %v, a missing keytab cannot be taken for a missing file in HDFS.
	return fmt.Errorf("%w with the %s %s: %v", ErrLogin, source, l.path, err) //nolint:errorlint // See above.
}

// guarded turns the library's panic on malformed data into an error.
func guarded[T any](call func() (T, error)) (result T, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("malformed data: %v", cause)
		}
	}()
	return call()
}
