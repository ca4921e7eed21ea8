// Package soak keeps one cluster under every kind of traffic, with eviction,
// migrations and faults, and watches for losses, stalls and leaks. It runs only
// when given a duration; docs/drills.md says what it checks.
//
//	go test ./test/soak -v -timeout 0 -duration 1h
package soak
