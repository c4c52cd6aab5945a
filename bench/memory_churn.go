//go:build linux

package main

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
)

// churnWorkload gives a server the smallest cache, 256 MiB.
var churnWorkload = workload{name: "memory", mode: miss}

// A churn is a flood of objects that the cache has not seen.
type churn struct {
	sizes       []int
	connections int
	pipeline    int // objects asked for at once on a connection
	repeats     int // requests for each object
}

var (
	tinyObjects  = churn{sizes: []int{100}, connections: 64, pipeline: 32, repeats: 1}
	largeObjects = churn{sizes: []int{mib, 2*mib + 1, 3 * mib, 5*mib - 1, 8 * mib, 11 * mib, 16 * mib}, connections: 8, pipeline: 1, repeats: 1}
)

// twice makes the objects more popular, so that a cache which admits by
// frequency must make room for them.
func (c churn) twice() churn {
	c.repeats = 2
	return c
}

// churnCheck passes ten times the cache's size through it, split evenly among the phases.
func churnCheck(name string, phases ...churn) memoryCheck {
	cache := churnWorkload.cacheMiB() * mib
	return memoryCheck{
		name:      fmt.Sprintf("10 × %d MiB of %s", cache/mib, name),
		contender: contender{name: "edgego", command: edgegoCommand},
		least:     cache / 2,
		limit:     cache + cache/10 + 64*mib,
		load: func(ctx context.Context, s *server) error {
			for _, phase := range phases {
				if err := phase.run(ctx, s, 10*int64(cache)/int64(len(phases))); err != nil {
					return err
				}
			}
			return nil
		},
	}
}

// run fetches new objects until their heads and bodies add up to volume.
func (c churn) run(ctx context.Context, s *server, volume int64) error {
	for _, size := range c.sizes {
		if err := publish(s.rig.origin.root, workload{size: size}); err != nil {
			return err
		}
	}
	var total atomic.Int64
	return withClients(ctx, s.endpoint(), c.connections, 1, func(ctx context.Context, cl *client) error {
		for total.Load() < volume && ctx.Err() == nil {
			requests, bodies := c.batch()
			cl.received = 0
			if err := cl.exchange(requests, bodies...); err != nil {
				return err
			}
			total.Add(int64(cl.received / c.repeats))
		}
		return nil
	})
}

// batch returns one pipeline of requests, and the bodies that answer them.
func (c churn) batch() (string, [][]byte) {
	var requests strings.Builder
	var bodies [][]byte
	for range c.pipeline {
		id := int(fetches.Add(1))
		obj := object{size: c.sizes[id%len(c.sizes)], id: id}
		for range c.repeats {
			fmt.Fprintf(&requests, "GET %s HTTP/1.1\r\nHost: www.example.com\r\n\r\n", obj.target())
			bodies = append(bodies, obj.body())
		}
	}
	return requests.String(), bodies
}
