package conf

import "time"

const cacheDaysKey = "tony.staging.keep-days"

// CacheExpiry returns how long an unused entry stays in the staging cache. Zero means for ever.
func (c *Config) CacheExpiry() (time.Duration, error) {
	v := &values{config: c}
	expiry := readCacheExpiry(v)
	return expiry, v.err
}

func readCacheExpiry(v *values) time.Duration {
	const day = 24 * time.Hour
	return min(time.Duration(v.integer(cacheDaysKey, 0)), century/day) * day
}
