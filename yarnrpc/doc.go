// Package yarnrpc is a pure Go client for YARN's three protocols: [Client] submits and inspects
// applications, and [Master] asks the ResourceManager for containers and starts them on
// NodeManagers.
//
// Every call is safe to repeat. A Client's outlast a failover, and a Master's try each
// ResourceManager once. An error that matches [ErrUnavailable] may pass if the caller keeps trying.
package yarnrpc
