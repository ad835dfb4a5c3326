package admin

import (
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"regexp"
	"strings"
)

const (
	minTokenBytes = 16
	maxTokenBytes = 4096
	maxTokens     = 100
)

// role is what a token is good for.
type role string

const (
	nobody     role = ""
	adminRole  role = "admin"
	readRole   role = "read"
	daemonRole role = "daemon"
	eventsRole role = "events"
)

// Tokens are the bearer tokens that an address accepts. With none, it is open.
type Tokens []token

// token keeps only a digest, so that comparing takes the same time whatever the lengths.
type token struct {
	digest [sha256.Size]byte
	role   role
	// number counts the role's tokens from 1.
	number int
}

// NewTokens refuses a token with two roles, since it would give the lesser's holders the greater.
func NewTokens(admin, read, daemon, events []string) (tokens Tokens, _ error) {
	roles := []role{adminRole, readRole, daemonRole, eventsRole}
	for i, texts := range [][]string{admin, read, daemon, events} {
		for j, text := range texts {
			if other := tokens.find(text); other.role != nobody && other.role != roles[i] {
				return nil, fmt.Errorf("%s token %d is also %s token %d; each role needs tokens of its own", roles[i], j+1, other.role, other.number)
			}
			tokens = append(tokens, token{digest: sha256.Sum256([]byte(text)), role: roles[i], number: j + 1})
		}
	}
	return tokens, nil
}

// find returns the zero token for an unknown one.
func (tokens Tokens) find(text string) (found token) {
	digest := sha256.Sum256([]byte(text))
	for _, known := range tokens {
		if subtle.ConstantTimeCompare(digest[:], known.digest[:]) == 1 {
			found = known
		}
	}
	return found
}

// tokenSyntax is that of RFC 6750. It has no comma or colon, at which Trino splits its headers.
var tokenSyntax = regexp.MustCompile(`^[A-Za-z0-9._~+/-]+=*$`)

// ParseTokenFile reads one token a line, of which there must be one. It skips blank lines and those that
// begin with #. No error quotes the text.
func ParseTokenFile(text []byte) (tokens []string, _ error) {
	for i, line := range strings.Split(strings.TrimPrefix(string(text), "\uFEFF"), "\n") {
		switch line = strings.TrimSpace(line); {
		case line == "" || line[0] == '#':
		case !tokenSyntax.MatchString(line):
			return nil, fmt.Errorf("line %d: a token has only letters, digits and characters of ._~+/-, and may end in =", i+1)
		case len(line) < minTokenBytes || len(line) > maxTokenBytes:
			return nil, fmt.Errorf(`line %d: a token has %d to %d characters; "openssl rand -hex 32" makes one`, i+1, minTokenBytes, maxTokenBytes)
		case len(tokens) == maxTokens:
			return nil, fmt.Errorf("it holds more than %d tokens", maxTokens)
		default:
			tokens = append(tokens, line)
		}
	}
	if len(tokens) == 0 {
		return nil, errors.New("it holds no token")
	}
	return tokens, nil
}
