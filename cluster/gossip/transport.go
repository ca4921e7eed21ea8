package gossip

import (
	"context"
	"errors"
	"net"
	"strings"
	"time"

	"github.com/hashicorp/memberlist"

	"github.com/shoal/shoal/cluster/bus"
	"github.com/shoal/shoal/cluster/topology"
)

// Network is the part of the bus that gossip uses.
type Network interface {
	Send(to topology.NodeID, channel bus.Channel, payload []byte)
	Open(ctx context.Context, to topology.NodeID, purpose bus.Purpose) (net.Conn, error)
	Suggest(id topology.NodeID, address string)
}

// placeholder is every member's address as far as memberlist knows. It refuses
// a member whose address changes, so real ones travel in the metadata, and the
// transport goes by name.
var placeholder = &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: 1}

var errUnnamed = errors.New("gossip is addressed by name")

// idOf returns the node id in a member's name, which goes on with a boot nonce.
func idOf(name string) topology.NodeID {
	id, _, _ := strings.Cut(name, ".")
	return topology.NodeID(id)
}

// transport carries memberlist's packets and streams over the bus.
type transport struct {
	ctx     context.Context
	network Network
	packets chan *memberlist.Packet
	streams chan net.Conn
}

func (t *transport) FinalAdvertiseAddr(string, int) (net.IP, int, error) {
	return placeholder.IP, placeholder.Port, nil
}

func (t *transport) WriteToAddress(packet []byte, to memberlist.Address) (time.Time, error) {
	t.network.Send(idOf(to.Name), bus.GossipPackets, packet)
	return time.Now(), nil
}

func (t *transport) DialAddressTimeout(to memberlist.Address, timeout time.Duration) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(t.ctx, timeout)
	defer cancel()
	return t.network.Open(ctx, idOf(to.Name), bus.GossipStream)
}

func (t *transport) WriteTo([]byte, string) (time.Time, error) { return time.Time{}, errUnnamed }

func (t *transport) DialTimeout(string, time.Duration) (net.Conn, error) { return nil, errUnnamed }

func (t *transport) PacketCh() <-chan *memberlist.Packet { return t.packets }
func (t *transport) StreamCh() <-chan net.Conn           { return t.streams }
func (t *transport) Shutdown() error                     { return nil }
