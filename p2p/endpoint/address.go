// Package endpoint names nodes and the places where they listen, in the forms
// that genesis and configuration files use. It imports only crypto, and links
// no networking library.
package endpoint

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"regexp"
	"strconv"
	"strings"
)

const maxNameBytes = 253

var (
	dnsName = regexp.MustCompile(`^([a-z0-9_]([a-z0-9_-]{0,61}[a-z0-9_])?(\.|$))+$`)
	// No DNS name ends in a label of digits, but a mistyped IPv4 address does.
	numericEnd = regexp.MustCompile(`(^|\.)[0-9]+\.?$`)
)

// Address is a TCP address. Its text is host:port, with an IPv6 host in brackets.
type Address struct {
	// Host is an IP address without brackets, or a DNS name, which is resolved at each dial.
	Host string
	// Port may be 0 in an address to listen on: the system then picks one.
	Port uint16
}

// ParseAddress reads host:port. Equal addresses parse to equal values,
// whatever their letter case, spacing or IPv6 spelling.
func ParseAddress(text string) (Address, error) {
	address, err := parseAddress(strings.TrimSpace(text))
	if err != nil {
		return Address{}, fmt.Errorf("address %.300q: %w", text, err)
	}
	return address, nil
}

func parseAddress(text string) (Address, error) {
	host, portText, err := net.SplitHostPort(text)
	if err != nil || strings.Contains(text, "/") {
		return Address{}, errors.New("want host:port, such as 192.0.2.1:7100, [2001:db8::1]:7100 or node.example.org:7100")
	}
	port, err := strconv.ParseUint(portText, 10, 16)
	if err != nil {
		return Address{}, errors.New("the port must be a number from 0 to 65535")
	}
	if host == "" {
		return Address{}, errors.New("the host is missing (0.0.0.0 listens on every IPv4 interface)")
	}
	if ip, err := netip.ParseAddr(host); err == nil {
		if ip.Zone() != "" {
			return Address{}, errors.New("an IPv6 zone means nothing on another machine")
		}
		return Address{Host: ip.Unmap().String(), Port: uint16(port)}, nil
	}
	host = strings.ToLower(host)
	if len(host) > maxNameBytes || !dnsName.MatchString(host) || numericEnd.MatchString(host) {
		return Address{}, errors.New("the host is neither an IP address nor a DNS name")
	}
	return Address{Host: host, Port: uint16(port)}, nil
}

func (a Address) String() string { return net.JoinHostPort(a.Host, strconv.Itoa(int(a.Port))) }

// MarshalText implements encoding.TextMarshaler.
func (a Address) MarshalText() ([]byte, error) { return []byte(a.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (a *Address) UnmarshalText(text []byte) (err error) {
	*a, err = ParseAddress(string(text))
	return err
}

// Local is where a program on the same machine reaches a listener at a.
func (a Address) Local() Address {
	switch a.Host {
	case "0.0.0.0":
		a.Host = "127.0.0.1"
	case "::":
		a.Host = "::1"
	}
	return a
}
