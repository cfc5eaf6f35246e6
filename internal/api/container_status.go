package api

// Exit statuses of a container that are no process's exit code. These are YARN's, and every other kind of cluster uses them too.
const (
	// StatusLost is for one that went with its node, or that was given back.
	StatusLost          = -100
	StatusDisksFailed   = -101
	StatusPreempted     = -102
	StatusVirtualMemory = -103
	StatusMemory        = -104
	// StatusKilled is for a kill that the master asked for.
	StatusKilled     = -105
	StatusKilledByRM = -106
	StatusAfterJob   = -107
	// StatusKilledByNode also ends an opportunistic container that its node evicts, or will not queue.
	StatusKilledByNode = -108
	StatusTooMuchLog   = -109
	// StatusNotLocalised is for a failed download.
	StatusNotLocalised = -1000
)

// Exit statuses that only a lodger has.
const (
	// StatusEvicted says that a guest had to make way, through no fault of its own.
	StatusEvicted = -200
	// StatusOverLimit says that a guest used more than its LodgeRequest.MemoryMB.
	StatusOverLimit = -201
)
