package conf

import (
	"fmt"
	"slices"
	"strings"
)

// Limits on a job. Each is checked before the work that grows with it.
const (
	maxTasks = 100_000
	maxRoles = 100
	// maxDeclaredRoles includes those without instances, which a shared file may describe.
	maxDeclaredRoles = 200
	// maxProcesses bounds the ranks in one container.
	maxProcesses = 256
	// MaxFiles bounds those that a node downloads for one container.
	MaxFiles = 10_000

	// maxKeys and maxConfigBytes hold for all files and flags together. The latter counts names and values, and bounds one expanded value too.
	maxKeys        = 20_000
	maxConfigBytes = 2 * MaxXMLBytes

	// maxArgument is the longest word or variable that Linux gives a program. All together usually get 2 MiB, and never more than 6.
	maxArgument      = 128<<10 - 1
	maxArgumentBytes = 6 << 20
)

func (c *Config) bytes() (n int) {
	for _, p := range c.properties {
		n += len(p.Name) + len(p.Value)
	}
	return n
}

func (c *Config) checkSize() error {
	if len(c.properties) > maxKeys {
		return fmt.Errorf("the job's files and flags set %d keys, and the limit is %d; put what only your program reads in a file of its own", len(c.properties), maxKeys)
	}
	if n := c.bytes(); n > maxConfigBytes {
		largest := slices.MaxFunc(c.Properties(), func(a, b Property) int { return len(a.Value) - len(b.Value) })
		return fmt.Errorf("the job's configuration holds %d bytes, and the limit is %d MiB; the largest value is %.100s (from %s), so ship that as a file",
			n, maxConfigBytes>>20, largest.Name, largest.Source)
	}
	return nil
}

// checkArguments refuses what no node could start.
func (j Job) checkArguments() error {
	variables := slices.Concat(j.ContainerEnv, j.ShellEnv)
	shared := 0
	for _, pair := range variables {
		if shared += len(pair); len(pair) > maxArgument {
			name, _, _ := strings.Cut(pair, "=")
			return fmt.Errorf("the variable %.100s holds %d bytes, and Linux allows under 128 KiB; ship its value as a file", name, len(pair))
		}
	}
	for _, role := range j.Roles {
		total := shared
		for _, word := range append([]string{role.Command.Shell}, role.Command.Words...) {
			if total += len(word); len(word) > maxArgument {
				return fmt.Errorf("the command of %s has a part of %d bytes, and Linux allows under 128 KiB; ship it as a script", role.Name, len(word))
			}
		}
		if total > maxArgumentBytes {
			return fmt.Errorf("the command and variables of %s hold %d bytes, and Linux allows at most %d MiB; ship the largest as files", role.Name, total, maxArgumentBytes>>20)
		}
	}
	return nil
}

// listResources is empty for a list that is too long.
func listResources(v *values, name, text string) []string {
	entries := splitList(text)
	if len(entries) > MaxFiles {
		v.fail(fmt.Errorf("%s lists %d files, and a container gets at most %d; pack them into an archive, and add #archive to its name", name, len(entries), MaxFiles))
		return nil
	}
	return entries
}
