package hadoopauth

import (
	"fmt"
	"slices"
	"strings"

	"tony/conf"
)

// Layer signs or encrypts the messages of one connection, which must pass through it in order.
type Layer interface {
	Wrap(message []byte) ([]byte, error)
	Unwrap(token []byte) ([]byte, error)
}

// agree picks the first accepted level that the server offers.
func agree(accepted []conf.Protection, offers func(conf.Protection) bool) (conf.Protection, error) {
	if len(accepted) == 0 {
		accepted = []conf.Protection{conf.Authentication}
	}
	if i := slices.IndexFunc(accepted, offers); i >= 0 {
		return accepted[i], nil
	}
	var ours, theirs []string
	for _, level := range []conf.Protection{conf.Authentication, conf.Integrity, conf.Privacy} {
		if offers(level) {
			theirs = append(theirs, string(level))
		} else if slices.Contains(accepted, level) {
			ours = append(ours, string(level))
		}
	}
	return "", fmt.Errorf("hadoop.rpc.protection is %q on the server and %q here; give it the server's value in your core-site.xml",
		strings.Join(theirs, ","), strings.Join(ours, ","))
}
