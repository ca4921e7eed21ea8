//go:build !amd64

package bitmap

func accelerated() []kernels { return nil }
