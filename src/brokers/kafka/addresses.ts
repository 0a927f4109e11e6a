import { invalidOption } from '../../support/settings.js'
import type { Endpoint } from './wire/replies.js'

const DEFAULT_PORT = 9092
const ADDRESS = /^(?:\w+:\/\/)?(?:\[([\da-f:.]+)\]|([\w.-]+))(?::(\d{1,5}))?\/?$/i

/** Reads addresses as Kafka's own tools take them: `host:port`, perhaps after `PLAINTEXT://`, perhaps with commas. */
export function parseAddresses(brokers: unknown): Endpoint[] {
  const entries = [brokers ?? []].flat().flatMap((entry) => String(entry ?? '').split(','))
  const addresses = entries.map((entry) => entry.trim()).filter(Boolean)
  if (addresses.length === 0) {
    throw invalidOption("kafkaBroker: brokers has no address. Give some, as in ['host:9092'].")
  }
  return addresses.map((address, index) => {
    const [, ipv6, name, port = DEFAULT_PORT] = ADDRESS.exec(address) ?? []
    const host = ipv6 ?? name
    if (host && Number(port) <= 0xffff) return { host, port: Number(port) }
    // The address is left out, since it may hold a password.
    const problem = `address ${index + 1} in brokers is not host:port. A user and password go in the option sasl`
    throw invalidOption(`kafkaBroker: ${problem}.`)
  })
}
