package nvidia

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"tony/internal/lazyregexp"
)

const (
	// seats bounds the claims on one device. Each is a lock of its own, so that they can be counted.
	seats = 64
	// turnLimit bounds the wait for another process's choice, which takes milliseconds unless it was stopped.
	turnLimit = time.Second
	turnPause = 2 * time.Millisecond
)

var errLocked = errors.New("another process holds the lock")

var wholeUUID = lazyregexp.New(`^GPU-[\w-]{1,60}$`)

// Claimable reports whether the device is a whole one, with a name that is the same in every container.
func (d Device) Claimable() bool { return !d.MIG && wholeUUID.MatchString(d.UUID) }

// Claim tells every other tony on the machine that some devices are in use, until it is released or
// its process ends. It is advice, and keeps no program from a device.
type Claim struct {
	// Devices are in the order of the pool. Shared are those of them that were claimed already.
	Devices, Shared []Device
	locks           []io.Closer
}

// Release gives the devices up.
func (c Claim) Release() {
	for _, held := range c.locks {
		_ = held.Close() // nothing was written
	}
}

func seatName(d Device, seat int) string { return fmt.Sprint("tony-gpu-", d.UUID, "-", seat) }

// candidate is a device with the number of claims on it, and its first free seat or -1.
type candidate struct {
	Device
	claims, seat int
}

func survey(d Device) candidate {
	c := candidate{Device: d, seat: -1}
	for seat := range seats {
		if locked(seatName(d, seat)) {
			c.claims++
		} else if c.seat < 0 {
			c.seat = seat
		}
	}
	return c
}

// Claims counts the containers that have claimed a device.
func Claims(d Device) int {
	if !d.Claimable() {
		return 0
	}
	return survey(d).claims
}

// emptier puts unclaimed devices first, then those on which nothing computes. Memory counts in whole
// GiB, since idle devices differ by a little.
func emptier(a, b candidate) int {
	computing := func(c candidate) int {
		return len(slices.DeleteFunc(slices.Clone(c.Processes), func(p Process) bool { return p.Graphics }))
	}
	return cmp.Or(cmp.Compare(a.claims, b.claims), cmp.Compare(min(1, computing(a)), min(1, computing(b))), cmp.Compare(a.MemoryBytes>>30, b.MemoryBytes>>30))
}

// Take claims the count emptiest devices of a pool of claimable ones, or all if it has no more.
func Take(pool []Device, count int) (claim Claim, err error) {
	// Choosing in turn gives each container neighbouring devices, which are the best connected.
	if turn, err := awaitTurn(); err == nil {
		defer turn.Close()
	}
	var left []candidate
	for _, d := range pool {
		left = append(left, survey(d))
	}
	taken := map[int]bool{}
	for len(taken) < count && len(left) > 0 {
		slices.SortStableFunc(left, emptier)
		best := left[0]
		if best.seat >= 0 {
			name := seatName(best.Device, best.seat)
			held, err := lock(name)
			if errors.Is(err, errLocked) && locked(name) {
				left[0] = survey(best.Device) // another did not wait its turn
				continue
			} else if err != nil {
				claim.Release()
				return Claim{}, fmt.Errorf("claim %s: %w", best.UUID, err)
			}
			claim.locks = append(claim.locks, held)
		}
		if taken[best.Index], left = true, left[1:]; best.claims > 0 {
			claim.Shared = append(claim.Shared, best.Device)
		}
	}
	claim.Devices = slices.DeleteFunc(slices.Clone(pool), func(d Device) bool { return !taken[d.Index] })
	return claim, nil
}

// awaitTurn polls, since nothing tells of a lock's release.
func awaitTurn() (io.Closer, error) {
	for deadline := time.Now().Add(turnLimit); ; time.Sleep(turnPause) {
		if turn, err := lock("tony-gpu-turn"); !errors.Is(err, errLocked) || time.Now().After(deadline) {
			return turn, err
		}
	}
}
