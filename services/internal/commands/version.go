package commands

import (
	"cmp"
	"runtime/debug"
)

// version is set by the linker, for a package.
var version string

// buildVersion is otherwise the module's version, which names the commit.
func buildVersion() string {
	var module string
	if build, ok := debug.ReadBuildInfo(); ok {
		module = build.Main.Version
	}
	return cmp.Or(version, module, "(devel)")
}
