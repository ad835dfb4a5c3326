package kerberos

import (
	"bytes"
	"slices"
	"testing"

	"github.com/jcmturner/gokrb5/v8/iana/etypeID"
	"github.com/jcmturner/gokrb5/v8/iana/keyusage"
	"github.com/jcmturner/gokrb5/v8/types"
	"github.com/stretchr/testify/require"
)

func newSession(t testing.TB) *Session {
	s := &Session{}
	require.NoError(t, s.use(types.EncryptionKey{KeyType: etypeID.AES256_CTS_HMAC_SHA1_96, KeyValue: bytes.Repeat([]byte{7}, 32)}))
	return s
}

// fromServer is the first token that an acceptor would send.
func fromServer(t testing.TB, secret bool) []byte {
	const message = "reply"
	s := newSession(t)
	if secret {
		head := header(fromAcceptor|sealed, 0)
		_, body, err := s.cipher.EncryptMessage(s.key.KeyValue, append([]byte(message), head...), keyusage.GSSAPI_ACCEPTOR_SEAL)
		require.NoError(t, err)
		return append(head, body...)
	}
	head := header(fromAcceptor, 0)
	sum, err := s.cipher.GetChecksumHash(s.key.KeyValue, append([]byte(message), head...), keyusage.GSSAPI_ACCEPTOR_SEAL)
	require.NoError(t, err)
	head[5] = byte(len(sum))
	return slices.Concat(head, []byte(message), sum)
}

func TestOnlyTheServersNextMessageIsTaken(t *testing.T) {
	for _, secret := range []bool{false, true} {
		s, token := newSession(t), fromServer(t, secret)
		message, err := s.Unwrap(token, secret)
		require.NoError(t, err)
		require.Equal(t, "reply", string(message))
		_, err = s.Unwrap(token, secret)
		require.ErrorIs(t, err, errTampered, "repeated")

		for i := range token {
			altered := slices.Clone(token)
			altered[i] ^= 1
			_, err = newSession(t).Unwrap(altered, secret)
			require.ErrorIs(t, err, errTampered, "byte %d altered", i)
			_, err = newSession(t).Unwrap(token[:i], secret)
			require.ErrorIs(t, err, errTampered, "cut at %d", i)
		}
	}
	_, err := newSession(t).Unwrap(fromServer(t, false), true)
	require.ErrorIs(t, err, errTampered, "not encrypted")
}

func FuzzTokens(f *testing.F) {
	f.Add(fromServer(f, false))
	f.Add(fromServer(f, true))
	f.Fuzz(func(t *testing.T, token []byte) {
		require.Error(t, newSession(t).Confirm(token))
		if message, err := newSession(t).Unwrap(token, false); err == nil {
			require.Equal(t, "reply", string(message))
		}
	})
}
