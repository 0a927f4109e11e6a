import { checkSettings } from '../support/settings.js'
import { type Message, SendError } from './broker.js'

/** Refuses an option that is set to anything but a whole number of at least 1, such as text from the environment. */
export function checkCounts(broker: string, options: Readonly<Record<string, number>>): void {
  checkSettings(broker, options, Object.fromEntries(Object.keys(options).map((name) => [name, 1])))
}

/** The size limit of a broker whose server has none to speak of. */
export function refuseOversized(messages: readonly Message[], maxMessageBytes: number): void {
  const large = messages.find(
    ({ value }) => value.length * 3 > maxMessageBytes && Buffer.byteLength(value) > maxMessageBytes,
  )
  if (!large) return
  const problem = `A message for the topic "${large.topic}" is over the broker's limit of ${maxMessageBytes} bytes`
  throw new SendError(`${problem}. Raise maxMessageBytes.`, { permanent: true })
}
