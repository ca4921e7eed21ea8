//go:build !amd64 && !arm64

package hnsw

func accelerated() []kernelSet { return nil }

func prefetchRows([][]byte, uint, int, int, []ID) {}
