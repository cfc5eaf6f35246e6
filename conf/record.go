package conf

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"tony"
)

// record keeps the merged configuration, with a description of this build.
func (j *Job) record(c *Config) {
	revision, date := tony.Commit()
	for name, value := range map[string]string{
		"version": tony.Release(), "revision": revision, "branch": tony.Branch, "date": date, "user": "", "url": "", "checksum": "",
	} {
		c.Set(Property{Name: "tony.version-info." + name, Value: cmp.Or(value, "Unknown"), Source: "the tony binary"})
	}
	j.final = c.Properties()
	for _, p := range j.final {
		p.Value = mask(p.Name, p.Value)
		j.Properties = append(j.Properties, p)
	}
}

// FinalXML returns the tony-final.xml that tasks read. Unlike Properties it holds secret keys, so
// only the Job that Load returned has it.
func (j Job) FinalXML() []byte { return MarshalXML(j.final) }

// ParseRecorded reads a job's tony-final.xml, which anyone may have written, so it follows no
// include. Each property has the first source that the file names, and secrets are masked.
func ParseRecorded(data []byte, name string) ([]Property, error) {
	if len(data) > MaxXMLBytes {
		return nil, fmt.Errorf("%s holds more than %d MiB", name, MaxXMLBytes>>20)
	}
	document, err := parseDocument(data, func(*element) error { return nil }) // earlier releases did not count them
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	root := document.child("configuration")
	if root == nil {
		return nil, fmt.Errorf("%s is not a Hadoop configuration file", name)
	}
	var c Config
	for _, e := range root.children {
		p := Property{Name: strings.TrimSpace(e.field("name")), Final: strings.TrimSpace(e.field("final")) == "true"}
		if at := slices.IndexFunc(e.children, func(child *element) bool { return child.name == "source" }); at >= 0 {
			p.Source = string(e.children[at].text)
		}
		if p.Value = mask(p.Name, e.field("value")); p.Name != "" {
			c.Set(p)
		}
	}
	return c.Properties(), nil
}

// Outline gives a recorded job's name, queue, framework, viewers, sizes and sharing, and nothing else.
// What it cannot read is left zero.
func Outline(recorded []Property) Job {
	v := &values{config: &Config{}}
	v.config.setDefaults("")
	for _, p := range recorded {
		p.Value = strings.ReplaceAll(p.Value, "${", "$ {") // or a job could quote the reader's environment
		v.config.Set(p)
	}
	size := func(role string) Size {
		prefix := "tony." + role + "."
		return Size{MemoryMB: v.memory(prefix + "memory"), VCores: v.integer(prefix+"vcores", 1), GPUs: v.integer(prefix+"gpus", 0)}
	}
	job := Job{
		Name: v.text("tony.application.name"), Queue: v.text("tony.yarn.queue"), Framework: strings.ToLower(v.text(frameworkKey)),
		Viewers: readViewers(v), Master: size(MasterRole), Borrow: v.text(borrowKey),
	}
	declared := declaredRoles(v)
	for _, name := range declared[:min(len(declared), maxRoles)] {
		if v.config.setDefaults(name); v.integer("tony."+name+".instances", 0) > 0 {
			role := Role{Name: name, Instances: v.integer("tony."+name+".instances", 0), Size: size(name)}
			if role.readSharing(v); role.IsColocated() {
				role.Size.GPUs = 0
			}
			job.Roles = append(job.Roles, role)
		}
	}
	return job
}
