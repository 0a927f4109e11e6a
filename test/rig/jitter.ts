// Loaded by `npm run test:jitter`. It holds socket writes back at random, so that rare orders of events come up often.
import { Socket } from 'node:net'

const SHARE = 0.3
const LONGEST_MS = 30

const { write } = Socket.prototype
Socket.prototype.write = function (...args) {
  if (this.remotePort && !this.writableCorked && Math.random() < SHARE) {
    this.cork()
    setTimeout(() => this.uncork(), Math.random() ** 3 * LONGEST_MS)
  }
  return write.apply(this, args)
}
