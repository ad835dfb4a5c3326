package transport

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/thermocline/thermocline/internal/kerberos"
)

// Kerberos is SASL's GSSAPI mechanism (RFC 4752).
type Kerberos struct {
	Login *kerberos.Login
	// Service is the metastore's principal. _HOST in it stands for each server's host.
	Service string
	// Least is the weakest protection to accept. The strongest that the server offers is used.
	Least Protection
}

// Protection is SASL's quality of protection, from the weakest.
type Protection int

const (
	Authentication Protection = iota
	Integrity
	Privacy
)

// protectionNames holds SASL's name for each Protection.
var protectionNames = []string{"auth", "auth-int", "auth-conf"}

// ParseProtection takes SASL's names, and Hadoop's.
func ParseProtection(text string) (Protection, error) {
	text = strings.ToLower(text)
	i := max(slices.Index(protectionNames, text), slices.Index([]string{"authentication", "integrity", "privacy"}, text))
	if i < 0 {
		return 0, fmt.Errorf("want one of %s", strings.Join(protectionNames, ", "))
	}
	return Protection(i), nil
}

// The kinds of message in Thrift's SASL negotiation.
const (
	saslStart = iota + 1
	saslOK
	saslBad
	saslError
	saslComplete
)

const maxSASLBytes = 1 << 20

var errNotSASL = errors.New("its answer is not SASL")

// securityLayer wraps every frame.
type securityLayer struct {
	session *kerberos.Session
	secret  bool
}

// negotiate returns nil if the frames are to go bare.
func (k *Kerberos) negotiate(ctx context.Context, link io.ReadWriter, host string) (*securityLayer, error) {
	service := strings.ReplaceAll(k.Service, "_HOST", host)
	session, token, err := k.Login.Initiate(ctx, service)
	if err != nil {
		return nil, err
	}
	protection, err := k.converse(link, session, token)
	if err != nil {
		// The service's key may have changed since its ticket was issued.
		k.Login.Forget()
		return nil, fmt.Errorf("authenticate to %s: %w", service, err)
	}
	if protection == Authentication {
		return nil, nil
	}
	return &securityLayer{session: session, secret: protection == Privacy}, nil
}

func (k *Kerberos) converse(link io.ReadWriter, session *kerberos.Session, token []byte) (Protection, error) {
	if err := writeFrame(link, []byte{saslStart}, []byte("GSSAPI")); err != nil {
		return 0, err
	}
	reply, err := step(link, saslOK, token)
	if err == nil {
		err = session.Confirm(reply)
	}
	if err == nil {
		reply, err = step(link, saslOK, nil)
	}
	if err == nil {
		reply, err = session.Unwrap(reply, false)
	}
	if err != nil {
		return 0, err
	}
	protection, choice, err := k.choose(reply)
	if err == nil {
		token, err = session.Wrap(choice, false)
	}
	if err == nil {
		_, err = step(link, saslComplete, token)
	}
	return protection, err
}

// choose answers an offer: a bit for each protection, then three bytes of buffer size. Thrift ignores
// that size, and wraps each message whole.
func (k *Kerberos) choose(offer []byte) (Protection, []byte, error) {
	if len(offer) != 4 {
		return 0, nil, errNotSASL
	}
	for protection := Privacy; protection >= Authentication; protection-- {
		switch bit := byte(1) << protection; {
		case offer[0]&bit == 0:
		case protection < k.Least:
			return 0, nil, fmt.Errorf("it offers only %s, and %s is required: raise its hadoop.rpc.protection", protectionNames[protection], protectionNames[k.Least])
		case protection == Authentication:
			return protection, []byte{bit, 0, 0, 0}, nil
		default:
			return protection, []byte{bit, 0xFF, 0xFF, 0xFF}, nil
		}
	}
	return 0, nil, errors.New("it offers no known protection")
}

// step sends a message, and returns the body of an answer of the same kind.
func step(link io.ReadWriter, kind byte, body []byte) ([]byte, error) {
	if err := writeFrame(link, []byte{kind}, body); err != nil {
		return nil, err
	}
	var head struct {
		Kind byte
		Size uint32
	}
	if err := binary.Read(link, binary.BigEndian, &head); err != nil {
		return nil, err
	}
	refused := head.Kind == saslBad || head.Kind == saslError
	if head.Size > maxSASLBytes || head.Kind != kind && !refused {
		return nil, errNotSASL
	}
	answer, err := readBody(link, head.Size)
	if refused {
		return nil, fmt.Errorf("it refused: %.200q", answer)
	}
	return answer, err
}
