package kerberos

import (
	"bytes"
	"context"
	"crypto/hmac"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jcmturner/gokrb5/v8/crypto"
	"github.com/jcmturner/gokrb5/v8/crypto/etype"
	"github.com/jcmturner/gokrb5/v8/gssapi"
	"github.com/jcmturner/gokrb5/v8/iana/etypeID"
	"github.com/jcmturner/gokrb5/v8/iana/flags"
	"github.com/jcmturner/gokrb5/v8/iana/keyusage"
	"github.com/jcmturner/gokrb5/v8/messages"
	"github.com/jcmturner/gokrb5/v8/spnego"
	"github.com/jcmturner/gokrb5/v8/types"
)

// The header of a wrap token, from RFC 4121, section 4.2.6.2.
const (
	headerBytes = 16
	tokenID     = 0x0504
	filler      = 0xFF

	fromAcceptor   = 1
	sealed         = 2
	acceptorSubkey = 4
)

var errTampered = errors.New("a message fails its Kerberos integrity check")

// Session is the initiator's side of a GSS-API security context. The library can neither check a
// server's reply nor encrypt a message. Wrap and Unwrap may run side by side.
type Session struct {
	key           types.EncryptionKey
	cipher        etype.EType
	authenticator types.Authenticator
	keyFlag       byte
	// The numbers of the next message in each direction.
	sending, receiving uint64
}

// Initiate returns the first token for a service, such as hive/host. The server's reply goes to Confirm.
// The service's realm is that of [domain_realm], or else the login's.
func (l *Login) Initiate(ctx context.Context, service string) (*Session, []byte, error) {
	s, done := &Session{}, make(chan error, 1)
	var token []byte
	// The library takes no context, and gives up on a silent KDC by itself.
	go func() {
		var err error
		token, err = guarded(func() ([]byte, error) { return s.initiate(l, service) })
		done <- err
	}()
	select {
	case err := <-done:
		return s, token, err
	case <-ctx.Done():
		return nil, nil, fmt.Errorf("%w: no answer from the KDC: %w", ErrLogin, ctx.Err())
	}
}

func (s *Session) initiate(login *Login, service string) ([]byte, error) {
	client, err := login.Client()
	if err != nil {
		return nil, err
	}
	name, _, _ := strings.Cut(service, "@")
	ticket, key, err := client.GetServiceTicket(name)
	if err != nil {
		return nil, fmt.Errorf("get a Kerberos ticket for %s: %w", service, err)
	}
	wanted := []int{gssapi.ContextFlagMutual, gssapi.ContextFlagSequence, gssapi.ContextFlagInteg, gssapi.ContextFlagConf}
	token, err := spnego.NewKRB5TokenAPREQ(client, ticket, key, wanted, []int{flags.APOptionMutualRequired})
	if err == nil {
		err = errors.Join(token.APReq.DecryptAuthenticator(key), s.use(key))
	}
	if err != nil {
		return nil, err
	}
	s.authenticator = token.APReq.Authenticator
	s.sending = uint64(s.authenticator.SeqNumber)
	// The library would send the decrypted copy along.
	token.APReq.Authenticator = types.Authenticator{}
	return token.Marshal()
}

func (s *Session) use(key types.EncryptionKey) (err error) {
	if key.KeyType < etypeID.AES128_CTS_HMAC_SHA1_96 || key.KeyType > etypeID.AES256_CTS_HMAC_SHA384_192 {
		return fmt.Errorf("the Kerberos session key has encryption type %d: give the service AES keys", key.KeyType)
	}
	s.key = key
	s.cipher, err = crypto.GetEtype(key.KeyType)
	return err
}

// Confirm checks that the reply comes from a holder of the service's key, and answers this very request.
func (s *Session) Confirm(reply []byte) error {
	part, err := guarded(func() (part messages.EncAPRepPart, err error) {
		var token spnego.KRB5Token
		if err := token.Unmarshal(reply); err != nil {
			return part, err
		}
		if token.IsKRBError() {
			return part, token.KRBError
		}
		plain, err := crypto.DecryptEncPart(token.APRep.EncPart, s.key, keyusage.AP_REP_ENCPART)
		if err != nil {
			return part, err
		}
		err = part.Unmarshal(plain)
		return part, err
	})
	if err == nil && (part.CTime.Unix() != s.authenticator.CTime.Unix() || part.Cusec != s.authenticator.Cusec) {
		err = errors.New("it answered another request")
	}
	if err != nil {
		return fmt.Errorf("the server did not prove its identity: %w", err)
	}
	s.receiving = uint64(uint32(part.SequenceNumber))
	if len(part.Subkey.KeyValue) == 0 {
		return nil
	}
	s.keyFlag = acceptorSubkey
	return s.use(part.Subkey)
}

func header(flags byte, sequence uint64) []byte {
	return binary.BigEndian.AppendUint64([]byte{tokenID >> 8, tokenID & 0xFF, flags, filler, 0, 0, 0, 0}, sequence)
}

// Wrap signs the next message, and encrypts it if it is secret.
func (s *Session) Wrap(message []byte, secret bool) ([]byte, error) {
	sequence := s.sending
	s.sending++
	if secret {
		head := header(s.keyFlag|sealed, sequence)
		_, body, err := s.cipher.EncryptMessage(s.key.KeyValue, slices.Concat(message, head), keyusage.GSSAPI_INITIATOR_SEAL)
		return append(head, body...), err
	}
	head := header(s.keyFlag, sequence)
	sum, err := s.cipher.GetChecksumHash(s.key.KeyValue, slices.Concat(message, head), keyusage.GSSAPI_INITIATOR_SEAL)
	binary.BigEndian.PutUint16(head[4:], uint16(len(sum)))
	return slices.Concat(head, message, sum), err
}

// Unwrap returns the server's next message. It refuses one that is altered, repeated or out of
// order, or that should be secret and is not.
func (s *Session) Unwrap(token []byte, secret bool) ([]byte, error) {
	if len(token) <= headerBytes {
		return nil, errTampered
	}
	flags, body := s.keyFlag|fromAcceptor|token[2]&sealed, token[headerBytes:]
	head := header(flags, s.receiving)
	if !bytes.Equal(token[:4], head[:4]) || !bytes.Equal(token[8:headerBytes], head[8:]) || secret && flags&sealed == 0 {
		return nil, errTampered
	}
	s.receiving++
	extra := int(binary.BigEndian.Uint16(token[4:]))
	if rotation := int(binary.BigEndian.Uint16(token[6:])) % len(body); rotation > 0 {
		body = slices.Concat(body[rotation:], body[:rotation])
	}
	if flags&sealed != 0 {
		return s.decrypt(body, head, extra)
	}
	if extra > len(body) {
		return nil, errTampered
	}
	message := body[:len(body)-extra]
	sum, err := s.cipher.GetChecksumHash(s.key.KeyValue, slices.Concat(message, head), keyusage.GSSAPI_ACCEPTOR_SEAL)
	if err != nil || !hmac.Equal(sum, body[len(message):]) {
		return nil, errTampered
	}
	return message, nil
}

// decrypt expects the message, then padding, then a copy of the header.
func (s *Session) decrypt(body, head []byte, padding int) ([]byte, error) {
	plain, err := guarded(func() ([]byte, error) {
		return s.cipher.DecryptMessage(s.key.KeyValue, body, keyusage.GSSAPI_ACCEPTOR_SEAL)
	})
	binary.BigEndian.PutUint16(head[4:], uint16(padding))
	if err != nil || len(plain) < padding+headerBytes || !bytes.HasSuffix(plain, head) {
		return nil, errTampered
	}
	return plain[:len(plain)-padding-headerBytes], nil
}
