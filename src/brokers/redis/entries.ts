import { isObject } from '../../contract/json.js'
import type { Delivery } from '../broker.js'
import { addHeader, type Headers } from '../reading/headers.js'

export type Entry = [id: Buffer, fields: Buffer[]]

function parseHeaders(json: string): Headers | undefined {
  try {
    const headers: unknown = JSON.parse(json)
    if (!isObject(headers)) return undefined
    for (const name in headers) if (typeof headers[name] !== 'string') headers[name] = JSON.stringify(headers[name])
    return headers as Headers
  } catch {
    return undefined
  }
}

/** Reads an entry that any client may have added. A field other than `key`, `headers` and `value` becomes a header. */
export function toDelivery(topic: string, partition: number, [id, fields]: Entry): Delivery {
  let key: string | null = null
  let value: Buffer | null = null
  let headers: Headers | undefined
  const others: [string, string][] = []
  for (let index = 0; index < fields.length; index += 2) {
    const name = String(fields[index])
    const bytes = fields[index + 1] as Buffer
    if (name === 'value' && value === null) value = bytes
    else if (name === 'key' && key === null) key = bytes.toString()
    else {
      const text = bytes.toString()
      const parsed: Headers | undefined = name === 'headers' && !headers ? parseHeaders(text) : undefined
      if (parsed) headers = parsed
      else others.push([name, text])
    }
  }
  headers ??= {}
  for (const [name, text] of others) addHeader(headers, name, text)
  const offset = id.toString()
  return { topic, partition, offset, timestamp: Number.parseInt(offset, 10), key, value, headers }
}
