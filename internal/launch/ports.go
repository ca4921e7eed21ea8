package launch

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"strconv"
	"sync"
	"syscall"

	"github.com/shoal/shoal/internal/config"
)

// Ports and their bus ports lie below the range that the kernel gives to
// outgoing connections, so that none is taken while its server restarts.
const (
	firstPort = 20100
	portCount = 1800
)

var ports = struct {
	sync.Mutex
	next int
}{next: rand.IntN(portCount)}

// FreePort returns a loopback port that is free, as is its default bus port.
// Successive calls give different ports.
func FreePort() (int, error) {
	ports.Lock()
	defer ports.Unlock()
	for range portCount {
		ports.next++
		port := firstPort + ports.next%portCount
		if checkFree(port) == nil && checkFree(port+config.BusPortOffset) == nil {
			return port, nil
		}
	}
	return 0, errors.New("no free loopback port")
}

// FreeRun returns the first of count free loopback ports in a row, at first or soon after it.
func FreeRun(first, count int) (int, error) {
	const reach = 1000
	start := first
	for port := first; port < first+reach; port++ {
		if checkFree(port) != nil {
			start = port + 1
		} else if port-start+1 == count {
			return start, nil
		}
	}
	return 0, fmt.Errorf("no %d ports in a row are free from %d to %d", count, first, first+reach-1)
}

func checkFree(port int) error {
	// A child forked meanwhile would hold the port until it had started.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	listener, err := net.Listen("tcp", address(port))
	if err != nil {
		return fmt.Errorf("port %d is not free: %w", port, err)
	}
	return listener.Close()
}

func address(port int) string { return net.JoinHostPort(host, strconv.Itoa(port)) }
