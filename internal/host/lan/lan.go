// Package lan opens a daemon's port, and finds the address at which other boxes reach it.
//
// A daemon that listens on 0.0.0.0 has many addresses, and must name one. Which
// is right depends on who asks: this box, one known peer, or any peer.
package lan

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"syscall"

	"github.com/sealyard/sealyard/internal/units"
)

// Listen opens host:port. Port 0 picks a free one.
func Listen(address string) (net.Listener, error) {
	address = units.Trim(address)
	if _, port, err := net.SplitHostPort(address); err != nil || port == "" {
		return nil, fmt.Errorf("cannot listen on %q: write HOST:PORT, as in 0.0.0.0:3456", address)
	}
	listener, err := net.Listen("tcp", address)
	if errors.Is(err, syscall.EADDRINUSE) {
		return nil, fmt.Errorf("cannot listen on %s: address already in use; choose another port with --listen", address)
	}
	return listener, err
}

// Borrow returns a second listener on the same port. Closing it leaves the port
// open, so that one server can follow another there.
func Borrow(listener net.Listener) (net.Listener, error) {
	socket, err := listener.(*net.TCPListener).File()
	if err != nil {
		return nil, err
	}
	defer socket.Close()
	return net.FileListener(socket)
}

func bound(listener net.Listener) netip.AddrPort {
	return plain(listener.Addr().(*net.TCPAddr).AddrPort())
}

func plain(address netip.AddrPort) netip.AddrPort {
	return netip.AddrPortFrom(address.Addr().Unmap(), address.Port())
}

// Local is the address at which this box reaches the listener.
func Local(listener net.Listener) netip.AddrPort {
	address := bound(listener)
	if address.Addr().IsUnspecified() {
		return netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), address.Port())
	}
	return address
}

// SeenFrom is the address at which the peer at host:port reaches the listener.
// It asks the routing table and sends nothing, so the peer need not be up.
func SeenFrom(listener net.Listener, peer string) (netip.AddrPort, error) {
	address := bound(listener)
	if !address.Addr().IsUnspecified() {
		return address, nil
	}
	if _, _, err := net.SplitHostPort(peer); err != nil {
		peer += ":80"
	}
	route, err := net.Dial("udp", peer)
	if err != nil {
		return netip.AddrPort{}, fmt.Errorf("finding this box's address: %w", err)
	}
	defer route.Close()
	return netip.AddrPortFrom(plain(route.LocalAddr().(*net.UDPAddr).AddrPort()).Addr(), address.Port()), nil
}

// Public is the listener's address for peers that are not known yet: on
// 0.0.0.0, the IPv4 address of the first network interface with a link.
func Public(listener net.Listener) netip.AddrPort {
	address := bound(listener)
	if !address.Addr().IsUnspecified() {
		return address
	}
	interfaces, _ := net.Interfaces() // without them, loopback is all there is
	for _, link := range interfaces {
		addresses, _ := link.Addrs()
		for _, candidate := range addresses {
			prefix, err := netip.ParsePrefix(candidate.String())
			if ip := prefix.Addr(); err == nil && link.Flags&net.FlagRunning != 0 && ip.Is4() && ip.IsGlobalUnicast() {
				return netip.AddrPortFrom(ip, address.Port())
			}
		}
	}
	return Local(listener)
}
