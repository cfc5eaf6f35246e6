// Package yarnrpc is a pure Go client for YARN's three protocols: [Client] submits and inspects
// applications, and [Master] asks the ResourceManager for containers and starts them on
// NodeManagers.
//
// Every call makes one pass over the addresses it knows and is safe to repeat. An error that
// matches [ErrUnavailable] may pass, and the caller chooses how long to keep trying.
package yarnrpc
