// A client for edgego's hub. It reconnects by itself, and resumes each channel where it left off.

/**
 * @typedef {{epoch: string, offset: number}} Position
 * @typedef {Position & {channel: string, data: unknown, user?: string}} Message
 *   `data` is a string for text, a Uint8Array for binary, and otherwise the JSON value.
 *
 * @typedef {object} Listener
 * @property {(message: Message) => void} onMessage
 * @property {(position: Position) => void} [onGap] Messages were missed: load the state anew.
 * @property {(position: Position) => void} [onSubscribed] Called after each reconnection too.
 * @property {(error: HubError) => void} [onError] The hub has refused the subscription for good.
 * @property {(user: string) => void} [onJoin]
 * @property {(user: string) => void} [onLeave]
 * @property {Position} [since] The last message that the application already has.
 *
 * @typedef {object} Options
 * @property {string | (() => string | Promise<string>)} [token] Sent as `?token=`. A function is asked at each connection.
 * @property {() => void} [onConnect]
 * @property {(code: number, reason: string) => void} [onDisconnect]
 * @property {number} [heartbeat] Milliseconds between checks that the connection is alive; 25,000.
 * @property {typeof WebSocket} [WebSocket] For runtimes that have none.
 *
 * @typedef {{listener: Listener, position?: Position, live: boolean}} Subscription
 * @typedef {Record<string, any>} Packet
 */

const firstPause = 250;
const longestPause = 15_000;
const lost = 0;

/** A refusal by the hub, with the HTTP status that comes closest, or 0 if the connection was lost. */
export class HubError extends Error {
  /** @param {number} status @param {string} reason */
  constructor(status, reason) {
    super(reason);
    this.name = "HubError";
    this.status = status;
  }
}

export class Hub {
  #url;
  #options;
  /** @type {WebSocket | undefined} */
  #socket;
  /** @type {Map<string, Subscription>} */
  #subscriptions = new Map();
  /** @type {Map<number, (answer: Packet) => void>} */
  #waiting = new Map();
  /** @type {Packet[]} Commands for the next connection. */
  #unsent = [];
  #lastId = 0;
  #pause = firstPause;
  #heard = false;
  #closed = false;
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  #timer;

  /** @param {string | URL} url The hub's route, such as "/live/". @param {Options} [options] */
  constructor(url, options = {}) {
    this.#url = new URL(url, globalThis.location?.href);
    this.#url.protocol = this.#url.protocol.replace("http", "ws");
    this.#options = options;
    this.#connect();
  }

  /**
   * @param {string} channel @param {Listener} listener
   * @returns {() => void} Ends the subscription.
   */
  subscribe(channel, listener) {
    if (this.#subscriptions.has(channel)) throw new HubError(409, `already subscribed to ${channel}`);
    const subscription = { listener, position: listener.since, live: false };
    this.#subscriptions.set(channel, subscription);
    this.#resume(channel, subscription);
    return () => {
      if (this.#subscriptions.get(channel) !== subscription) return;
      this.#subscriptions.delete(channel);
      if (this.#isOpen) this.#send({ type: "unsubscribe", channel });
    };
  }

  /**
   * Publishes once: after an error with status 0 or 504, the message may have been published or not.
   * @param {string} channel @param {unknown} data
   * @returns {Promise<Position>}
   */
  async publish(channel, data) {
    return positionOf(await this.#ask({ type: "publish", channel, ...contentOf(data) }));
  }

  /** @param {string} channel @returns {Promise<{count: number, users: string[]}>} */
  async presence(channel) {
    const { count, users } = await this.#ask({ type: "presence", channel });
    return { count, users };
  }

  close() {
    this.#closed = true;
    this.#disconnect(1000, "closed");
  }

  get #isOpen() {
    return this.#socket?.readyState === 1;
  }

  async #connect() {
    const { token, WebSocket = globalThis.WebSocket } = this.#options;
    try {
      if (token) this.#url.searchParams.set("token", typeof token === "string" ? token : await token());
    } catch (error) {
      if (!this.#closed) this.#disconnect(1006, String(error));
      return;
    }
    if (this.#closed) return;
    const socket = (this.#socket = new WebSocket(this.#url, "edgego.v1.json"));
    socket.onmessage = event => this.#receive(JSON.parse(event.data));
    socket.onclose = event => this.#disconnect(event.code, event.reason);
    socket.onerror = () => {}; // a close follows
    socket.onopen = () => {
      this.#heard = true;
      for (const [channel, subscription] of this.#subscriptions) this.#resume(channel, subscription);
      for (const command of this.#unsent.splice(0)) socket.send(JSON.stringify(command));
      this.#options.onConnect?.();
    };
    this.#watch();
  }

  // Browsers hide WebSocket's own pings, and take minutes to notice a dead network.
  #watch() {
    this.#heard = false;
    this.#timer = setTimeout(() => {
      if (!this.#heard) return this.#disconnect(1006, "silent");
      this.#pause = firstPause;
      if (this.#isOpen) this.#send({ type: "ping" });
      this.#watch();
    }, this.#options.heartbeat ?? 25_000);
  }

  /** @param {number} code @param {string} reason */
  #disconnect(code, reason) {
    clearTimeout(this.#timer);
    if (this.#socket) {
      this.#socket.onopen = this.#socket.onmessage = this.#socket.onclose = null;
      this.#socket.close();
      this.#socket = undefined;
    }
    if (!this.#closed) {
      this.#timer = setTimeout(() => this.#connect(), this.#pause * (0.5 + Math.random()));
      this.#pause = Math.min(2 * this.#pause, longestPause);
    }
    const waiting = this.#waiting;
    this.#waiting = new Map();
    this.#unsent = [];
    for (const answered of waiting.values()) answered({ type: "error", status: lost, reason: "there is no connection" });
    this.#options.onDisconnect?.(code, reason);
  }

  /** @param {string} channel @param {Subscription} subscription */
  #resume(channel, subscription) {
    subscription.live = false;
    if (!this.#isOpen) return;
    const { listener, position } = subscription;
    const presence = Boolean(listener.onJoin ?? listener.onLeave);
    this.#send({ type: "subscribe", channel, presence, ...(position && positionOf(position)) }, answer => {
      if (this.#subscriptions.get(channel) !== subscription || answer.status === lost) return;
      if (answer.type === "reply") {
        subscription.live = true;
        subscription.position = positionOf(answer);
        listener.onSubscribed?.(subscription.position);
      } else if (answer.status >= 500) {
        this.#disconnect(1013, answer.reason); // and try again, perhaps on another node
      } else {
        this.#subscriptions.delete(channel);
        const error = new HubError(answer.status, answer.reason);
        if (!listener.onError) throw error;
        listener.onError(error);
      }
    });
  }

  /** @param {Packet} command @param {(answer: Packet) => void} [answered] */
  #send(command, answered) {
    command.id = ++this.#lastId;
    if (answered) this.#waiting.set(command.id, answered);
    if (this.#isOpen) this.#socket?.send(JSON.stringify(command));
    else this.#unsent.push(command);
  }

  /** @param {Packet} command @returns {Promise<Packet>} */
  #ask(command) {
    return new Promise((resolve, reject) => {
      if (this.#closed) throw new HubError(lost, "the client is closed");
      this.#send(command, answer => (answer.type === "reply" ? resolve(answer) : reject(new HubError(answer.status, answer.reason))));
    });
  }

  /** @param {Packet} packet */
  #receive(packet) {
    this.#heard = true;
    if ("id" in packet) {
      const answered = this.#waiting.get(packet.id);
      this.#waiting.delete(packet.id);
      return answered?.(packet);
    }
    const subscription = this.#subscriptions.get(packet.channel);
    if (!subscription?.live) return; // it is for an earlier one
    const { listener } = subscription;
    if ("epoch" in packet) subscription.position = positionOf(packet);
    switch (packet.type) {
      case "message":
        return listener.onMessage({ ...positionOf(packet), channel: packet.channel, user: packet.user, data: dataOf(packet) });
      case "gap":
        return listener.onGap?.(positionOf(packet));
      case "join":
        return listener.onJoin?.(packet.user);
      case "leave":
        return listener.onLeave?.(packet.user);
    }
  }
}

/** @param {Packet} packet @returns {Position} */
function positionOf({ epoch, offset }) {
  return { epoch, offset };
}

/** @param {unknown} data */
function contentOf(data) {
  if (data instanceof ArrayBuffer) data = new Uint8Array(data);
  if (data instanceof Uint8Array) return { binary: btoa(Array.from(data, byte => String.fromCharCode(byte)).join("")) };
  return typeof data === "string" ? { text: data } : { json: data };
}

/** @param {Packet} packet @returns {unknown} */
function dataOf(packet) {
  if ("binary" in packet) return Uint8Array.from(atob(packet.binary), c => c.charCodeAt(0));
  return "text" in packet ? packet.text : packet.json;
}
