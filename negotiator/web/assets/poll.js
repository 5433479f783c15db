// Asks for something again and again, and knows how old the last answer is.

const REFRESH_MS = 2000;
const LONGEST_PAUSE_MS = 10000;

/** @template Answer */
export class Poll {
  /** @param {() => Promise<Answer>} ask @param {(answer: Answer) => void} take @param {(error: any) => void} fail */
  constructor(ask, take, fail) {
    this.ask = ask;
    this.take = take;
    this.fail = fail;
    this.round = 0;
    this.timer = 0;
    /**
     * When the question that was last answered was put.
     * @type {number | null}
     */
    this.asOf = null;
  }

  /** An answer that is still on its way is passed over. */
  restart(delay = 0) {
    const round = ++this.round;
    clearTimeout(this.timer);
    this.timer = setTimeout(() => document.hidden || this.run(round), delay);
  }

  /** @param {number} round */
  async run(round) {
    const began = Date.now();
    try {
      const answer = await this.ask();
      if (round !== this.round) return;
      this.asOf = began;
      this.take(answer);
    } catch (error) {
      if (round !== this.round) return;
      this.fail(error);
    }
    // A slow pool is asked less often, so that open pages take a bounded part of its time.
    if (round === this.round) this.restart(Math.min(Math.max(REFRESH_MS, 2 * (Date.now() - began)), LONGEST_PAUSE_MS));
  }
}
