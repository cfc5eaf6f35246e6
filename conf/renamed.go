package conf

import (
	"fmt"
	"strings"

	"tony/internal/lazyregexp"
)

// OldKey is a name that earlier releases of TonY used. Both names leave out "tony.".
type OldKey struct {
	Old string
	// New is empty if the key has no successor.
	New string
	// Remark says how the value changes or, without a successor, what holds in its place.
	Remark  string
	convert func(string) string
}

// OldKeys lists the old names. Do not change the result.
func OldKeys() []OldKey { return oldKeys }

const fixedChief = "the chief is the role chief or, without it, worker:0"

var oldKeys = []OldKey{
	{Old: "application.insecure-mode", New: "application.security.enabled", Remark: "with the opposite value", convert: func(value string) string {
		return fmt.Sprint(!strings.EqualFold(value, "true"))
	}},
	{Old: "application.num-rm-connect-retries", New: "application.num-client-rm-connect-retries"},
	{Old: "application.docker.enabled", New: "docker.enabled"},
	{Old: "application.docker.image", New: "docker.containers.image"},
	{Old: "application.containers.command", New: "containers.command"},
	{Old: "application.ROLE.command", New: "ROLE.command"},
	{Old: "application.stop.on.failure.jobtypes", New: "application.stop-on-failure-jobtypes"},
	{Old: "application.test.horovod-test-mode-enable", New: "horovod.mode.test"},
	{Old: "application.test.horovod-driver-fail-enable", New: "horovod.mode.test.fast.fail"},
	{Old: "historyFolder", New: "history.location"},
	{Old: "history.host", New: "portal.url", Remark: "as a URL", convert: func(value string) string {
		if strings.Contains(value, "://") {
			return value
		}
		return "http://" + value
	}},
	{Old: "history.cache.max-entries", New: "portal.cache.max-entries"},
	{Old: "task.heartbeat-interval", New: "task.heartbeat-interval-ms"},
	{Old: "task.registration-timeout-sec", New: "container.registration.timeout", Remark: "in milliseconds", convert: func(value string) string {
		if seconds, err := parseInteger(value); err == nil {
			return fmt.Sprint(seconds, "s")
		}
		return value
	}},
	{Old: "task.executor.java.agent", New: "task.default.jvm.opts"},
	{Old: "worker.timeout", New: "task.executor.execution-timeout-ms"},
	{Old: "application.single-node", Remark: "a job without instances is a single node"},
	{Old: "chief.name", Remark: fixedChief},
	{Old: "chief.index", Remark: fixedChief},
	{Old: "task.registration-retry-count", Remark: "tony.am.retry-count retries a job"},
	{Old: "history.maxAppends", Remark: "history has no such limit"},
	{Old: "init.module", Remark: "it named a Java class"},
}

var oldCommandKey = lazyregexp.New(`^application\.([a-z][a-z0-9_-]*)\.command$`)

func findOldKey(name string) (OldKey, bool) {
	name, ours := strings.CutPrefix(name, "tony.")
	if match := oldCommandKey.FindStringSubmatch(name); ours && match != nil {
		return OldKey{Old: name, New: match[1] + ".command"}, true
	}
	for _, key := range oldKeys {
		if ours && key.Old == name {
			return key, true
		}
	}
	return OldKey{}, false
}

// renameOldKeys carries old keys over to their successors. Today's TonY ignores them, so a
// successor that is set anywhere wins.
func (c *Config) renameOldKeys() (warnings []string) {
	for _, p := range c.Properties() {
		key, old := findOldKey(p.Name)
		successor := "tony." + key.New
		switch warning := fmt.Sprintf("%s (from %s) is an old key", p.Name, p.Source); {
		case !old:
		case key.New == "":
			warnings = append(warnings, fmt.Sprintf("%s without effect: %s", warning, key.Remark))
		case c.isSet(successor):
			warnings = append(warnings, fmt.Sprintf("%s, and its successor %s overrides it; remove it", warning, successor))
		default:
			if key.convert != nil {
				p.Value = key.convert(strings.TrimSpace(p.Value))
			}
			c.Set(Property{Name: successor, Value: p.Value, Source: p.Name + " in " + p.Source})
			warnings = append(warnings, strings.TrimSpace(fmt.Sprintf("%s; write %s %s", warning, successor, key.Remark)))
		}
	}
	return warnings
}
