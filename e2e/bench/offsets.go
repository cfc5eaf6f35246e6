package main

import (
	"fmt"
	"math"
	"math/rand/v2"
	"time"
)

// heartbeat is YARN's default time between two of a node's.
const heartbeat = time.Second

// offset is the time from a run's start to each node's next heartbeat. It decides most of a launch's time.
type offset [2]time.Duration

func (o offset) String() string {
	return fmt.Sprintf("%.2f and %.2f s", o[0].Seconds(), o[1].Seconds())
}

// spreadOffsets returns a lattice with a random origin. So each offset is uniformly random, as on a cluster whose
// nodes have drifted apart, and yet together they cover the cases evenly, which a few independent draws do not.
func spreadOffsets(n int) []offset {
	within := func(periods float64) time.Duration { return time.Duration(math.Mod(periods, 1) * float64(heartbeat)) }
	offsets, first, second := make([]offset, n), rand.Float64(), rand.Float64()
	for i := range offsets {
		offsets[i] = offset{within(first + float64(i)/float64(n)), within(second + float64(i)*math.Phi)}
	}
	return offsets
}
