package flows

import (
	"bytes"
	"encoding/binary"
	"net/netip"
	"os"
	"slices"
	"testing"

	"github.com/cilium/ebpf"
	"golang.org/x/sys/unix"

	"edgego/internal/config"
)

// These tests hand frames straight to the programs, which are attached to nothing.
func load(t testing.TB, subnets map[string][]netip.Prefix) *meter {
	m, err := newMeter(&config.Flows{Subnets: subnets, IPv4Prefix: 24, IPv6Prefix: 48, MaxPairs: 1})
	if err != nil && os.Getenv("CI") != "true" {
		t.Skip(err)
	} else if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(m.Close)
	return m
}

const syn, ack = 0x02, 0x10

// segment returns a frame of TCP with size bytes of data.
func segment(from, to string, flags byte, seq uint32, size int) []byte {
	src, dst, be := netip.MustParseAddr(from), netip.MustParseAddr(to), binary.BigEndian
	tcp := slices.Concat([]byte{1, 0, 2, 0}, be.AppendUint32(nil, seq), []byte{0, 0, 0, 0, 5 << 4, flags}, make([]byte, 6+size))
	ip := slices.Concat([]byte{0x86, 0xdd, 6 << 4, 0, 0, 0}, be.AppendUint16(nil, uint16(len(tcp))), []byte{unix.IPPROTO_TCP, 64})
	if src.Is4() {
		ip = slices.Concat([]byte{8, 0, 0x45, 0}, be.AppendUint16(nil, uint16(20+len(tcp))), []byte{0, 0, 0, 0, 64, unix.IPPROTO_TCP, 0, 0})
	}
	return slices.Concat(make([]byte, 12), ip, src.AsSlice(), dst.AsSlice(), tcp)
}

func (m *meter) pass(t testing.TB, frame []byte) {
	if verdict, err := m.Programs["flows_in"].Run(&ebpf.RunOptions{Data: frame}); err != nil || int32(verdict) != -1 {
		t.Fatalf("verdict %d: %v", verdict, err)
	}
}

// take returns what has passed, by source.
func (m *meter) take(t *testing.T, reserved ...key) map[string]reading {
	readings, err := m.read(append(new(ledger).keys(), reserved...))
	if err != nil {
		t.Fatal(err)
	}
	bySource := map[string]reading{}
	for _, r := range readings {
		if r.Packets > 0 {
			bySource[r.Source] = r
		}
	}
	return bySource
}

func TestRetransmissions(t *testing.T) {
	m := load(t, nil)
	const last = 1<<32 - 150
	for _, step := range []struct {
		what     string
		flags    byte
		seq      uint32
		size     int
		isRepeat uint64
	}{
		{"the first", ack, last, 100, 0},
		{"the same", ack, last, 100, 1},
		{"one after a gap, past the wrap", ack, 50, 100, 0},
		{"the gap", ack, last + 100, 100, 1},
		{"a bare acknowledgement", ack, 149, 0, 0},
		{"a keep-alive", ack, 149, 1, 0},
		{"the next", ack, 150, 100, 0},
		{"a new connection", syn, 9, 0, 0},
		{"its first", ack, 10, 100, 0},
	} {
		m.pass(t, append(segment("10.1.2.3", "10.9.9.9", step.flags, step.seq, step.size), 0, 0, 0)) // with padding
		got := m.take(t)["10.1.2.0/24"]
		if want := (Counts{Bytes: uint64(40 + step.size), Packets: 1, Segments: uint64(min(step.size, 1)), Retransmitted: step.isRepeat}); got.Counts != want {
			t.Errorf("%s: got %+v, want %+v", step.what, got.Counts, want)
		}
	}
}

func TestLabels(t *testing.T) {
	one := func(network string) []netip.Prefix { return []netip.Prefix{netip.MustParsePrefix(network)} }
	m := load(t, map[string][]netip.Prefix{"inside": one("10.0.0.0/8"), "db": one("10.0.0.5/32"), "low": one("::/1")})
	for from, want := range map[string]string{
		"10.0.0.4": "inside", "10.0.0.5": "db", "192.0.2.77": "192.0.2.0/24", "2001:db8::1": "low", "fd00:1:2:3::4": "fd00:1:2::/48",
	} {
		m.pass(t, segment(from, from, ack, 0, 0))
		if got := m.take(t); len(got) != 1 || got[want].Pair != (Pair{"in", want, want}) {
			t.Errorf("%s is counted as %v, want %s", from, got, want)
		}
	}
}

func TestFloodTakesNothingFromAKnownPair(t *testing.T) {
	const sources = 3 * newcomers
	m, known := load(t, nil), segment("192.0.2.1", "10.0.0.1", ack, 0, 0)
	m.pass(t, known)
	m.take(t, m.take(t)["192.0.2.0/24"].key)
	for i := range sources {
		m.pass(t, segment(netip.AddrFrom4([4]byte{10, byte(i >> 8), byte(i), 1}).String(), "10.0.0.1", syn, 0, 0))
	}
	m.pass(t, known)
	got := m.take(t)
	if got["192.0.2.0/24"].Packets != 1 || len(got) != newcomers+2 || got[Other].Packets != sources-newcomers {
		t.Errorf("%d sources; known %+v; other %+v", len(got), got["192.0.2.0/24"], got[Other])
	}
	if m.pass(t, known); m.take(t)["192.0.2.0/24"].Packets != 1 {
		t.Error("no new pair is counted after the flood")
	}
}

func FuzzFrame(f *testing.F) {
	m, plain := load(f, nil), segment("10.0.0.1", "10.0.0.2", ack, 1, 9)
	f.Add(plain)
	f.Add(segment("fd00::1", "fd00::2", syn, 1, 0))
	perCPU := make([]Counts, ebpf.MustPossibleCPU())
	f.Fuzz(func(t *testing.T, frame []byte) {
		verdict, err := m.Programs["flows_in"].Run(&ebpf.RunOptions{Data: frame})
		var sum Counts
		// A swap of the tables, as in take, would wait for the kernel for milliseconds.
		for k := new(key); m.live.NextKey(nil, k) == nil && m.live.LookupAndDelete(k, perCPU) == nil; {
			for i := range perCPU {
				sum.add(&perCPU[i])
			}
		}
		if err == nil && int32(verdict) != -1 || err != nil && sum.Packets > 0 ||
			sum.Packets > 1 || sum.Bytes > uint64(len(frame)) || sum.Retransmitted > sum.Segments {
			t.Errorf("verdict %d, %+v: %v", verdict, sum, err)
		} else if sum.Packets == 0 && bytes.Equal(frame, plain) {
			t.Error("a plain segment is not counted")
		}
	})
}

// BenchmarkPacket reports the kernel's own timing of the program.
func BenchmarkPacket(b *testing.B) {
	many := map[string][]netip.Prefix{}
	for i := range 1000 {
		many["a"] = append(many["a"], netip.PrefixFrom(netip.AddrFrom4([4]byte{10, byte(i >> 8), byte(i), 0}), 24))
	}
	for _, c := range []struct {
		name, from, to string
		subnets        map[string][]netip.Prefix
	}{{"IPv4", "10.0.0.1", "10.1.0.1", nil}, {"IPv6", "fd00::1", "fd01::1", nil}, {"1000 named", "10.0.0.1", "10.1.0.1", many}} {
		b.Run(c.name, func(b *testing.B) {
			_, each, err := load(b, c.subnets).Programs["flows_out"].Benchmark(segment(c.from, c.to, ack, 0, 1400), b.N, b.ResetTimer)
			if err != nil {
				b.Fatal(err)
			}
			b.ReportMetric(float64(each), "ns/op")
		})
	}
}
