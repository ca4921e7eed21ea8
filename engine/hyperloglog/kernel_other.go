//go:build !amd64

package hyperloglog

var kernel portable

func usesVectors() bool { return false }
