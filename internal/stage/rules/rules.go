// Package rules is the stage that applies a site's rules and redirects, before a route is chosen.
package rules

import (
	"bytes"
	"errors"
	"net/http"
	"sync"

	"edgego/internal/config"
	"edgego/internal/freshness"
	"edgego/internal/metrics"
	"edgego/internal/msg"
	"edgego/internal/rulelang"
	"edgego/internal/wire/http1"
)

var (
	errAmbiguous = msg.Refuse(http.StatusBadRequest, "dot segments, or repeated or encoded slashes, make it ambiguous which rules apply")
	errAborted   = errors.New("a rule refuses this request")
	noSniff      = msg.NewField("X-Content-Type-Options", "nosniff")
)

// Stage applies the rules and redirects of a site.
type Stage struct {
	config.Ruling
	Metrics *metrics.Route // for the requests that it answers
	Next    msg.Handler
}

// A run is the rules at work on a request. It lasts as long as the request only if it is to change the response.
type run struct{ rulelang.Run }

var runs = sync.Pool{New: func() any { return new(run) }}

func (r *run) release() {
	r.Reset()
	runs.Put(r)
}

// Serve implements msg.Handler.
func (s *Stage) Serve(req *msg.Request) (*msg.Response, error) {
	if req.Target[0] == '*' {
		return s.Next.Serve(req)
	}
	decision, err := s.decide(req)
	switch {
	case err != nil:
		req.Route = s.Metrics
		return nil, err
	case decision.Action == rulelang.Rewrite:
		req.Retarget(decision.Value)
	case decision.Action.Decides():
		req.Route = s.Metrics
		return answer(req, decision)
	}
	return s.Next.Serve(req)
}

// decide applies the effects that only change the request, and returns the one that decides it, if any.
func (s *Stage) decide(req *msg.Request) (decision rulelang.Effect, err error) {
	path, odd, err := req.CleanPath()
	if err != nil {
		return decision, err
	}
	host := bytes.TrimSuffix(req.Hostname(), []byte("."))
	if decision.Action = rulelang.Stop; s.Rules.Program != nil {
		if decision, err = s.runRules(req, host, path, odd); err != nil {
			return decision, err
		}
	}
	if s.Redirects.Table == nil || decision.Action.Decides() {
		return decision, nil
	}
	row, found := s.Redirects.Table.Find((*view)(req), host, path)
	if req.Trace != nil {
		s.noteRow(req.Trace, row, found)
	}
	if found {
		return row, nil
	}
	return decision, nil
}

func (s *Stage) runRules(req *msg.Request, host, path []byte, odd msg.Oddity) (decision rulelang.Effect, err error) {
	r := runs.Get().(*run)
	err = s.Rules.Program.Run(&r.Run, (*view)(req), host, path)
	if req.Trace != nil {
		s.noteRules(req.Trace, r.Effects)
	}
	if decision.Action = rulelang.Stop; len(r.Effects) > 0 {
		decision = r.Effects[len(r.Effects)-1]
	}
	switch {
	case err != nil:
		err = msg.Refuse(http.StatusBadRequest, "%w", err)
	case odd != 0 && !decision.Action.Decides() && !s.readingsAgree(req, r, host, odd):
		err = errAmbiguous
	case s.changeRequest(req, r.Effects):
		req.OnResponse(r)
		req.OnFinish(r)
		return decision, nil
	}
	r.release()
	return decision, err
}

// readingsAgree reports whether the same rules fire however the path is read. The origin
// gets the client's spelling, and may see in it a path that a rule was to catch.
func (s *Stage) readingsAgree(req *msg.Request, clean *run, host []byte, odd msg.Oddity) bool {
	other := runs.Get().(*run)
	defer other.release()
	for reading := range req.OtherReadings(odd) {
		_ = s.Rules.Program.Run(&other.Run, (*view)(req), host, reading) // its values are not used
		if !other.SameActions(&clean.Run) {
			return false
		}
	}
	return true
}

// changeRequest reports whether some effects are left for the response.
func (s *Stage) changeRequest(req *msg.Request, effects []rulelang.Effect) (amends bool) {
	for _, e := range effects {
		switch e.Action {
		case rulelang.SetHeader:
			set(&req.Header, e)
		case rulelang.DelHeader:
			remove(&req.Header, e.Name)
		case rulelang.UsePool:
			req.Pool = s.RulePools[e.Pool].Name
		case rulelang.BypassCache:
			req.Bypass = msg.ReasonRule
		case rulelang.SetResponseHeader, rulelang.AddResponseHeader:
			amends = true
		}
	}
	return amends
}

// Amend implements msg.Amender.
func (r *run) Amend(_ *msg.Request, resp *msg.Response) {
	for _, e := range r.Effects {
		switch {
		case resp.Status >= http.StatusBadRequest && freshness.GrantsLifetime(msg.Identify(e.Name), e.Value):
		case e.Action == rulelang.SetResponseHeader:
			http1.Unpack(resp)
			set(&resp.Header, e)
		case e.Action == rulelang.AddResponseHeader:
			resp.Header.Append(msg.Identify(e.Name), e.Name, e.Value)
		}
	}
}

// Finish implements msg.Finisher.
func (r *run) Finish(*msg.Request, msg.Outcome) { r.release() }

func set(h *msg.Header, e rulelang.Effect) {
	remove(h, e.Name)
	h.Append(msg.Identify(e.Name), e.Name, e.Value)
}

// remove takes X_A along with X-A, as many origins cannot tell them apart.
func remove(h *msg.Header, name []byte) {
	h.DelFunc(func(f *msg.Field) bool { return msg.ReadsLike(f.Name, name) })
}

func answer(req *msg.Request, e rulelang.Effect) (*msg.Response, error) {
	if e.Action == rulelang.Abort {
		return nil, &msg.Error{Status: e.Status, Fault: msg.ClientFault, Err: errAborted}
	}
	resp := req.Respond(e.Status)
	if e.Action == rulelang.Redirect {
		resp.Header.Add(msg.Location, e.Value)
	} else if len(e.Value) > 0 {
		resp.Header.Add(msg.ContentType, e.Name)
		resp.Header.AppendFields(noSniff)
		resp.Body = msg.Body{Bytes: e.Value, Length: int64(len(e.Value))}
	}
	return resp, nil
}
