//go:build !linux

package bus

import "net"

// failFast leaves a dead link to the write deadline.
func failFast(net.Conn) {}
