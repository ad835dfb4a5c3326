package commands

import (
	"net"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/thermocline/thermocline/services/internal/config"
)

func TestOnlyTokensOrConsentOpenTheAdminAddressBeyondLoopback(t *testing.T) {
	for settings, opens := range map[config.Serve]bool{
		{}: false, {TLSCert: "a", TLSKey: "b"}: false, {AllowUnauthenticated: true}: true,
		{AdminTokenFile: "a"}: true, {ReadTokenFile: "a"}: true, {DaemonTokenFile: "a"}: true, {EventsTokenFile: "a"}: true,
	} {
		s := &server{process: settings}
		admin := s.guardedIf(settings.HasTokens())
		for _, ip := range []net.IP{nil, net.IPv4zero, net.IPv6unspecified, net.IPv4(192, 0, 2, 1)} {
			assert.Equal(t, opens, admin.mayListen(ip))
			assert.Equal(t, settings.AllowUnauthenticated, s.forClients().mayListen(ip), "tokens do not guard the S3 listener")
		}
		assert.True(t, admin.mayListen(net.IPv6loopback))
	}
}
