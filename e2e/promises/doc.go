// Package promises tests what docs/stability.md promises. Its lists name all that a release has offered, and its
// samples hold what a release has stored. Both only grow.
package promises
