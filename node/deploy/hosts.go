package deploy

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/tagma-ledger/tagma/internal/textfile"
	"github.com/tagma-ledger/tagma/ledger/chain"
	"github.com/tagma-ledger/tagma/p2p/endpoint"
)

// Host is a machine that runs one node.
type Host struct {
	User string `json:"user,omitempty"`
	// Name is a DNS name, an IP address or an alias of ssh's configuration.
	Name string `json:"name"`
	// Port is sshd's, or 0 to leave it to ssh.
	Port uint16 `json:"port,omitempty"`
	// Peer is where the other nodes reach this one, with or without a port. When it
	// is empty they use the name that ssh connects to.
	Peer string `json:"peer,omitempty"`
}

// String is how the hosts file spells the way in.
func (h Host) String() string {
	text := h.Name
	if h.Port != 0 {
		text = net.JoinHostPort(h.Name, strconv.Itoa(int(h.Port)))
	}
	if h.User != "" {
		text = h.User + "@" + text
	}
	return text
}

const hostForm = "a line is [user@]host[:port], and then peer=host[:port] if the nodes reach it at another address"

var (
	// Neither starts with a dash, so ssh cannot take it for an option.
	sshWord = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_.-]{0,252}$`)
	heading = regexp.MustCompile(`(?i)^(ssh|hosts?|host_?names?|address(es)?|servers?|peers?)$`)
)

// ReadHosts reads a hosts file: one host a line, in the order of the nodes.
func ReadHosts(path string) ([]Host, error) {
	text, err := textfile.Read(path)
	if err != nil {
		return nil, err
	}
	hosts, err := parseHosts(string(text))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return hosts, nil
}

func parseHosts(text string) (hosts []Host, _ error) {
	var lines []int
	for i, line := range strings.Split(text, "\n") {
		line, _, _ = strings.Cut(line, "#")
		words := strings.FieldsFunc(line, func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(`,;"`, r) })
		isHeader := len(hosts) == 0 && !slices.ContainsFunc(words, func(word string) bool { return !heading.MatchString(word) })
		if len(words) == 0 || isHeader {
			continue
		}
		host, err := parseHost(words)
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", i+1, err)
		}
		if twin := slices.IndexFunc(hosts, func(h Host) bool { return strings.EqualFold(h.Name, host.Name) && h.Port == host.Port }); twin >= 0 {
			return nil, fmt.Errorf("line %d: %s is on line %d too, and a host runs one node", i+1, host.Name, lines[twin])
		}
		if len(hosts) == chain.MaxMembers {
			return nil, fmt.Errorf("line %d: a network has at most %d members", i+1, chain.MaxMembers)
		}
		hosts, lines = append(hosts, host), append(lines, i+1)
	}
	if len(hosts) == 0 {
		return nil, errors.New("there is no host: " + hostForm)
	}
	return hosts, nil
}

func parseHost(words []string) (host Host, err error) {
	target := strings.TrimPrefix(words[0], "ssh://")
	if user, rest, found := strings.Cut(target, "@"); found {
		if host.User, target = user, rest; !sshWord.MatchString(user) {
			return host, fmt.Errorf("%.80q is not a user's name", user)
		}
	}
	host.Name = unbracket(target)
	if name, portText, err := net.SplitHostPort(target); err == nil {
		port, err := strconv.ParseUint(portText, 10, 16)
		if err != nil || port == 0 {
			return host, fmt.Errorf("%.80q is not a port from 1 to 65535", portText)
		}
		host.Name, host.Port = name, uint16(port)
	}
	if ip, err := netip.ParseAddr(host.Name); (err != nil || ip.Zone() != "") && !sshWord.MatchString(host.Name) {
		return host, fmt.Errorf("%.80q is not a host: %s", words[0], hostForm)
	}
	for _, word := range words[1:] {
		key, value, _ := strings.Cut(word, "=")
		if !strings.EqualFold(key, "peer") || value == "" || host.Peer != "" {
			return host, fmt.Errorf("unexpected %.80q: %s; a comment starts with #", word, hostForm)
		}
		host.Peer = value
		if _, err := host.address("", 1); err != nil {
			return host, fmt.Errorf("peer: %w", err)
		}
	}
	return host, nil
}

// address is where peers reach the host, given the name and port to use where it states none.
func (h Host) address(name string, port int) (endpoint.Address, error) {
	text := cmp.Or(h.Peer, name)
	if _, _, err := net.SplitHostPort(text); err != nil {
		text = net.JoinHostPort(unbracket(text), strconv.Itoa(port))
	}
	return endpoint.ParseAddress(text)
}

func unbracket(text string) string { return strings.TrimSuffix(strings.TrimPrefix(text, "["), "]") }
