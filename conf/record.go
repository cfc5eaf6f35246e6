package conf

import (
	"cmp"

	"tony"
)

// record keeps the merged configuration, with a description of this build.
func (j *Job) record(c *Config) {
	revision, date := tony.Commit()
	for name, value := range map[string]string{
		"version": tony.Version, "revision": revision, "branch": tony.Branch, "date": date, "user": "", "url": "", "checksum": "",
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
