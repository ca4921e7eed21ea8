package bus

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"syscall"
	"time"

	"github.com/shoal/shoal/cluster/topology"
	"github.com/shoal/shoal/internal/admission"
	"github.com/shoal/shoal/internal/sleep"
)

const (
	protocolVersion = 1
	// A connection's first bytes, in plain, say whether TLS follows.
	plainPreface  = "SHOALBUS"
	securePreface = "SHOALTLS"

	greetingTimeout = 3 * time.Second
	// CallTimeout bounds a call from end to end.
	CallTimeout = 5 * time.Second
)

var (
	errOtherCluster = errors.New("the nodes are not in the same cluster")
	errOtherNode    = errors.New("another node answers at that address")
	errNeedsSecret  = errors.New("the cluster bus reaches beyond loopback only with cluster-secret or a password")
	errOneSecret    = errors.New("only one of the two nodes has a cluster secret")
	errNotABus      = errors.New("the peer does not speak the cluster bus protocol")
)

// greeting is sent by the dialler, then answered in kind.
type greeting struct {
	Purpose Purpose
	Cluster topology.ClusterID
	Formers []topology.ClusterID `json:",omitempty"`
	From    topology.NodeID
	// To is empty in a call to whoever is at an address.
	To topology.NodeID
	// Address is the sender's bus.
	Address string
	// Refusal, in an answer, is why the connection ends there.
	Refusal string
}

func (b *Bus) greeting(purpose Purpose, to topology.NodeID) greeting {
	b.mu.Lock()
	defer b.mu.Unlock()
	address := topology.Address{Host: b.host, BusPort: b.opts.AnnouncePort}
	return greeting{Purpose: purpose, Cluster: b.cluster, Formers: b.formers, From: b.opts.Self, To: to, Address: address.Bus()}
}

// heed looks for the news that the node's cluster has been recovered without it.
func (b *Bus) heed(ours, theirs greeting) {
	if b.opts.Superseded != nil && slices.Contains(theirs.Formers, ours.Cluster) {
		b.Suggest(theirs.From, theirs.Address)
		b.opts.Superseded(theirs.From)
	}
}

// secure trades prefaces and starts TLS if there is a secret. The acceptor
// answers even a preface that it refuses, so both ends can name the cause.
func (b *Bus) secure(socket net.Conn, dialled bool) (net.Conn, error) {
	ours := plainPreface
	if b.keys != nil {
		ours = securePreface
	}
	if _, err := io.WriteString(socket, ours); err != nil {
		return nil, err
	}
	theirs := make([]byte, len(ours))
	if _, err := io.ReadFull(socket, theirs); err != nil {
		return nil, err
	}
	switch {
	case string(theirs) != plainPreface && string(theirs) != securePreface:
		return nil, errNotABus
	case string(theirs) != ours:
		return nil, errOneSecret
	case b.keys == nil && !socket.RemoteAddr().(*net.TCPAddr).IP.IsLoopback():
		return nil, errNeedsSecret
	case b.keys == nil:
		return socket, nil
	}
	config, err := b.keys.agree(socket)
	switch {
	case err != nil:
		return nil, err
	case dialled:
		return tls.Client(socket, config), nil
	}
	return tls.Server(socket, config), nil
}

// dial connects to address and greets the node there.
func (b *Bus) dial(ctx context.Context, address string, purpose Purpose, to topology.NodeID) (*trackedConn, error) {
	ctx, cancel := context.WithTimeout(ctx, greetingTimeout)
	defer cancel()
	defer context.AfterFunc(b.ctx, cancel)()
	dialer := net.Dialer{Timeout: connectTimeout, KeepAliveConfig: keepAlive, Control: b.checkTarget}
	if purpose == forCall {
		// A seed's name may be slow to resolve.
		dialer.Timeout = 0
	}
	socket, err := dialer.DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	interrupt := context.AfterFunc(ctx, func() { socket.Close() })
	conn, err := b.greet(socket, purpose, to)
	if !interrupt() {
		err = ctx.Err()
	}
	if err == nil {
		err = b.track(conn)
	}
	if err != nil {
		socket.Close()
		return nil, err
	}
	return conn, nil
}

// checkTarget runs on each resolved address before anything is sent to it.
func (b *Bus) checkTarget(_, address string, _ syscall.RawConn) error {
	if host, _, _ := net.SplitHostPort(address); b.keys == nil && !net.ParseIP(host).IsLoopback() {
		return errNeedsSecret
	}
	return nil
}

func (b *Bus) greet(socket net.Conn, purpose Purpose, to topology.NodeID) (*trackedConn, error) {
	conn, err := b.secure(socket, true)
	if err != nil {
		return nil, err
	}
	ours := b.greeting(purpose, to)
	if err := writeJSON(conn, ours); err != nil {
		return nil, err
	}
	theirs, err := readJSON[greeting](conn, maxGreetingBytes)
	switch {
	case err != nil:
		return nil, err
	case !theirs.From.Valid() || to != "" && theirs.From != to:
		return nil, errOtherNode
	}
	if b.heed(ours, theirs); theirs.Refusal != "" {
		return nil, fmt.Errorf("the peer refused: %q", theirs.Refusal)
	}
	b.learnHost(socket.LocalAddr())
	return &trackedConn{Conn: conn, socket: socket, bus: b, peer: theirs.From, cluster: ours.Cluster, purpose: purpose}, nil
}

func (b *Bus) accept(listener net.Listener, greetings *admission.Lobby) {
	places := admission.Available().Greetings
	for b.ctx.Err() == nil {
		socket, err := listener.Accept()
		if err != nil {
			// Out of descriptors, most likely.
			_ = sleep.For(b.ctx, 50*time.Millisecond)
			continue
		}
		place := greetings.Seat(socket, places)
		b.wg.Go(func() {
			interrupt := context.AfterFunc(b.ctx, func() { socket.Close() })
			conn, err := b.answer(socket)
			interrupt()
			place.Leave()
			if err == nil {
				b.serve(conn)
				return
			}
			socket.Close()
			var netErr *net.OpError
			routine := errors.Is(err, io.EOF) || errors.As(err, &netErr) && netErr.Op != "remote error"
			if !routine && !errors.Is(err, errOtherCluster) && !errors.Is(err, errOtherNode) && !errors.Is(err, errBlocked) && b.ctx.Err() == nil {
				b.complain(socket.RemoteAddr().String(), err)
			}
		})
	}
}

// answer is the acceptor's side of the greeting.
func (b *Bus) answer(socket net.Conn) (*trackedConn, error) {
	_ = socket.SetDeadline(time.Now().Add(greetingTimeout))
	conn, err := b.secure(socket, false)
	if err != nil {
		return nil, err
	}
	theirs, err := readJSON[greeting](conn, maxGreetingBytes)
	if err != nil {
		return nil, err
	}
	if !theirs.From.Valid() || !slices.Contains([]Purpose{forMessages, forCall, GossipStream, ReplicationStream, RelayStream, MigrationStream, QueryStream, StatusStream}, theirs.Purpose) {
		return nil, errNotABus
	}
	b.learnHost(socket.LocalAddr())
	tracked := &trackedConn{Conn: conn, socket: socket, bus: b, peer: theirs.From, cluster: theirs.Cluster, purpose: theirs.Purpose, inbound: true}
	ours := b.greeting(theirs.Purpose, theirs.From)
	b.heed(ours, theirs)
	refusal := errOtherNode
	if theirs.To == "" || theirs.To == b.opts.Self {
		refusal = b.track(tracked)
	}
	if refusal != nil {
		ours.Refusal = refusal.Error()
	}
	if err := writeJSON(conn, ours); err != nil || refusal != nil {
		tracked.Close()
		if refusal != nil {
			err = refusal
		}
		return nil, err
	}
	if ours.Cluster != "" && theirs.Cluster == ours.Cluster {
		b.Suggest(theirs.From, theirs.Address)
	}
	return tracked, socket.SetDeadline(time.Time{})
}

func (b *Bus) serve(conn *trackedConn) {
	switch conn.purpose {
	case forMessages:
		defer conn.Close()
		b.heardFrom(conn.peer)
		b.receive(conn.peer, bufio.NewReader(conn))
	case forCall:
		defer conn.Close()
		ctx, cancel := context.WithTimeout(b.ctx, CallTimeout)
		defer cancel()
		context.AfterFunc(ctx, func() { conn.Close() })
		if _, request, err := readFrame(conn, MaxMessageBytes); err == nil {
			_, _ = conn.Write(appendFrame(nil, 0, b.handler.Call(ctx, request)))
		}
	default:
		b.handler.Stream(conn.peer, conn.purpose, conn)
	}
}

// Call sends one request to whichever node is at address.
func (b *Bus) Call(ctx context.Context, address string, request []byte) ([]byte, error) {
	return call(ctx, request, func(ctx context.Context) (net.Conn, error) { return b.dial(ctx, address, forCall, "") })
}

// CallNode sends one request to a node, at whichever of its addresses it answers.
func (b *Bus) CallNode(ctx context.Context, to topology.NodeID, request []byte) ([]byte, error) {
	return call(ctx, request, func(ctx context.Context) (conn net.Conn, err error) {
		for range keptAddresses {
			if conn, err = b.Open(ctx, to, forCall); err == nil {
				break
			}
		}
		return conn, err
	})
}

func call(ctx context.Context, request []byte, dial func(context.Context) (net.Conn, error)) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, CallTimeout)
	defer cancel()
	conn, err := dial(ctx)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	context.AfterFunc(ctx, func() { conn.Close() })
	if _, err := conn.Write(appendFrame(nil, 0, request)); err != nil {
		return nil, err
	}
	_, reply, err := readFrame(conn, MaxMessageBytes)
	return reply, err
}

// Misconfigured reports whether err will last until a setting is changed.
func Misconfigured(err error) bool {
	return errors.Is(err, errNeedsSecret) || errors.Is(err, errOneSecret) || errors.Is(err, errWrongSecret)
}
