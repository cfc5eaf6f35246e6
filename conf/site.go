package conf

import (
	"fmt"
	"slices"
	"strings"
)

// siteSets reports whether the site's own file gives a key a value.
func (c *Config) siteSets(key string) bool {
	return slices.ContainsFunc(c.site, func(p Property) bool { return p.Name == key && p.Value != "" })
}

// isFromSite reports whether a key has its value from the site's file, or from one that it includes.
// The source of a renamed key only ends in its file.
func (c *Config) isFromSite(key string) bool {
	source := c.properties[key].Source
	return slices.ContainsFunc(c.siteFiles, func(file string) bool { return strings.HasSuffix(source, file) })
}

// ofSite reads keys as if there were no job file and no flag, which could otherwise change a
// site's limit by setting a key that it refers to.
func (v *values) ofSite() *values { return &values{config: &Config{properties: v.config.bySite}} }

// overrule puts the site's value back, and says so if that undoes what the user wrote.
func (v *values) overrule(key, why string) {
	sites := v.config.bySite[key]
	sites.Name, sites.Value = key, v.ofSite().text(key)
	if v.config.properties[key] != v.config.bySite[key] {
		v.warn(key, fmt.Sprintf("has no effect, because %s; it stays %q", why, sites.Value))
	}
	v.config.Set(sites)
}
