package p2p

import (
	"context"
	"net"
	"sync"

	"github.com/miekg/dns"
)

// nameServer answers all of this process's DNS queries from memory.
type nameServer struct{ addresses sync.Map }

var testNames nameServer

func (s *nameServer) set(name, ip string) { s.addresses.Store(dns.Fqdn(name), net.ParseIP(ip)) }

func (s *nameServer) dial(context.Context, string, string) (net.Conn, error) {
	client, server := net.Pipe()
	go func() {
		defer server.Close()
		conn := dns.Conn{Conn: server}
		query, err := conn.ReadMsg()
		if err != nil {
			return
		}
		reply, question := new(dns.Msg).SetReply(query), query.Question[0]
		reply.Authoritative = true
		if ip, found := s.addresses.Load(question.Name); !found {
			reply.Rcode = dns.RcodeNameError
		} else if question.Qtype == dns.TypeA {
			header := dns.RR_Header{Name: question.Name, Rrtype: dns.TypeA, Class: dns.ClassINET}
			reply.Answer = []dns.RR{&dns.A{Hdr: header, A: ip.(net.IP)}}
		}
		_ = conn.WriteMsg(reply)
	}()
	return client, nil
}
