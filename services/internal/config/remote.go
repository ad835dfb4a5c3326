package config

import (
	"errors"
	"strings"

	"github.com/spf13/pflag"
)

// TokenVariable is no flag, since a command line shows in the list of processes.
const TokenVariable = envPrefix + "TOKEN"

// Remote holds the settings of a command that can work through an admin address.
type Remote struct{ Server, TokenFile, ServerCA string }

// Flags defines the settings.
func (r *Remote) Flags(flags *pflag.FlagSet) {
	// It is checked later, since the error of a flag repeats its value, which might hold a password.
	one(flags, &r.Server, "server", "URL", "", parseText, "work through this admin address, and open no store or catalog")
	one(flags, &r.TokenFile, "token-file", "FILE", "", parseText, "send the first token in this file (default: $"+TokenVariable+")")
	one(flags, &r.ServerCA, "server-ca", "FILE", "", parseText, "trust these PEM certificates for an https address (default: the system's)")
}

// URL checks the server's address, which may be spelt as --admin-listen takes it.
func (r Remote) URL() (string, error) {
	if strings.ContainsAny(r.Server, "@?#") {
		return "", errors.New("want http://host:port or https://host:port; a token goes in --token-file or " + TokenVariable)
	}
	return parseNode(r.Server)
}

// Signer holds the name that a command records.
type Signer struct{ By string }

// Flags defines the settings.
func (s *Signer) Flags(flags *pflag.FlagSet) {
	one(flags, &s.By, "author", "NAME", "", parseText, "who to record (default: your user and host)")
}
