package tony

import "runtime/debug"

// Version and Branch are set by the Makefile.
var (
	Version = "dev"
	Branch  = ""
)

// Commit returns the revision that this binary was built from, and its time. Outside a checkout both are empty.
func Commit() (revision, date string) {
	info, ok := debug.ReadBuildInfo()
	if !ok {
		return "", ""
	}
	for _, setting := range info.Settings {
		switch setting.Key {
		case "vcs.revision":
			revision = setting.Value
		case "vcs.time":
			date = setting.Value
		}
	}
	return revision, date
}
