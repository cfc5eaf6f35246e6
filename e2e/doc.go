// Package e2e tests the built command as a user runs it: on this machine, and on real Hadoop
// daemons. With -short, the tests that need Hadoop are left out.
package e2e
