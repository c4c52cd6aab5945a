package hub

import (
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/tinylib/msgp/msgp"

	"edgego/internal/broadcast"
	"edgego/internal/clock"
	"edgego/internal/msg"
	"edgego/internal/netio"
	"edgego/internal/wire/websocket"
)

// listedMembers is the most that an answer about presence names.
const listedMembers = 1000

var (
	errType       = msg.Refuse(http.StatusBadRequest, "the type is subscribe, unsubscribe, publish, presence or ping")
	errContent    = msg.Refuse(http.StatusBadRequest, "a message has one of text, json and binary")
	errSubscribed = msg.Refuse(http.StatusConflict, "the connection is subscribed to this channel already")
	errPresence   = msg.Refuse(http.StatusForbidden, "this hub does not show who is present (hub.presence)")
)

// content is a message as a batch or a command spells it.
type content struct {
	Channel string          `json:"channel"`
	Text    *string         `json:"text"`
	JSON    json.RawMessage `json:"json"`
	Binary  *[]byte         `json:"binary"`
}

func (r *Route) messageOf(c *content) (*broadcast.Message, error) {
	m := &broadcast.Message{Channel: c.Channel}
	switch {
	case c.Text != nil && c.JSON == nil && c.Binary == nil:
		m.Kind, m.Data = broadcast.Text, []byte(*c.Text)
	case c.Text == nil && c.JSON != nil && c.Binary == nil:
		m.Kind, m.Data = broadcast.JSON, c.JSON
	case c.Text == nil && c.JSON == nil && c.Binary != nil:
		m.Kind, m.Data = broadcast.Binary, *c.Binary
	default:
		return nil, errContent
	}
	return m, r.checkMessage(m)
}

// command is what a client sends under the subprotocols.
type command struct {
	ID       uint64  `json:"id"`
	Type     string  `json:"type"`
	Epoch    *string `json:"epoch"`
	Offset   uint64  `json:"offset"`
	Presence bool    `json:"presence"`
	content
}

func (c *command) fromMsgpack(p []byte) error {
	n, p, err := msgp.ReadMapHeaderBytes(p)
	for ; n > 0 && err == nil; n-- {
		var key, text []byte
		if key, p, err = msgp.ReadStringZC(p); err != nil {
			break
		} else if msgp.IsNil(p) {
			key = nil
		}
		switch string(key) {
		case "id":
			c.ID, p, err = msgp.ReadUint64Bytes(p)
		case "type":
			c.Type, p, err = msgp.ReadStringBytes(p)
		case "channel":
			c.Channel, p, err = msgp.ReadStringBytes(p)
		case "epoch":
			text, p, err = msgp.ReadStringZC(p)
			c.Epoch = new(string(text))
		case "offset":
			c.Offset, p, err = msgp.ReadUint64Bytes(p)
		case "presence":
			c.Presence, p, err = msgp.ReadBoolBytes(p)
		case "text":
			text, p, err = msgp.ReadStringZC(p)
			c.Text = new(string(text))
		case "json":
			c.JSON, p, err = msgp.ReadStringAsBytes(p, []byte{})
		case "binary":
			c.Binary = new([]byte)
			*c.Binary, p, err = msgp.ReadBytesBytes(p, nil)
		default:
			p, err = msgp.Skip(p)
		}
	}
	if err == nil && len(p) > 0 {
		return errors.New("more follows its end")
	}
	return err
}

// obey carries out a command and answers it. Only one that cannot be read ends the connection.
func (c *conn) obey(task *netio.Task, m websocket.Message) *websocket.Closure {
	var cmd command
	var err error
	if c.format.is(jsonPackets) {
		err = json.Unmarshal(m.Data, &cmd)
	} else {
		err = cmd.fromMsgpack(m.Data)
	}
	if err != nil {
		return &websocket.Closure{Code: ownCodes + http.StatusBadRequest, Reason: "a command cannot be read: " + err.Error()}
	}
	answer := packet{"type": "reply", "id": cmd.ID}
	switch cmd.Type {
	case "subscribe":
		if err = c.subscribe(task, &cmd, answer); err == nil {
			return nil
		}
	case "unsubscribe":
		if c.unsubscribe(cmd.Channel) && c.route.presence && !c.mayLeave() {
			return restless
		}
	case "publish":
		err = c.publishContent(task, &cmd.content, answer)
	case "presence":
		if err = c.checkChannel(cmd.Channel, true); err == nil {
			answer["count"], answer["users"] = c.route.hub.Members(cmd.Channel, listedMembers)
		}
	case "ping":
	default:
		err = errType
	}
	if err != nil {
		answer["type"] = "error"
		answer["status"], answer["reason"] = explain(err)
	}
	c.reply(c.format.packet(answer))
	return nil
}

func (c *conn) checkChannel(name string, presence bool) error {
	switch err := checkChannel(name); {
	case err != nil:
		return err
	case !c.grant.maySubscribe(name):
		return errSubscribe
	case presence && !c.route.presence:
		return errPresence
	}
	return nil
}

// subscribe answers by itself if it succeeds, since that must precede the channel's messages.
func (c *conn) subscribe(task *netio.Task, cmd *command, answer packet) error {
	r := c.route
	in := broadcast.Interest{Channel: cmd.Channel, Member: r.member(c.grant), Loop: c.link.Raw.Shard()}
	if cmd.Epoch != nil {
		in.Since = &broadcast.Position{Epoch: *cmd.Epoch, Offset: cmd.Offset}
	}
	if err := c.checkChannel(in.Channel, cmd.Presence); err != nil {
		return err
	} else if err := r.hub.Prepare(in, task.Detach); err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	switch limit := r.limits.ClientSubscriptions; {
	case c.ending != nil:
		return nil
	case slices.ContainsFunc(c.subs, isTo(in.Channel)):
		return errSubscribed
	case c.channels >= limit:
		return msg.Refuse(http.StatusTooManyRequests, "the connection has its %d subscriptions (hub.limits.client_subscriptions)", limit)
	}
	s, start, err := r.hub.Subscribe(in, c)
	if err != nil {
		return err
	}
	if c.subs, c.channels = append(c.subs, s), c.channels+1; cmd.Presence {
		c.subs = append(c.subs, s.Watch())
	}
	answer["epoch"], answer["offset"] = start.Epoch, start.Offset
	c.say(c.format.packet(answer))
	return nil
}

func isTo(channel string) func(*broadcast.Subscription) bool {
	return func(s *broadcast.Subscription) bool { return s.Channel() == channel }
}

// mayLeave charges the client for a leave. With its join, that goes to everyone who watches the
// channel, so it has the rate of a message. A client may still leave all its channels at once.
func (c *conn) mayLeave() bool {
	now, limits := clock.Now(), &c.route.limits
	cost := time.Second / time.Duration(limits.ClientMessages)
	c.leftTo = max(c.leftTo, now).Add(cost)
	return c.leftTo.Sub(now) <= time.Second+cost*time.Duration(limits.ClientSubscriptions)
}

func (c *conn) unsubscribe(channel string) (was bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if was = slices.ContainsFunc(c.subs, isTo(channel)); was {
		c.channels--
	}
	c.subs = slices.DeleteFunc(c.subs, func(s *broadcast.Subscription) bool {
		if s.Channel() == channel {
			s.Cancel()
		}
		return s.Channel() == channel
	})
	return was
}

func (c *conn) publishContent(task *netio.Task, sent *content, answer packet) error {
	m, err := c.route.messageOf(sent)
	if err == nil {
		err = c.publish(task, m)
	}
	if err == nil {
		answer["epoch"], answer["offset"] = m.Epoch, m.Offset
	}
	return err
}
