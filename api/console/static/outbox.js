// Answers wait in the phone's storage until the server has them. Each carries its own time, which the server
// takes as its identity, so sending one again after a lost reply stores nothing twice.
"use strict";

const SEND_SECONDS = 20;
// The server has judged the answer itself, so trying again cannot help. Any other failure keeps it waiting.
const FINAL_STATUSES = [409, 422];

class Outbox {
  // `address` names the person, so a phone that changes hands never sends one person's answers as another's.
  constructor(address, report) {
    this.address = address;
    this.report = report;
    this.turn = Promise.resolve();
    this.unsaved = new Map();
  }

  waiting() {
    const stored = Object.entries(localStorage).filter(([name]) => name.startsWith(`${this.address}/`));
    return [...stored, ...this.unsaved].sort();
  }

  add(kind, time, answer) {
    // An entry each, so that two open tabs cannot overwrite one another's list.
    const name = `${this.address}/${kind}#${time}`;
    try {
      localStorage.setItem(name, JSON.stringify(answer));
    } catch {
      this.unsaved.set(name, JSON.stringify(answer));
    }
    this.report({ waiting: this.waiting().length, sending: true });
    return this.flush();
  }

  flush() {
    return (this.turn = this.turn.then(() => this.sendAll()));
  }

  async sendAll() {
    const waiting = this.waiting();
    let trouble, sent = 0;
    for (const [name, body] of waiting) {
      try {
        await ask(name.split("#")[0], { method: "POST", body, signal: AbortSignal.timeout(1000 * SEND_SECONDS) });
        sent += 1;
      } catch (refusal) {
        if (!FINAL_STATUSES.includes(refusal.status)) {
          trouble = refusal;
          break;
        }
        this.report({ refused: refusal });
      }
      localStorage.removeItem(name);
      this.unsaved.delete(name);
    }
    if (waiting.length) this.report({ waiting: this.waiting().length, sent, trouble, unsaved: this.unsaved.size });
  }
}
