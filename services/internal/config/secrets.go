package config

import (
	"errors"
	"regexp"
	"strings"
)

// StorePasswordVariable is no flag, since a command line shows in the list of processes.
const StorePasswordVariable = envPrefix + "STORE_PASSWORD"

var errPassword = errors.New("it has a password in a URL, which would show in logs and pages")

var (
	// userinfo goes to the last @, since people leave a password's slashes and signs unescaped.
	userinfo = regexp.MustCompile(`://[^/@:\[\s]*:(\S.*|)@`)
	// noPassword tells the port in hdfs://namenode:8020/a@b, and the second URL in s3://a=hdfs://b/c@d.
	noPassword = regexp.MustCompile(`^(\d{1,5}([/,;")\s]|: )|//)`)
)

// Redact hides the password of any URL in a text.
func Redact(text string) string {
	if !strings.Contains(text, "@") {
		return text
	}
	at := userinfo.FindStringSubmatchIndex(text)
	switch {
	case at == nil:
		return text
	case noPassword.MatchString(text[at[2]:at[3]]):
		return text[:at[2]-1] + Redact(text[at[2]-1:])
	}
	return text[:at[2]] + "xxxxx" + text[at[3]:]
}

func holdsPassword(text string) bool { return Redact(text) != text }

// CheckArguments refuses a password anywhere but in --store, before a parser can quote it in an error.
func CheckArguments(args []string) error {
	for i, arg := range args {
		isStore := strings.HasPrefix(arg, "--store=") || i > 0 && args[i-1] == "--store"
		if !isStore && holdsPassword(arg) {
			return errors.New("an argument has a password in a URL, which only --store takes: " + Redact(arg))
		}
	}
	return nil
}
