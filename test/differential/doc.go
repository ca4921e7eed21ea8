// Package differential sends seeded random commands to Shoal and to Redis 8.8
// and compares the replies. It also checks that the same traffic leaves replicas
// and a restarted node equal to the primary, which needs no Redis.
//
//	go test ./test/differential -run 'Redis/lists' -seed 7 -steps 100000
//	go test ./test/differential -binary redis-server    # tests the harness itself
package differential
