package api

import "time"

// LaunchTimes says how long after the master's start each step of the first launch was complete, or zero for one
// that was not. Spans need no agreement between clocks.
type LaunchTimes struct {
	// Asked is when the master wanted containers, and Granted when it had the last that the first commands need.
	Asked, Granted time.Duration
	// Started is when the last executor was, Ordered when the last was told to run, and Running when it did.
	Started, Ordered, Running time.Duration
	// Now is when this was sent.
	Now time.Duration
}
