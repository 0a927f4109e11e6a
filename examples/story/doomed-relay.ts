// A relay that is killed at the worst moment: the broker has the events, and the outbox does not know it yet.
import { brokerIn, serviceIn } from './services.js'

const [folder = '.'] = process.argv.slice(2)
const broker = brokerIn(folder)

await serviceIn(folder, 'orders', {
  ...broker,
  async send(messages) {
    await broker.send(messages)
    process.kill(process.pid, 'SIGKILL')
  },
}).start()
