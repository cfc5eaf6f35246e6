package api

import (
	"fmt"
	"strconv"
	"strings"

	"tony/internal/lazyregexp"
)

// Routes that the master of a borrowing job calls on its lender's. Its token opens no others.
const (
	RouteOffer = "GET /v1/offer"  // ?after=VERSION, answered by the Offer once it has another version
	RouteClaim = "POST /v1/claim" // Claim
	RouteLodge = "POST /v1/lodge" // LodgeRequest, answered by the host's Lodging
)

// Lender is the job whose containers another borrows.
type Lender struct {
	ID string
	Access
	// Dir is the URI of the lender's folder, where a later master of its is found.
	Dir string
	// Suits lists, for each of the borrower's roles, the lender's roles in whose containers it can run.
	Suits map[string][]string
}

// Offer is all that a borrower learns of its lender.
type Offer struct {
	// Version differs from one state to the next, and from one of the lender's masters to the next.
	Version int64
	// Turn changes with each claim that is accepted.
	Turn  int64
	Hosts []Host
	// Partial says that a new master has yet to find its containers.
	Partial bool `json:",omitempty"`
	// Ended is the lender's final state, from when that is certain. Its hosts then evict their guests.
	Ended string `json:",omitempty"`
}

// Host is a container that lends memory.
type Host struct {
	Placement
	LendMB, GPUs int
	// Lodging is nil until the executor has reported. It lists only borrowers' lodgers, and counts
	// in those that are claimed and have yet to start.
	Lodging *Lodging `json:",omitempty"`
}

// Claim keeps room for a whole gang. It is refused if another has been accepted since the Offer of its Turn.
type Claim struct {
	Turn int64
	// MemoryMB is by lodger id.
	MemoryMB map[string]int
}

const borrowerPrefix = "borrower:"

// BorrowerCaller is the name under which a job calls its lender.
func BorrowerCaller(job string) string { return borrowerPrefix + job }

// CallingBorrower undoes BorrowerCaller.
func CallingBorrower(caller string) (job string, is bool) {
	return strings.CutPrefix(caller, borrowerPrefix)
}

// Borrowed is what the id of a borrower's lodger says.
type Borrowed struct {
	// Host is the lender's container, and Job the borrower's id.
	Host, Job string
	// Master numbers the one that made the id, and Serial the id among its own. Role is a position among the job's.
	Master, Serial, Role int
	// Devices has a bit for each of the host's GPUs that is the task's. Without any, the task sees them all.
	Devices uint64
}

// ID is unique among all borrowers and their masters.
func (b Borrowed) ID() string {
	return LodgerID(b.Host, fmt.Sprintf("app%s_%d_%d_%d_%x", strings.TrimPrefix(b.Job, "application"), b.Master, b.Serial, b.Role, b.Devices))
}

var borrowedName = lazyregexp.New(`^app(_\d{1,19}_\d{1,10})_(\d{1,9})_(\d{1,9})_(\d{1,9})_([\da-f]{1,16})$`)

// ParseBorrowed undoes Borrowed.ID.
func ParseBorrowed(id string) (b Borrowed, is bool) {
	host, name, _ := SplitLodgerID(id)
	parts := borrowedName.FindStringSubmatch(name)
	if parts == nil {
		return b, false
	}
	b.Host, b.Job = host, "application"+parts[1]
	for i, field := range []*int{&b.Master, &b.Serial, &b.Role} {
		*field, _ = strconv.Atoi(parts[i+2])
	}
	b.Devices, _ = strconv.ParseUint(parts[5], 16, 64)
	return b, true
}
