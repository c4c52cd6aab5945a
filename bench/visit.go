//go:build linux

package main

import (
	"context"
	"errors"
	"time"
)

// visits measures a distant workload: in each round, each server gets one
// visit over the link, on a new connection.
func (r *rig) visits(ctx context.Context, servers []*server) error {
	clients := map[*server]*client{}
	for _, s := range servers {
		clients[s] = &client{endpoint: s.endpoint()}
	}
	// An extra round at the start warms the servers, and gets the tickets.
	for round := range 1 + r.rounds {
		err := eachSound(ctx, servers, func(s *server) error {
			return r.link.client.do(func() error {
				took, err := s.visit(clients[s])
				if round > 0 {
					s.intervals = append(s.intervals, micros(took))
				} else {
					time.Sleep(3 * linkDelay) // A ticket may follow the reply.
				}
				clients[s].close()
				return err
			})
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// visit returns the time from connecting to the first byte of a small reply,
// or to the last of a large one.
func (s *server) visit(c *client) (time.Duration, error) {
	request, start := s.workload.requests()[0], time.Now()
	session, err := c.connect()
	if err != nil {
		return 0, err
	}
	resp, err := session.roundTrip(request)
	if err != nil {
		return 0, err
	}
	toHead := time.Since(start)
	err = errors.Join(c.expect(resp, s.workload.object(0).body()), resp.Body.Close())
	return pick(s.workload.large(), time.Since(start), toHead), err
}
